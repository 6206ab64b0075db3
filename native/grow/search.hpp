// The splits that a node's columns offer. Each function takes the steps that suit the node.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// Numeric columns' best cuts, in any order. The node keeps what its children can inherit.
std::vector<Split> find_cuts(Worker& worker, Growth& growth, Node& node, const Request& request);

// Each numeric column's cut at a pivot that is drawn evenly from its range, if that is allowed.
// `key_of` gives the draw key of the column at a place in the request.
using KeyOf = std::function<uint64_t(size_t)>;
std::vector<Split> draw_cuts(Worker& worker, Growth& growth, const Node& node,
                             const Request& request, const KeyOf& key_of);

// A categorical column's split; its score is minus infinity if it has none. With a `key` the two
// subsets are drawn, and not searched for. Only absolute error can be multiway here. Below the
// `floor`, a split lists no categories.
Split split_categories(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                       std::optional<uint64_t> key, double floor = -INFINITE);

}  // namespace jaxtree
