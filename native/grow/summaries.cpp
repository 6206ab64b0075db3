#include "grow/summaries.hpp"

#include "medians/medians.hpp"

namespace jaxtree {
namespace {

constexpr double KEEP_ABOVE = 1.0 / 16;
constexpr int WEIGHT_BITS = 60;
constexpr int SUM_BITS = 61;
constexpr double COARSE_UNIT = 0x1p30;
constexpr int MAX_EXPONENT = 1023;
constexpr double CANCELLED = 0x1p-53;

int exponent_of(double value) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return exponent;
}

double power(int exponent) { return std::ldexp(1.0, std::min(exponent, MAX_EXPONENT)); }

double user_weight(const Problem& problem, int64_t weight, const Scale& scale) {
  if (!problem.layout.fractional) return real(weight);
  return std::ldexp(real(weight) / scale.unit, -problem.weight_shift);
}

template <class Formulas>
void summarise_classes(const Problem& problem, const Scale& scale, const NodeStats& stats,
                       Summary& summary) {
  const Layout& layout = problem.layout;
  const size_t n_classes = layout.n_classes;
  summary.raw.resize(layout.n_sums());
  summary.counts.resize(layout.n_sums());
  for (size_t sum = 0; sum < layout.n_sums(); ++sum) {
    summary.raw[sum] = user_weight(problem, stats.total[sum], scale);
    summary.counts[sum] = static_cast<int32_t>((layout.weighted ? stats.counts : stats.total)[sum]);
  }
  summary.weight = std::accumulate(summary.raw.data(), summary.raw.data() + n_classes, 0.0);

  // 1 - share would lose a light class beside a heavy one.
  SmallVector<double, 16> share_after(n_classes);
  double impurities = 0;
  summary.is_pure = true;
  for (size_t output = 0; output < layout.n_outputs; ++output) {
    const double* raw = &summary.raw[output * n_classes];
    for (size_t label = n_classes - 1; label > 0; --label) {
      share_after[label - 1] = share_after[label] + raw[label] / summary.weight;
    }
    double share_before = 0, impurity = 0;
    size_t n_present = 0;
    for (size_t label = 0; label < n_classes; ++label) {
      if (raw[label] == 0) continue;
      const double share = raw[label] / summary.weight;
      impurity += Formulas::class_impurity(share, share_before + share_after[label]);
      share_before += share;
      ++n_present;
    }
    impurities += impurity;
    summary.is_pure &= n_present == 1;
  }
  summary.impurity = impurities / static_cast<double>(layout.n_outputs);
}

template <class Formulas>
void summarise_targets(const Problem& problem, const Scale& scale, const NodeStats& stats,
                       Summary& summary) {
  const size_t n_outputs = problem.layout.n_outputs;
  const double weight = real(stats.total[n_outputs]);
  summary.weight = user_weight(problem, stats.total[n_outputs], scale);
  summary.is_pure = stats.lowest == stats.highest;
  std::vector<double>& mean = summary.raw;
  mean.resize(n_outputs);
  for (size_t output = 0; output < n_outputs; ++output)
    mean[output] = real(stats.total[output]) / weight;
  const Moments moments{mean, real(stats.total[n_outputs + 1]) / weight, scale.span,
                        std::ldexp(1 / scale.factor, -problem.y_shift)};
  summary.impurity = summary.is_pure ? 0 : larger(Formulas::impurity(moments), 0);

  for (size_t output = 0; output < n_outputs; ++output) {
    const double lowest = stats.lowest[output], highest = stats.highest[output];
    double own = lowest;
    if (lowest < highest) {
      own = std::clamp(scale.centre[output] + mean[output] / scale.factor, lowest, highest);
    }
    if (std::abs(own) < CANCELLED * smaller(-lowest, highest)) own = 0;
    mean[output] = std::ldexp(own, -problem.y_shift);
  }
}

}  // namespace

Scale coarse_scale(const Layout& layout) {
  Scale scale;
  scale.unit = layout.fractional ? COARSE_UNIT : 1;
  scale.centre = ByOutput(layout.n_classes ? 0 : layout.n_outputs);
  return scale;
}

bool fit_scale(Worker& worker, Growth& growth, Node& node, NodeStats& stats) {
  const Layout& layout = growth.problem.layout;
  const bool is_centred = growth.problem.with_criterion([](auto own) { return own.CENTRED; });
  const auto centre = [&](size_t output) {
    return is_centred ? stats.lowest[output] / 2 + stats.highest[output] / 2 : 0;
  };
  double extent = 0;
  for (size_t output = 0; output < stats.lowest.size(); ++output) {
    extent = larger(extent, stats.highest[output] - centre(output));
    extent = larger(extent, centre(output) - stats.lowest[output]);
  }
  Scale& scale = node.scale;
  const bool is_light = layout.fractional && stats.heaviest < scale.heaviest * KEEP_ABOVE;
  const bool is_narrow = extent > 0 && extent < scale.extent * KEEP_ABOVE;
  if (!is_light && !is_narrow) return false;

  double weight = real(layout.weight(stats.total.data()));
  if (layout.fractional) {
    // Each row was rounded by less than one.
    const auto size = static_cast<double>(node.size);
    weight = smaller((weight + size) / scale.unit, size * stats.heaviest);
    scale.unit = power(WEIGHT_BITS - exponent_of(weight));
    scale.heaviest = stats.heaviest;
    weight = power(WEIGHT_BITS) - 0x1p10;
  }
  if (layout.n_classes == 0) {
    const int bits = SUM_BITS - exponent_of(weight);
    for (size_t output = 0; output < layout.n_outputs; ++output)
      scale.centre[output] = centre(output);
    scale.factor = power(bits - exponent_of(extent));
    scale.span = power(bits);
    scale.extent = extent;
  }
  stats = growth.entries.add_up(worker, growth.problem, node, scale);
  return true;
}

void summarise(Worker& worker, Growth& growth, const Node& node, const NodeStats& stats,
               Summary& summary) {
  const Problem& problem = growth.problem;
  problem.with_criterion([&]<class Formulas>(Formulas) {
    if constexpr (ForClasses<Formulas>) {
      summarise_classes<Formulas>(problem, node.scale, stats, summary);
    } else {
      summarise_targets<Formulas>(problem, node.scale, stats, summary);
    }
  });
  if (!problem.uses_medians()) return;
  auto [median, deviation] = rank_node(worker, growth, node);
  summary.raw = std::move(median);
  summary.impurity = std::accumulate(deviation.begin(), deviation.end(), 0.0) /
                     static_cast<double>(deviation.size());
}

}  // namespace jaxtree
