// Exact path-dependent Shapley values. `_export/shapley.py` derives them.
#pragma once

#include "predict/tree.hpp"
#include "support/threads.hpp"

namespace jaxtree {

struct ShapleyInput {
  // Nodes x `n_values`, less the base, so that a large mean costs no digits.
  const double* values;
  size_t n_values;
  // Of a quadrature from 0 to 1.
  std::span<const double> points;
  std::span<const double> weights;
};

// Write into rows x features x values, which is all zeros.
void shapley_values(Worker& worker, const Tree& tree, const Matrix& matrix,
                    const ShapleyInput& input, double* result);

}  // namespace jaxtree
