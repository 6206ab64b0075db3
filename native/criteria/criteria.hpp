// The criteria: the twins of `criteria/formulas.py`, which explains them.
//
// A score adds up one `term` for each sum. `a`, `m` and `b` are integer weights: left of a cut or
// a bin, inside the bin, and right of it.
#pragma once

#include <span>
#include <variant>

#include "criteria/numerics.hpp"
#include "criteria/statistics.hpp"

namespace jaxtree {

// Scores this close, relative to their scale, tie.
constexpr double TIE = 0x1p-45;

// One sum, or the weight, on the three sides of a bin.
template <class Int>
struct AroundBin {
  Int left;
  Int inside;
  Int right;
};

// A node's targets in their scale: each output's mean, and the mean of the spread.
struct Moments {
  std::span<const double> mean;
  double spread;
  double span;
  // The user's y for z = 1.
  double step;
};

struct SquaredError {
  static constexpr bool BOUNDED = true;
  static constexpr bool CENTRED = true;

  template <class Int>
  static double term(Int left, Int right, Int a, Int b) {
    const double gap = real(left) * real(b) - real(right) * real(a);
    return gap * gap;
  }
  template <class Int>
  static double combine(double terms, Int a, Int b) {
    return terms / larger(real(a) * real(b) * (real(a) + real(b)), 1);
  }
  template <class Int>
  static double bound_term(const Layout&, AroundBin<Int> sum, AroundBin<Int>) {
    return real(sum.inside) * real(sum.inside);
  }
  template <class Int>
  static double combine_bound(double n_outputs, double terms, double edge, AroundBin<Int> weight,
                              double squares) {
    const double a = real(weight.left), m = real(weight.inside), b = real(weight.right);
    const double scatter = larger(squares * (n_outputs * (1 + TIE)) * m - terms, 0);
    const double within = scatter * (a + m + b) / larger((a + m) * (b + m) + 3 * a * b, 1);
    return edge + within + 2 * std::sqrt(edge * within);
  }

  static double tie_scale(const Layout& layout, const Stats& total, double span) {
    const bool is_rounded = layout.n_classes == 0 && !layout.fractional;
    return std::sqrt(real(layout.weight(total.data()))) * larger(TIE * span, is_rounded ? 1 : 0);
  }
  static double tie_floor(double best, double scale) {
    return best - scale * (2 * std::sqrt(larger(best, 0)) + scale);
  }
  static double affinity(double left, double right) { return left - right; }

  static double round_target(double z) { return std::rint(z); }
  static double row_spread(double t, double q, double span, double n_outputs) {
    return t * t * (1 / (span * q * n_outputs));
  }
  static double impurity(const Moments& node) {
    double squares = 0;
    for (const double mean : node.mean) squares += mean * mean;
    const auto n_outputs = static_cast<double>(node.mean.size());
    return (node.spread * node.span - squares / n_outputs) * node.step * node.step;
  }
};

struct Gini : SquaredError {
  // Of two classes, both have the same term.
  template <class Int>
  static double two_terms(Int ones, Int other_ones, Int a, Int b) {
    return 2 * term(ones, other_ones, a, b);
  }
  static double class_impurity(double share, double others) { return share * others; }

  // A score is side_score(left) + side_score(right) - offset(whole), from sums of `class_term`.
  static double class_term(double weight) { return weight * weight; }
  static double side_score(double terms, double weight) { return terms / larger(weight, 1); }
  static double offset(double terms, double weight) { return side_score(terms, weight); }
};

struct Entropy {
  static constexpr bool BOUNDED = true;
  static constexpr bool CENTRED = true;
  // Added to the bound, which cancels, per unit of weight.
  static constexpr double SLACK = 0x1p-40;

