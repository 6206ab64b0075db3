#include "medians/medians.hpp"

namespace jaxtree {
namespace {

constexpr size_t ENTRIES_PER_CHECK = 1 << 14;

// The units of so much weight, counted from 1, at which the lower and the upper median lie.
std::array<int64_t, 2> middle_units(int64_t weight) {
  const int64_t slack = weight >> BALANCE_BITS;
  return {(weight - slack + 1) / 2, (weight + slack) / 2 + 1};
}

// One side's entries, in a binary tree of sums. Positions 2 and 3 are the lower and the upper
// half, and the leaves under each run from the node's median outwards. A sum is always taken
// afresh from its two children, so it depends on which entries are held and not on their order.
class SumTree {
 public:
  SumTree(const Ranked& ranked, size_t size)
      : ranked_(ranked),
        width_(std::bit_ceil(std::max(ranked.n_lower, size - ranked.n_lower))),
        sums_(4 * width_),
        target_(2 * width_) {}

  void hold(size_t place, int64_t weight) {
    const size_t rank = ranked_.rank[place], n_lower = ranked_.n_lower;
    size_t at =
        rank >= n_lower ? UPPER * width_ + rank - n_lower : LOWER * width_ + n_lower - 1 - rank;
    target_[at - LOWER * width_] = ranked_.target[place];
    double error = static_cast<double>(weight) * ranked_.distance(ranked_.target[place]);
    for (; at > 1; at /= 2) {
      sums_[at].weight += weight;
      sums_[at].error = error;
      error += sums_[at ^ 1].error;
    }
  }

  double gain() const {
    const int64_t excess = excess_above(sums_[LOWER].weight, sums_[UPPER].weight);
    if (excess == 0) return 0;
    const Reached reached = walk_out(excess > 0 ? UPPER : LOWER, std::abs(excess));
    return 2 * reached.passed +
           static_cast<double>(reached.rest) * ranked_.distance(reached.target);
  }

  double median() const {
    const int64_t lower = sums_[LOWER].weight;
    double median = 0;
    for (const int64_t unit : middle_units(lower + sums_[UPPER].weight)) {
      const int64_t outwards = unit > lower ? unit - lower : lower - unit + 1;
      median += walk_out(unit > lower ? UPPER : LOWER, 2 * outwards).target / 2;
    }
    return median;
  }

 private:
  static constexpr size_t LOWER = 2, UPPER = 3;

  struct Sum {
    int64_t weight = 0;
    // Weight x distance from the node's median.
    double error = 0;
  };
  struct Reached {
    double target;
    // What is left of the doubled weight for it, and the error of those passed.
    int64_t rest;
    double passed;
  };

  // Go outwards by doubled / 2 of weight.
  Reached walk_out(size_t at, int64_t doubled) const {
    double passed = 0;
    while (at < LOWER * width_) {
      at *= 2;
      // Arithmetic in place of a branch, which the processor could not predict.
      const int64_t nearer = 2 * sums_[at].weight, passes = -int64_t{nearer < doubled};
      doubled -= nearer & passes;
      passed += std::bit_cast<double>(std::bit_cast<int64_t>(sums_[at].error) & passes);
      at -= passes;
    }
    return {target_[at - LOWER * width_], doubled, passed};
  }

