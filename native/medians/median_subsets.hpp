// Parting a node's categories under absolute error, where no order is sure to hold the best subset.
#pragma once

#include "medians/medians.hpp"
#include "steps/subsets.hpp"

namespace jaxtree {

class MedianSubsets {
 public:
  MedianSubsets(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                const Tally& tally, const Groups& groups);

  // Of the split that sends each group to its branch.
  double score(std::span<const uint32_t> branch) const;
  Parting best() const;

 private:
  struct Branches {
    std::vector<double> gain;
    // Outputs x branches: one of each branch's medians.
    std::vector<double> median;
  };
  // By branch, its weight in the lower half and in the upper.
  using Halves = std::vector<std::array<int64_t, 2>>;

  Halves weigh_halves(const Ranked& ranked, std::span<const uint32_t> branch) const;
  Branches measure(std::span<const uint32_t> branch) const;
  double gain_of_subset(const Ranked& ranked, const Halves& halves, size_t members) const;
  Parting try_all() const;
  Parting try_order(std::span<const double> key) const;

  Worker& worker_;
  Growth& growth_;
  const Node& node_;
  const Groups& groups_;
  std::vector<uint32_t> group_of_place_;
  // 0, 1, 2, ...: a branch for each group.
  std::vector<uint32_t> apart_;
};

}  // namespace jaxtree
