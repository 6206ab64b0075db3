// Reading the records of the seam: see `backend.py`, `problem.py` and `options.py`.
#pragma once

#include "bindings/arrays.hpp"
#include "grow/subtree.hpp"

namespace jaxtree {

Layout read_layout(nb::handle layout);
Criterion read_criterion(nb::handle criterion);
Problem read_problem(nb::handle problem, size_t n_columns, size_t small_node);
Options read_options(nb::handle options);

// Nodes with their ranges alone, of entries below `stop`.
std::vector<Node> read_ranges(nb::handle start, nb::handle size, size_t stop);
void read_scales(nb::handle scale, const Layout& layout, std::span<Node> nodes);
std::vector<Node> read_query(nb::handle query, const Growth& growth);

// Keeps the roots' arrays alive.
struct HeldRoots {
  HeldRoots(nb::handle sequence, size_t n_rows);

  std::vector<Root> roots;
  std::vector<Array<int64_t>> rows;
  std::vector<Array<double>> factors;
};

// As statistics x records, in the layout's own integers. `of_record(at)` may be null for zeros.
nb::object stats_to_numpy(const Layout& layout, size_t count,
                          const std::function<const int64_t*(size_t)>& of_record);

}  // namespace jaxtree
