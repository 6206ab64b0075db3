// Adding up a node's rows by category.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// The categories that occur, by ascending code. Missing follows the last code.
struct Tally {
  ByCategory<uint32_t> codes;
  // Categories x statistics.
  CategoryStats stats;
};

Tally tally_categories(Worker& worker, Growth& growth, Range node, uint32_t column);

}  // namespace jaxtree
