// Searching a node by scanning all its rows in order: small nodes, sparse ones, and any whose
// criterion has no bound.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

SortedOrder sort_node(Worker& worker, Growth& growth, Range node, Columns columns);

std::vector<Split> search_sorted(Worker& worker, Growth& growth, const Node& node,
                                 const SortedOrder& order, bool every_column);

// Give each child its items of the parent's order. The parent has just been partitioned.
void divide_order(Worker& worker, Growth& growth, const Node& parent,
                  std::span<Node* const> children);

}  // namespace jaxtree
