// What lies on either side of one given value, in each of some numeric columns of a node.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

struct LeftTotals {
  Stats left;
  Stats missing;
};

// Of each column's values above its pivot, or of all if that is NaN.
std::vector<ValueRange> value_ranges(Worker& worker, Growth& growth, Range node, Columns columns,
                                     std::span<const double> pivots);

// What the rows up to each column's pivot add up to, and those whose value is missing.
std::vector<LeftTotals> left_totals(Worker& worker, Growth& growth, const Node& node,
                                    Columns columns, std::span<const double> pivots);

}  // namespace jaxtree
