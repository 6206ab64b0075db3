// One step of the training rows down a tree, as C4.5 takes it while it grows.
//
// A row with a missing value goes down every branch, so a node holds *parts* of rows. They lie in
// a stretch of one array. A split regroups its stretch by branch, with the missing values first.
#pragma once

#include "prune/raising.hpp"

namespace jaxtree {

constexpr uint32_t NO_NODE = UINT32_MAX;

struct Part {
  uint32_t row;
  double weight;
};

struct Stretch {
  size_t start = 0;
  size_t stop = 0;

  size_t size() const { return stop - start; }
};

// What parts add up to, by class. A row is *complete* if it has a value in every tested column.
struct ClassSums {
  std::vector<double> weights;
  std::vector<double> complete_weights;
  std::vector<int32_t> counts;

  void reset(size_t n_classes);
  double weight() const;
};

struct Branch : ClassSums {
  // NO_NODE for a category that is new to the split.
  uint32_t child = NO_NODE;
  uint32_t code = 0;
  // The parts whose value leads here, and what it takes of a part whose value is missing.
  Stretch parts;
  double share = 0;
  bool holds_incomplete = false;
};

class Flow {
 public:
  // At first, the rows of positive weight.
  std::vector<Part> parts;

  Flow(const Tree& tree, const TrainingRows& rows);

  bool is_complete(Part part) const { return !is_incomplete_[part.row]; }
  // Copy a share of a stretch to `top`, and tell where the copy ends.
  size_t copy(Stretch from, double share, size_t top);

  // A step: begin, open a branch for each of the split's children, and divide. A threshold's come
  // in the order of its sides.
  void begin();
  void open(uint32_t child, uint32_t code);
  // Add up the parts by branch, and regroup them. A new category gets a branch of its own.
  void divide(const Tree::Node& test, Stretch stretch);
  // Give each branch the share of the missing parts that it has of the known weight.
  void share_out();

  const Branch& missing() const { return branches_[0]; }
  std::span<Branch> branches() { return {branches_.data() + 1, n_branches_ - 1}; }

 private:
  Branch& add_branch();
  uint32_t branch_of_category(double value);

  const TrainingRows& rows_;
  std::vector<uint8_t> is_incomplete_;
  // The first is that of missing values. Those past the count keep their arrays for later.
  std::vector<Branch> branches_;
  size_t n_branches_ = 0;
  // Never cleared: an entry counts only if its branch has that code.
  std::vector<uint32_t> branch_of_code_;
  // By part of the stretch at hand.
  std::vector<Part> moving_;
  std::vector<uint32_t> row_, branch_;
  std::vector<double> value_;
};

}  // namespace jaxtree
