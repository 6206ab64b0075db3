#include "medians/median_subsets.hpp"

namespace jaxtree {

MedianSubsets::MedianSubsets(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                             const Tally& tally, const Groups& groups)
    : worker_(worker), growth_(growth), node_(node), groups_(groups), apart_(groups.count) {
  std::iota(apart_.begin(), apart_.end(), 0);
  uint32_t* group_of_code = growth.scratch[worker].by_code.reserve(growth.table.n_codes[column]);
  for (size_t at = 0; at < tally.codes.size(); ++at) {
    group_of_code[tally.codes[at]] = groups.of_category[at];
  }
  for (const uint32_t row : growth.entries.rows(node)) {
    group_of_place_.push_back(group_of_code[growth.table.codes[column][row]]);
  }
}

MedianSubsets::Halves MedianSubsets::weigh_halves(const Ranked& ranked,
                                                  std::span<const uint32_t> branch) const {
  Halves halves(*std::max_element(branch.begin(), branch.end()) + 1);
  for (size_t place = 0; place < node_.size; ++place) {
    halves[branch[group_of_place_[place]]][ranked.rank[place] >= ranked.n_lower] +=
        growth_.entries.weight(node_.start + place);
  }
  return halves;
}

MedianSubsets::Branches MedianSubsets::measure(std::span<const uint32_t> branch) const {
  Branches found;
  for (size_t output = 0; output < growth_.problem.layout.n_outputs; ++output) {
    const Ranked ranked(growth_, node_, output);
    std::vector<int64_t> excess;
    for (const auto& [lower, upper] : weigh_halves(ranked, branch)) {
      excess.push_back(excess_above(lower, upper));
    }
    found.gain.resize(excess.size());
    found.median.resize((output + 1) * excess.size(), ranked.median);
    const auto take = [&](size_t rank, int64_t outwards) {
      const size_t place = ranked.place_of_rank[rank], own = branch[group_of_place_[place]];
      const int64_t taken =
          std::min(outwards * excess[own], 2 * growth_.entries.weight(node_.start + place));
      if (taken <= 0) return;
      excess[own] -= outwards * taken;
      found.gain[own] += static_cast<double>(taken) * ranked.distance(ranked.target[place]);
      found.median[output * excess.size() + own] = ranked.target[place];
    };
    for (size_t rank = ranked.n_lower; rank-- > 0;) take(rank, -1);
    for (size_t rank = ranked.n_lower; rank < node_.size; ++rank) take(rank, 1);
  }
  return found;
}

double MedianSubsets::score(std::span<const uint32_t> branch) const {
  const Layout& layout = growth_.problem.layout;
  const std::vector<double> gains = measure(branch).gain;
  std::vector<Stats> totals(gains.size(), Stats(layout.width()));
  for (size_t group = 0; group < groups_.count; ++group)
    groups_.add_to(totals[branch[group]], group);
  for (const Stats& total : totals) {
    if (!node_.limits.admits(layout.weight(total.data()), layout.rows(total.data())))
      return -INFINITE;
  }
  return gains.size() > 1 ? std::accumulate(gains.begin(), gains.end(), 0.0) : -INFINITE;
}

// Of the groups whose bits are set in `members`.
double MedianSubsets::gain_of_subset(const Ranked& ranked, const Halves& halves,
                                     size_t members) const {
  const auto is_member = [=](size_t group) { return static_cast<int64_t>(members >> group & 1); };
  int64_t lower = 0, upper = 0;
  for (size_t group = 0; group < halves.size(); ++group) {
    lower += halves[group][0] * is_member(group);
    upper += halves[group][1] * is_member(group);
  }
  const int64_t excess = excess_above(lower, upper), outwards = excess > 0 ? 1 : -1;
  double gain = 0;
  size_t rank = ranked.n_lower - (excess > 0 ? 0 : 1);
  for (int64_t rest = std::abs(excess); rest > 0; rank += outwards) {
    const size_t place = ranked.place_of_rank[rank];
    const int64_t weight = growth_.entries.weight(node_.start + place);
    const int64_t taken = std::min(rest, 2 * weight * is_member(group_of_place_[place]));
    gain += static_cast<double>(taken) * ranked.distance(ranked.target[place]);
    rest -= taken;
  }
  return gain;
}

Parting MedianSubsets::try_all() const {
  const Layout& layout = growth_.problem.layout;
  std::vector<std::pair<Ranked, Halves>> outputs;
  for (size_t output = 0; output < layout.n_outputs; ++output) {
    const Ranked ranked(growth_, node_, output);
    outputs.emplace_back(ranked, weigh_halves(ranked, apart_));
  }
  const int64_t weight = layout.weight(node_.total.data()), rows = layout.rows(node_.total.data());
  return try_all_subsets(growth_.problem, node_, groups_, [&](size_t subset, const Stats& left) {
    worker_.check();
    const int64_t left_weight = layout.weight(left.data()), left_rows = layout.rows(left.data());
    if (!node_.limits.admits(left_weight, left_rows) ||
        !node_.limits.admits(weight - left_weight, rows - left_rows)) {
      return -INFINITE;
    }
    double gain = 0;
    for (const auto& [ranked, halves] : outputs) {
      gain += gain_of_subset(ranked, halves, 2 * subset + 1);
      gain += gain_of_subset(ranked, halves, ~(2 * subset + 1));
    }
    return gain;
  });
}

// The first best cut of the groups in order of their keys.
Parting MedianSubsets::try_order(std::span<const double> key) const {
  std::vector<uint32_t> order = apart_;
  std::sort(order.begin(), order.end(),
            [&](auto a, auto b) { return std::pair(key[a], a) < std::pair(key[b], b); });
  std::vector<uint32_t> next(groups_.count), places(node_.size);
  std::vector<uint8_t> is_cut(node_.size);
  for (const uint32_t group : group_of_place_) ++next[group];
  uint32_t placed = 0;
  for (const uint32_t group : order) {
    placed += std::exchange(next[group], placed);
    is_cut[placed - 1] = 1;
  }
  for (uint32_t place = 0; place < node_.size; ++place)
    places[next[group_of_place_[place]]++] = place;

  const auto scores = score_by_medians(worker_, growth_, node_, places, is_cut, 0);
  const auto [cut, best] = first_best(growth_.problem, node_, scores);
  Parting parting{best, ByCategory<uint32_t>(groups_.count)};
  std::ranges::transform(next, parting.branch.begin(), [=](uint32_t end) { return end > cut + 1; });
  return parting;
}

Parting MedianSubsets::best() const {
  if (groups_.count <= EXHAUSTIVE) return try_all();
  const std::vector<double> medians = measure(apart_).median;
  Parting best;
  for (size_t output = 0; output < std::min(growth_.problem.layout.n_outputs, ORDERS); ++output) {
    const auto key = std::span(medians).subspan(output * groups_.count, groups_.count);
    keep_better(growth_.problem, node_, best, try_order(key));
  }
  return best;
}

}  // namespace jaxtree
