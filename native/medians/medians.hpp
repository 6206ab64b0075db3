// The search under absolute error, which is no sum of rows.
//
// A branch's *gain* is what its rows' absolute error falls by as their prediction moves from the
// node's median to their own. The node's median parts its rows into a lower and an upper *half*.
// If a branch has an *excess* of weight in one half, its median lies where that half's rows, taken
// from the node's median outwards, come to excess / 2; and it gains twice their weight x distance.
//
//   targets 1 2 4 | 7 9 1000, median 4. The branch {2, 7, 9, 1000} has an excess of 2 above.
//   The nearest weight of 1 there is the 7, so it gains 2 * (7 - 4) = 6.
//
// Nothing cancels in that sum, and an outlier enters it only by becoming a median.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// Weights are equal if they differ by no more than their total shifted by this many bits, as
// 0.1 + 0.2 and 0.3 do: some 30 roundings. Whole weights total too little for it to matter.
constexpr int BALANCE_BITS = 48;

// By how much a branch's weight in the upper half exceeds that in the lower.
inline int64_t excess_above(int64_t lower, int64_t upper) {
  return std::abs(upper - lower) > (upper + lower) >> BALANCE_BITS ? upper - lower : 0;
}

// One output of a ranked node, by place.
struct Ranked {
  Ranked(const Growth& growth, const Node& node, size_t output);

  const double* target;
  const uint32_t* rank;
  const uint32_t* place_of_rank;
  // The ranks in the lower half. The last is the lower median.
  size_t n_lower;
  double median;
  // A power of two that keeps weight x distance finite.
  double factor;

  double distance(double from) const { return std::abs(from - median) * factor; }
};

// By output, in the user's unit.
struct Medians {
  std::vector<double> median;
  std::vector<double> mean_deviation;
};

// Rank the node's entries by target, which all else here needs.
Medians rank_node(Worker& worker, Growth& growth, Range node);

// The gain of the cut after each of these places, which are all of the node's; minus infinity
// where it is not marked or not allowed.
std::vector<double> score_by_medians(const Worker& worker, const Growth& growth, const Node& node,
                                     std::span<const uint32_t> places,
                                     std::span<const uint8_t> is_cut, int direction);

// A numeric column's best cut. With a pivot that is a number, the only cut is the one there.
Split cut_by_medians(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                     double pivot = NO_VALUE);

}  // namespace jaxtree