  const Ranked& ranked_;
  // The leaves of each half.
  size_t width_;
  std::vector<Sum> sums_;
  std::vector<double> target_;
};

// Where exactly half the weight lies below a gap, the median is its middle.
std::pair<double, double> rank_output(Worker& worker, Growth& growth, Range node, size_t output) {
  const Entries& entries = growth.entries;
  const size_t n_outputs = growth.problem.layout.n_outputs;
  const size_t offset = output * entries.size() + node.start;
  const double lift = std::ldexp(1.0, growth.problem.y_shift);
  Ranks& ranks = growth.ranks;
  Sorter& sorter = growth.scratch[worker].sorter;
  sorter.reserve(node.size);
  int64_t total = 0;
  for (uint32_t place = 0; place < node.size; ++place) {
    const double target =
        growth.table.targets[entries.row[node.start + place] * n_outputs + output];
    sorter.value[place] = ranks.target[offset + place] = target * lift;
    sorter.place[place] = place;
    total += entries.weight(node.start + place);
  }
  sorter.sort(worker, node.size);

  const auto [lower_unit, upper_unit] = middle_units(total);
  int64_t through = 0;
  uint32_t lower = 0, upper = 0;
  for (uint32_t rank = 0; rank < node.size; ++rank) {
    const uint32_t place = ranks.place_of_rank[offset + rank] = sorter.place[rank];
    ranks.rank[offset + place] = rank;
    through += entries.weight(node.start + place);
    lower += through < lower_unit;
    upper += through < upper_unit;
  }
  ranks.n_lower[offset] = lower + 1;
  const double median = sorter.value[lower] / 2 + sorter.value[upper] / 2;

  // A power of two keeps the sum of deviations finite, and whole ones exact.
  int exponent = 0;
  const double scaled_total = std::frexp(static_cast<double>(total), &exponent);
  const double scale = std::ldexp(1.0, -exponent);
  double sum = 0, lost = 0;
  for (size_t rank = 0; rank < node.size; ++rank) {
    // Kahan's sum: pruning tells a split of no gain by the last digits.
    const auto weight = static_cast<double>(entries.weight(node.start + sorter.place[rank]));
    const double term = weight * scale * std::abs(sorter.value[rank] - median) - lost;
    lost = (sum + term) - sum - term;
    sum += term;
  }
  return {median, sum / scaled_total};
}

}  // namespace

Ranked::Ranked(const Growth& growth, const Node& node, size_t output) : factor(node.scale.factor) {
  const size_t offset = output * growth.entries.size() + node.start;
  target = &growth.ranks.target[offset];
  rank = &growth.ranks.rank[offset];
  place_of_rank = &growth.ranks.place_of_rank[offset];
  n_lower = growth.ranks.n_lower[offset];
  median = target[place_of_rank[n_lower - 1]];
}

Medians rank_node(Worker& worker, Growth& growth, Range node) {
  Medians medians;
  for (size_t output = 0; output < growth.problem.layout.n_outputs; ++output) {
    const auto [median, deviation] = rank_output(worker, growth, node, output);
    medians.median.push_back(std::ldexp(median, -growth.problem.y_shift));
    medians.mean_deviation.push_back(std::ldexp(deviation, -growth.problem.y_shift));
  }
  return medians;
}

std::vector<double> score_by_medians(const Worker& worker, const Growth& growth, const Node& node,
                                     std::span<const uint32_t> places,
                                     std::span<const uint8_t> is_cut, int direction) {
  const auto weight = [&](size_t at) { return growth.entries.weight(node.start + places[at]); };
  const auto size = static_cast<int64_t>(node.size);
  const int64_t total = growth.problem.layout.weight(node.total.data());
  std::vector<double> scores(size, -INFINITE), left_median(direction != 0 ? size : 0);
  int64_t left = 0, first = size, last = -1;
  for (int64_t at = 0; at < size; ++at) {
    left += weight(at);
    if (is_cut[at] && node.limits.admits(left, at + 1) &&
        node.limits.admits(total - left, size - at - 1)) {
      scores[at] = 0;
      first = std::min(first, at);
      last = at;
    }
  }

  for (size_t output = 0; output < growth.problem.layout.n_outputs && last >= 0; ++output) {
    const Ranked ranked(growth, node, output);
    SumTree left_side(ranked, size), right_side(ranked, size);
    for (int64_t at = 0; at <= last; ++at) {
      if (at % ENTRIES_PER_CHECK == ENTRIES_PER_CHECK - 1) worker.check();
      left_side.hold(places[at], weight(at));
      if (scores[at] < 0) continue;
      scores[at] += left_side.gain();
      if (direction != 0) left_median[at] = left_side.median();
    }
    for (int64_t at = size - 2; at >= first; --at) {
      if (at % ENTRIES_PER_CHECK == ENTRIES_PER_CHECK - 1) worker.check();
      right_side.hold(places[at + 1], weight(at + 1));
      if (scores[at] < 0) continue;
      scores[at] += right_side.gain();
      if (direction != 0 &&
          !node.limits.keeps_direction(left_median[at], right_side.median(), direction)) {
        scores[at] = -INFINITE;
      }
    }
  }
  return scores;
}

Split cut_by_medians(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                     double pivot) {
  Sorter& sorter = growth.scratch[worker].sorter;
  sorter.reserve(node.size);
  growth.table.matrix.read_column(column, growth.entries.rows(node), sorter.value.data());
  const bool is_drawn = !is_missing(pivot);
  std::vector<uint32_t> places(node.size);
  size_t n_known = 0, n_missing = 0;
  for (uint32_t place = 0; place < node.size; ++place) {
    const double value = sorter.value[place];
    if (is_missing(value)) {
      places[node.size - ++n_missing] = place;
    } else {
      sorter.value[n_known] = is_drawn ? double(value > pivot) : value;
      sorter.place[n_known++] = place;
    }
  }
  sorter.sort(worker, n_known);
  std::copy_n(sorter.place.data(), n_known, places.begin());
  std::vector<uint8_t> is_cut(node.size);
  for (size_t at = 0; at < n_known; ++at) {
    is_cut[at] = at + 1 < n_known ? sorter.value[at] < sorter.value[at + 1]
                                  : !is_drawn || sorter.value[at] == 0;
  }

  const int direction = growth.problem.direction[column];
  const auto missing_right = score_by_medians(worker, growth, node, places, is_cut, direction);
  std::vector<double> scores = missing_right;
  if (n_missing > 0) {
    std::rotate(places.begin(), places.begin() + int64_t(n_known), places.end());
    std::rotate(is_cut.begin(), is_cut.begin() + int64_t(n_known), is_cut.end());
    const auto missing_left = score_by_medians(worker, growth, node, places, is_cut, direction);
    for (size_t at = 0; at < n_known; ++at) {
      scores[at] = larger(scores[at], missing_left[n_missing + at]);
    }
  }

  Split split;
  split.column = column;
  split.score = *std::max_element(scores.begin(), scores.end());
  if (split.score == -INFINITE) return split;
  const double floor = AbsoluteError::tie_floor(split.score, 0);
  size_t cut = 0;
  while (scores[cut] < floor) ++cut;
  split.low = is_drawn ? pivot : sorter.value[cut];
  split.missing_left = missing_right[cut] < floor;
  return split;
}

}  // namespace jaxtree
