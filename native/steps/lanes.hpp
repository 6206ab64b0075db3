// Searching a node's numeric columns side by side, each in a *lane* of a vector.
//
// The node's cells are gathered once. A cut's left side is then added up by comparing every row
// with it, which sorts nothing and has no branch. That suits a tiny node, whose every value is a
// cut, and random splits, where a column has one.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// Whether the table and the problem allow the two searches below.
bool suits_lanes(const Growth& growth, const Node& node);

// Whether comparing all pairs of so many rows beats sorting them, or keeping them sorted.
bool is_tiny(const Growth& growth, size_t n_rows, const Request& request);

std::vector<Split> search_all_pairs(Worker& worker, Growth& growth, const Node& node,
                                    const Request& request);

// Each column's cut at `pivot_of(its place in the request, its range)`, if that is allowed.
using PivotOf = std::function<double(size_t, ValueRange)>;
std::vector<Split> search_pivots(Worker& worker, Growth& growth, const Node& node,
                                 const Request& request, const PivotOf& pivot_of);

}  // namespace jaxtree
