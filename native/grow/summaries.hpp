// From what a node's rows add up to: a scale that fits, and the summary that the tree keeps. The
// twin of `criteria/scales.py` and `summaries.py`, which give the reasons.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// A node's rows in the user's units.
struct Summary {
  double weight = 0;
  double impurity = 0;
  bool is_pure = true;
  // Outputs x classes: class weights, or means or medians; and rows by class.
  std::vector<double> raw;
  std::vector<int32_t> counts;
};

// A scale for a root, which serves only to find a better one.
Scale coarse_scale(const Layout& layout);

// `stats` were counted in the node's scale. If the node has outgrown that, both are replaced, and
// the result is true.
bool fit_scale(Worker& worker, Growth& growth, Node& node, NodeStats& stats);

// It reuses the summary's arrays.
void summarise(Worker& worker, Growth& growth, const Node& node, const NodeStats& stats,
               Summary& summary);

}  // namespace jaxtree