  template <class Int>
  static double term(Int left, Int right, Int a, Int b) {
    return -information(real(left), real(a - left)) - information(real(right), real(b - right));
  }
  template <class Int>
  static double combine(double terms, Int, Int) {
    return terms;
  }
  template <class Int>
  static double bound_term(const Layout& layout, AroundBin<Int> sum, AroundBin<Int> weight) {
    const auto n_classes = static_cast<double>(layout.n_classes);
    const double step = larger(std::sqrt(real(sum.inside) * real(weight.inside) * n_classes), 1);
    const double least = smaller(slope(real(sum.left), real(weight.left), step),
                                 slope(real(sum.right), real(weight.right), step));
    return term(sum.left, sum.right, weight.left, weight.right) - real(sum.inside) * least;
  }
  template <class Int>
  static double combine_bound(double n_outputs, double terms, double, AroundBin<Int> weight,
                              double) {
    const double whole = real(weight.left) + real(weight.inside) + real(weight.right);
    return terms + SLACK * n_outputs * whole;
  }
  // The rise in a side's entropy per unit of weight, as one of its classes gains `step`.
  static double slope(double of_class, double weight, double step) {
    const double grown = log_ratio(of_class + step, weight - of_class);
    return grown + (information(weight, step) - information(of_class, step)) / step;
  }

  static double tie_scale(const Layout&, const Stats&, double) { return 0; }
  static double tie_floor(double best, double scale) { return best - TIE * std::abs(best) - scale; }
  static double affinity(double left, double right) {
    return std::log((left + 1e-12) / (right + 1e-12));
  }

  template <class Int>
  static double two_terms(Int ones, Int other_ones, Int a, Int b) {
    return term<Int>(a - ones, b - other_ones, a, b) + term(ones, other_ones, a, b);
  }
  static double class_impurity(double share, double others) {
    return information(share, others) / std::numbers::ln2;
  }
  static double class_term(double weight) { return weight * std::log(larger(weight, 1)); }
  static double side_score(double terms, double weight) { return terms - class_term(weight); }
  static double offset(double, double) { return 0; }
};

struct Poisson {
  static constexpr bool BOUNDED = false;
  static constexpr bool CENTRED = false;

  template <class Int>
  static double term(Int left, Int right, Int a, Int b) {
    const double l = real(left), r = real(right), weight = larger(real(a) + real(b), 1);
    const double excess = (l * real(b) - r * real(a)) / weight, mean = (l + r) / weight;
    const double score =
        -l * log_ratio(l, -excess, mean * real(a)) - r * log_ratio(r, excess, mean * real(b));
    return smaller(l, r) > 0 ? score : -INFINITE;
  }
  template <class Int>
  static double combine(double terms, Int, Int) {
    return terms;
  }

  static double tie_scale(const Layout& layout, const Stats& total, double) {
    double sums = 0;
    for (size_t output = 0; output < layout.n_outputs; ++output) sums += real(total[output]);
    const double root = std::sqrt(larger(sums, 1));
    return larger(TIE * root, layout.fractional ? 0 : real(layout.weight(total.data())) / root);
  }
  static double tie_floor(double best, double scale) {
    return SquaredError::tie_floor(best, scale);
  }
  static double affinity(double left, double right) { return left - right; }

  static double round_target(double z) { return std::ceil(z); }
  static double row_spread(double t, double q, double span, double n_outputs) {
    return t * log_ratio(t > 0 ? t : 1.0, q * span - t) * (1 / n_outputs);
  }
  static double impurity(const Moments& node) {
    double nats = 0;
    for (const double mean : node.mean) nats += information(mean, node.span - mean);
    return (nats / static_cast<double>(node.mean.size()) - node.spread) * node.step;
  }
};

// It is no sum of rows: `medians.hpp` scores it. Its rows' sums only choose the scale.
struct AbsoluteError : SquaredError {
  static constexpr bool BOUNDED = false;

  static double tie_scale(const Layout&, const Stats&, double) { return 0; }
  static double tie_floor(double best, double) { return best - TIE * std::abs(best); }
};

using Criterion = std::variant<Gini, Entropy, SquaredError, Poisson, AbsoluteError>;

template <class Formulas>
concept ForClasses = requires { Formulas::class_term(0.0); };

}  // namespace jaxtree
