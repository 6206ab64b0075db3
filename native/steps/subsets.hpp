// The best way to part a node's categories in two, where rows add up. The twin of
// `categories/subsets.py`, which gives the reasons.
#pragma once

#include "steps/tally.hpp"

namespace jaxtree {

// Up to this many groups, every subset is tried.
constexpr size_t EXHAUSTIVE = 12;
// Beyond that, orders by so many sums.
constexpr size_t ORDERS = 8;

// The categories of a tally, with the rare ones pooled into the first of them.
struct Groups {
  size_t count = 0;
  ByCategory<uint32_t> of_category;
  // Groups x statistics.
  CategoryStats stats;

  Groups(const Layout& layout, const Tally& tally, int64_t min_rows);
  void add_to(Stats& sums, size_t group, int64_t times = 1) const {
    const int64_t* own = stats.data() + group * sums.size();
    for (int64_t& sum : sums) sum += times * *own++;
  }
};

// Each group's branch.
struct Parting {
  double score = -INFINITE;
  ByCategory<uint32_t> branch;
};

// The first of the scores that tie with the highest, and that highest.
std::pair<size_t, double> first_best(const Problem& problem, const Node& node,
                                     std::span<const double> scores);

// Subset m holds group 0, and group i + 1 if m has bit i. `score(m, its statistics)` scores it.
Parting try_all_subsets(const Problem& problem, const Node& node, const Groups& groups,
                        const std::function<double(size_t, const Stats&)>& score);

// Keep the other parting if it does better by more than a tie.
void keep_better(const Problem& problem, const Node& node, Parting& held, Parting other);

Parting best_subsets(Worker& worker, Growth& growth, const Node& node, const Groups& groups);

}  // namespace jaxtree
