#include "steps/subsets.hpp"

namespace jaxtree {
namespace {

constexpr size_t REFINEMENTS = 3;
// With more statistics than this, trying all subsets takes long enough to keep Ctrl-C waiting.
constexpr size_t WIDE = 64;

class OrderSearch {
 public:
  OrderSearch(Worker& worker, Growth& growth, const Node& node, const Groups& groups)
      : worker_(worker),
        sorter_(growth.scratch[worker].sorter),
        problem_(growth.problem),
        layout_(growth.problem.layout),
        node_(node),
        groups_(groups) {}

  Parting by_mean_of(size_t sum) {
    return scan(
        [&](const int64_t* stats) { return real(stats[sum]) / real(layout_.weight(stats)); });
  }

  // Order by each of the largest sums, then by the pull between the sides found so far.
  Parting by_many_orders() {
    std::vector<uint32_t> sums(layout_.n_sums());
    std::iota(sums.begin(), sums.end(), 0);
    std::sort(sums.begin(), sums.end(), [&](uint32_t a, uint32_t b) {
      return std::pair(-std::abs(node_.total[a]), a) < std::pair(-std::abs(node_.total[b]), b);
    });
    Parting best = by_mean_of(sums[0]);
    for (size_t at = 1; at < std::min(ORDERS, sums.size()); ++at) {
      keep_better(problem_, node_, best, by_mean_of(sums[at]));
    }
    for (size_t round = 0; round < REFINEMENTS; ++round) {
      const std::vector<double> affinity = affinities(best);
      keep_better(problem_, node_, best, scan([&](const int64_t* stats) {
                    const double weight = real(layout_.weight(stats));
                    double pull = 0;
                    for (size_t sum = 0; sum < affinity.size(); ++sum) {
                      pull += real(stats[sum]) / weight * affinity[sum];
                    }
                    return pull;
                  }));
    }
    return best;
  }

 private:
  std::vector<double> affinities(const Parting& parting) const {
    Stats left(layout_.width());
    for (size_t group = 0; group < groups_.count; ++group) {
      if (parting.branch[group] == 0) groups_.add_to(left, group);
    }
    const int64_t a = layout_.weight(left.data()), b = layout_.weight(node_.total.data()) - a;
    std::vector<double> affinity(layout_.n_sums());
    for (size_t sum = 0; sum < affinity.size(); ++sum) {
      affinity[sum] = problem_.with_criterion([&](auto formulas) {
        return formulas.affinity(real(left[sum]) / larger(real(a), 1),
                                 real(node_.total[sum] - left[sum]) / larger(real(b), 1));
      });
    }
    return affinity;
  }

  // The first best cut of the groups in order of `key(their statistics)`.
  template <class Key>
  Parting scan(const Key& key) {
    worker_.check();
    const size_t count = groups_.count;
    sorter_.reserve(count);
    for (uint32_t group = 0; group < count; ++group) {
      sorter_.value[group] = key(&groups_.stats[group * layout_.width()]);
      sorter_.place[group] = group;
    }
    sorter_.sort(worker_, count);
    Stats left(layout_.width());
    ByCategory<double> scores(count);
    problem_.with_criterion([&]<class Formulas>(Formulas) {
      for (size_t at = 0; at < count; ++at) {
        groups_.add_to(left, sorter_.place[at]);
        scores[at] = problem_.score_by<Formulas>(left.data(), node_.total.data(), node_.limits, 0);
      }
    });
    const auto [cut, best] = first_best(problem_, node_, scores);
    Parting parting{best, ByCategory<uint32_t>(count)};
    for (size_t at = cut + 1; at < count; ++at) parting.branch[sorter_.place[at]] = 1;
    return parting;
  }

  Worker& worker_;
  Sorter& sorter_;
  const Problem& problem_;
  const Layout& layout_;
  const Node& node_;
  const Groups& groups_;
};

}  // namespace

Groups::Groups(const Layout& layout, const Tally& tally, int64_t min_rows)
    : of_category(tally.codes.size()), stats(tally.stats.size()) {
  const size_t width = layout.width();
  size_t pool = SIZE_MAX;
  for (size_t category = 0; category < of_category.size(); ++category) {
    const int64_t* own = &tally.stats[category * width];
    const bool is_rare = layout.rows(own) < min_rows;
    pool = is_rare ? std::min(pool, count) : pool;
    const size_t group = is_rare ? pool : count;
    count += group == count;
    of_category[category] = static_cast<uint32_t>(group);
    for (size_t stat = 0; stat < width; ++stat) stats[group * width + stat] += own[stat];
  }
  stats.shorten(count * width);
}

std::pair<size_t, double> first_best(const Problem& problem, const Node& node,
                                     std::span<const double> scores) {
  const double best = *std::max_element(scores.begin(), scores.end());
  const double floor = problem.tie_floor(best, node.tie_scale);
  size_t first = 0;
  while (scores[first] < floor && scores[first] != best) ++first;
  return {first, best};
}

Parting try_all_subsets(const Problem& problem, const Node& node, const Groups& groups,
                        const std::function<double(size_t, const Stats&)>& score) {
  std::vector<double> scores(size_t{1} << (groups.count - 1));
  Stats left(problem.layout.width());
  groups.add_to(left, 0);
  scores[0] = score(0, left);
  // In the order of a Gray code, where each subset differs from the last by one group.
  for (size_t step = 1; step < scores.size(); ++step) {
    const size_t subset = step ^ step >> 1, changed = std::countr_zero(step);
    groups.add_to(left, changed + 1, (subset >> changed & 1) != 0 ? 1 : -1);
    scores[subset] = score(subset, left);
  }
  const auto [subset, best] = first_best(problem, node, scores);
  Parting parting{best, ByCategory<uint32_t>(groups.count)};
  for (size_t group = 1; group < groups.count; ++group) {
    parting.branch[group] = ~subset >> (group - 1) & 1;
  }
  return parting;
}

void keep_better(const Problem& problem, const Node& node, Parting& held, Parting other) {
  if (held.score < problem.tie_floor(other.score, node.tie_scale)) held = std::move(other);
}

Parting best_subsets(Worker& worker, Growth& growth, const Node& node, const Groups& groups) {
  const Problem& problem = growth.problem;
  const Layout& layout = problem.layout;
  OrderSearch orders(worker, growth, node, groups);
  Parting best;
  if (layout.n_outputs == 1 && layout.n_classes <= 2) {
    // Ordering by the mean is exact, unless a limit forbids its winner.
    best = orders.by_mean_of(layout.n_sums() - 1);
    if (!problem.is_limited || groups.count <= 2 || groups.count > EXHAUSTIVE) return best;
  } else if (groups.count > EXHAUSTIVE) {
    return orders.by_many_orders();
  }
  const auto score = [&](size_t, const Stats& left) {
    if (left.size() > WIDE) worker.check();
    return problem.limited_score(left, node.total, node.limits);
  };
  keep_better(problem, node, best, try_all_subsets(problem, node, groups, score));
  return best;
}

}  // namespace jaxtree
