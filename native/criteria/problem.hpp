// What a growth is asked for, and which splits it allows. See `problem.py` and
// `criteria/constraints.py`.
#pragma once

#include "criteria/criteria.hpp"

namespace jaxtree {

// What both children of a node must meet, in the node's scale.
struct Limits {
  int64_t min_rows = 1;
  double min_weight = 0;
  // The integers in a weight of 1.
  double unit = 1;
  // Under a monotonic column, the range of the children's values.
  double lower = 0;
  double upper = 0;

  bool admits(int64_t weight, int64_t rows) const {
    return weight > 0 && rows >= min_rows && static_cast<double>(weight) >= min_weight;
  }

  // `left` and `right` are the children's values, or their shares of class 1.
  bool keeps_direction(double left, double right, int direction) const {
    const double slack = 0x1p-50 * (std::abs(left) + std::abs(right));
    return smaller(left, right) + slack >= lower && larger(left, right) - slack <= upper &&
           (right - left) * direction + slack >= 0;
  }
};

struct Problem {
  Layout layout;
  Criterion criterion;
  // The user's targets and weights count times 2^shift.
  int y_shift = 0;
  int weight_shift = 0;

  // By column: 1 or -1 if the value must rise or fall with it; the distance that a cut needs
  // between its neighbours; and the rows that a category needs to stand alone.
  std::vector<int8_t> direction;
  std::vector<double> min_gap;
  std::vector<int64_t> min_category_rows;

  // C4.5: missing rows go to neither side, and a side needs this share of the known weight per
  // class, up to the cap.
  bool missing_apart = false;
  double side_share = 0;
  double side_cap = 0;
  // A limit may forbid the best subset of categories.
  bool is_limited = false;
  bool multiway = false;
  // Of the columns that tie, the first in the node's draw wins, and not the lowest.
  bool draws_ties = false;
  // Any two values have a cut between them, whose sides' sums alone say if it is allowed.
  bool has_plain_cuts = false;
  // A node with no more entries than this is sorted, and has no histograms.
  size_t small_node = 0;

  template <class Use>
  auto with_criterion(const Use& use) const {
    return std::visit(use, criterion);
  }

  bool uses_medians() const { return std::holds_alternative<AbsoluteError>(criterion); }

  // The lowest score that ties with `best`.
  double tie_floor(double best, double scale) const {
    return with_criterion([&](auto formulas) { return formulas.tie_floor(best, scale); });
  }

  // The least score that can matter: columns tie with the best, and cuts with columns. A third
  // tie covers the rounding between a bound and a score.
  double open_floor(double incumbent, double scale) const {
    if (incumbent == -INFINITE) return LOWEST;
    return tie_floor(tie_floor(tie_floor(incumbent, scale), scale), scale);
  }

  // The weight that each side needs under `missing_apart`.
  double least_side_weight(double known_weight, double known_rows, const Limits& limits) const {
    const double asked = limits.min_weight / limits.unit;
    double least = side_share * known_weight / limits.unit / static_cast<double>(layout.n_classes);
    least = least - asked < C45_EPSILON ? asked : smaller(least, side_cap);
    return 2 * least - known_rows <= C45_EPSILON ? (least - C45_EPSILON) * limits.unit : INFINITE;
  }

  // The score of one split; minus infinity if the limits forbid it.
  double limited_score(const Stats& left, const Stats& total, const Limits& limits,
                       int sign = 0) const {
    return with_criterion([&]<class Formulas>(Formulas) {
      return score_by<Formulas>(left.data(), total.data(), limits, sign);
    });
  }

  template <class Formulas>
  double score_by(const int64_t* left, const int64_t* total, const Limits& limits, int sign) const {
    const int64_t a = layout.weight(left), b = layout.weight(total) - a;
    const int64_t left_rows = layout.rows(left), right_rows = layout.rows(total) - left_rows;
    if (!limits.admits(a, left_rows) || !limits.admits(b, right_rows)) return -INFINITE;
    const size_t last = layout.n_sums() - 1;
    if (sign != 0 && !limits.keeps_direction(real(left[last]) / real(a),
                                             real(total[last] - left[last]) / real(b), sign)) {
      return -INFINITE;
    }
    double terms = 0;
    for (size_t sum = 0; sum <= last; ++sum) {
      if (layout.n_classes && total[sum] == 0) continue;
      terms += Formulas::term(left[sum], total[sum] - left[sum], a, b);
    }
    return Formulas::combine(terms, a, b);
  }
};

}  // namespace jaxtree
