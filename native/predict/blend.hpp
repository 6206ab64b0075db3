// C4.5's blending: a row with a missing value goes down every branch, in parts.
#pragma once

#include "predict/tree.hpp"
#include "support/threads.hpp"

namespace jaxtree {

// Rows, their nodes, and how much of each row is there. Sorted by row, and then depth-first.
struct Parts {
  std::vector<int64_t> row;
  std::vector<int64_t> node;
  std::vector<double> weight;
};

// Where the parts of the rows from `first_row` on end; with `on_the_way`, every node that they
// pass through. It stops after the row that brings them to `most`.
Parts list_parts(const Worker& worker, const Tree& tree, const Matrix& matrix, bool on_the_way,
                 size_t first_row, size_t most);

// Add to each row's `width` sums the values of the nodes where its parts end, times their weights.
void add_blended(Worker& worker, const Tree& tree, const Matrix& matrix, const double* by_node,
                 size_t width, double* by_row);

}  // namespace jaxtree
