// What rows add up to, and the scales that make integers of them. The twin of
// `criteria/statistics.py` and `criteria/scales.py`.
#pragma once

#include <numeric>
#include <vector>

#include "support/matrix.hpp"
#include "support/small_vector.hpp"

namespace jaxtree {

using Stats = SmallVector<int64_t, 4>;
// With an item for each of a node's categories, and with their statistics.
template <class T>
using ByCategory = SmallVector<T, 16>;
using CategoryStats = SmallVector<int64_t, 48>;
// With an item for each output.
using ByOutput = SmallVector<double, 1>;

// Classes: a weight for each output and class. Targets: a sum for each output, the weight and the
// spread. Last comes the number of rows, if the layout is `counted`.
struct Layout {
  size_t n_outputs = 1;
  // 0 for regression.
  size_t n_classes = 0;
  bool weighted = false;
  bool fractional = false;
  bool counted = false;

  size_t n_sums() const { return n_outputs * std::max<size_t>(n_classes, 1); }
  size_t width() const { return n_sums() + (n_classes ? 0 : 2) + (counted ? 1 : 0); }
  bool has_two_classes() const { return n_classes == 2 && n_outputs == 1; }
  bool fits_32_bits() const { return n_classes > 0 && !fractional; }

  template <class Int>
  Int weight(const Int* stats) const {
    return n_classes ? std::accumulate(stats, stats + n_classes, Int{0}) : stats[n_outputs];
  }
  template <class Int>
  Int rows(const Int* stats) const {
    return counted ? stats[width() - 1] : weight(stats);
  }
};

// A row has the integer weight q = weight * unit, and the target z = (y - centre) * factor.
struct Scale {
  double unit = 1;
  ByOutput centre;
  double factor = 0;
  double span = 1;
  // What it was made for: the largest |y - centre|, and the heaviest weight.
  double extent = INFINITE;
  double heaviest = INFINITE;

  bool operator==(const Scale&) const = default;
};

struct NodeStats {
  Stats total;
  // Rows by class, where weights hide them.
  Stats counts;
  // Of each output's targets.
  ByOutput lowest;
  ByOutput highest;
  double heaviest = 0;
};

}  // namespace jaxtree
