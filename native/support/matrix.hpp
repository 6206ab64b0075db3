// A view of the user's table: dense or sparse, of float32 or float64. NaN is missing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>

#include "support/buffer.hpp"

namespace jaxtree {

constexpr double INFINITE = std::numeric_limits<double>::infinity();
constexpr double NO_VALUE = std::numeric_limits<double>::quiet_NaN();
// A category's code is held in float32, which counts exactly up to here.
constexpr int64_t MAX_CATEGORIES = 1 << 24;
// C4.5 takes numbers this close for equal.
constexpr double C45_EPSILON = 1e-6;

// Unlike `std::isnan`, every compiler turns this into vector instructions.
template <class Real>
bool is_missing(Real value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

struct Matrix {
  size_t n_rows = 0;
  size_t n_columns = 0;
  // One of the two is null.
  const float* narrow = nullptr;
  const double* wide = nullptr;
  // Of a dense table, in cells.
  size_t row_stride = 0;
  size_t column_stride = 0;
  // Compressed rows, with ascending columns; null for a dense table.
  const int64_t* row_start = nullptr;
  const int32_t* stored_column = nullptr;

  bool is_sparse() const { return row_start != nullptr; }

  // Call `read` with a pointer to the cells, in their own type.
  template <class Read>
  auto with_cells(const Read& read) const {
    return wide ? read(wide) : read(narrow);
  }

  double stored(size_t at) const { return wide ? wide[at] : narrow[at]; }

  double at(size_t row, size_t column) const {
    if (!is_sparse()) return stored(row * row_stride + column * column_stride);
    size_t first = row_start[row];
    size_t count = row_start[row + 1] - first;
    if (count == 0) return 0;
    // A binary search with no branch on the data.
    for (; count > 1; count -= count / 2) {
      first += static_cast<size_t>(stored_column[first + count / 2]) <= column ? count / 2 : 0;
    }
    return static_cast<size_t>(stored_column[first]) == column ? stored(first) : 0;
  }

  // A loop that does nothing else, so that its waits for memory overlap.
  void read_column(size_t column, std::span<const uint32_t> rows, double* values) const {
    if (is_sparse()) {
      for (const uint32_t row : rows) *values++ = at(row, column);
      return;
    }
    with_cells([&](const auto* cells) {
      cells += column * column_stride;
      for (const uint32_t row : rows) *values++ = cells[row * row_stride];
    });
  }

  // Call `visit(column, value)` for the cells that a sparse row stores.
  template <class Visit>
  void for_stored(size_t row, const Visit& visit) const {
    const int64_t stop = row_start[row + 1];
    for (int64_t at = row_start[row]; at < stop; ++at) visit(stored_column[at], stored(at));
  }
};

}  // namespace jaxtree
