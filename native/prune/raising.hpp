// C4.5's pruning with subtree raising, which sends the training rows down the tree again.
#pragma once

#include "predict/tree.hpp"
#include "support/threads.hpp"

namespace jaxtree {

// See `pessimistic.py`.
struct Confidence {
  double level;
  double z;
};

// The upper confidence limit of the errors of a leaf.
double charge(double weight, double errors, Confidence confidence);

// What the tree was grown on.
struct TrainingRows {
  Matrix matrix;
  std::span<const int32_t> labels;
  // Empty if all are 1.
  std::span<const double> weight;
  // The root's, by class.
  std::span<const double> class_weights;
};

// The nodes that hold rows, level by level and siblings by code. A split may have only one child.
struct RaisedTree {
  std::vector<int64_t> parent;
  // The node of the grown tree whose test it has.
  std::vector<int64_t> source;
  // The category that leads to it, or its side of a threshold.
  std::vector<int64_t> code;
  std::vector<uint8_t> saw_missing;
  // Nodes x classes.
  std::vector<double> weights;
  std::vector<int32_t> counts;
};

RaisedTree prune_with_raising(const Worker& worker, const Tree& tree, const TrainingRows& rows,
                              Confidence confidence);

}  // namespace jaxtree
