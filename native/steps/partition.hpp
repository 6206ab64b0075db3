// Regrouping a node's entries by part, keeping their order.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// How a node shares out its entries. Numbers up to `low` go to part 0, and others to 1.
struct Routing {
  uint32_t column;
  uint32_t n_parts;
  // It need not be a value of the table.
  double low;
  uint32_t missing_part;
  // Every category that the node has, and its part.
  std::span<const uint32_t> codes;
  std::span<const uint32_t> parts;
};

struct Partition {
  // In their parent's scale.
  SmallVector<Range, 2> parts;
  SmallVector<NodeStats, 2> stats;
  // Of numbers: the least above `low`, or NaN; and whether one was missing.
  double high = NO_VALUE;
  bool saw_missing = false;
};

Partition partition(Worker& worker, Growth& growth, const Node& node, const Routing& routing);

// Give the children of a node that has just been partitioned what they can use of its histograms
// or its order. The larger of two gets its histograms by subtraction, if that is wanted: it needs
// both in the parent's scale.
void hand_down(Worker& worker, Growth& growth, Node& parent, std::span<Node* const> children,
               bool subtracts);

}  // namespace jaxtree
