// The splits that a node's columns offer. Each function takes the steps that suit the node.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// Numeric columns' best cuts, in any order. The node keeps what its children can inherit.
std::vector<Split> find_cuts(Worker& worker, Growth& growth, Node& node, const Request& request);

// Each numeric column's cut at a pivot that is drawn evenly from its range, if that is allowed.
std::vector<Split> draw_cuts(Worker& worker, Growth& growth, const Node& node, Columns columns,
                             std::span<const uint64_t> keys);

// A categorical column's split; its score is minus infinity if it has none. With a `key` the two
// subsets are drawn, and not searched for. Only absolute error can be multiway here.
Split split_categories(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                       std::optional<uint64_t> key);

}  // namespace jaxtree
