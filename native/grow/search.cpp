#include "grow/search.hpp"

#include "medians/median_subsets.hpp"
#include "steps/histograms.hpp"
#include "steps/lanes.hpp"
#include "steps/open_bins.hpp"
#include "steps/sides.hpp"
#include "steps/sorted_nodes.hpp"
#include "support/draws.hpp"

namespace jaxtree {
namespace {

// Rough nanoseconds for an entry and output.
constexpr double MEDIAN_COST = 80;

void drop_forbidden(std::vector<Split>& splits) {
  std::erase_if(splits, [](const Split& split) { return split.score == -INFINITE; });
}

// `pivots` is empty for each column's best cut.
std::vector<Split> cuts_by_medians(Worker& worker, Growth& growth, const Node& node,
                                   Columns columns, std::span<const double> pivots) {
  std::vector<Split> splits(columns.size());
  const size_t n_cells = node.size * columns.size() * growth.problem.layout.n_outputs;
  const double cost = MEDIAN_COST * static_cast<double>(n_cells);
  worker.for_ranges(columns.size(), cost, [&](Worker& own, size_t first, size_t stop) {
    const Stopwatch stopwatch = growth.time(own, Stage::SORTED_NODES);
    for (size_t at = first; at < stop; ++at) {
      const double pivot = pivots.empty() ? NO_VALUE : pivots[at];
      splits[at] = cut_by_medians(own, growth, node, columns[at], pivot);
    }
  });
  drop_forbidden(splits);
  return splits;
}

// Each group goes left with even odds, but never none or all of several.
ByCategory<uint32_t> drawn_sides(size_t count, uint64_t key) {
  ByCategory<double> drawn(count);
  for (size_t group = 0; group < count; ++group) drawn[group] = uniform(key, group + 1);
  const auto [least, greatest] = std::minmax_element(drawn.begin(), drawn.end());
  const double cut = smaller(larger(0.5, *least), std::nextafter(*greatest, *least));
  ByCategory<uint32_t> branch(count);
  for (size_t group = 0; group < count; ++group) branch[group] = drawn[group] > cut;
  return branch;
}

double score_sides(const Problem& problem, const Node& node, const Groups& groups,
                   std::span<const uint32_t> branch) {
  Stats left(problem.layout.width());
  for (size_t group = 0; group < groups.count; ++group) {
    if (branch[group] == 0) groups.add_to(left, group);
  }
  return problem.limited_score(left, node.total, node.limits);
}

}  // namespace

std::vector<Split> find_cuts(Worker& worker, Growth& growth, Node& node, const Request& request) {
  const Columns columns = request.columns;
  if (columns.empty()) return {};
  if (growth.problem.uses_medians()) return cuts_by_medians(worker, growth, node, columns, {});

  if (!growth.is_large(node) && is_tiny(growth, node.size, request) && suits_lanes(growth, node)) {
    node.order = {};
    return search_all_pairs(worker, growth, node, request);
  }
  if (growth.is_large(node) && !request.every_column) {
    if (request.is_drawn || node.histograms.index() == 0) {
      node.histograms = count_histograms(worker, growth, node, columns);
    }
    const OpenColumns open = find_open_bins(worker, growth, node, columns);
    std::vector<Split> splits = search_open_bins(worker, growth, node, columns, open);
    if (request.is_drawn) node.histograms = {};
    return splits;
  }
  if (request.is_drawn) {
    const SortedOrder order = sort_node(worker, growth, node, columns);
    return search_sorted(worker, growth, node, order, request.every_column);
  }
  if (!node.order.storage) node.order = sort_node(worker, growth, node, columns);
  return search_sorted(worker, growth, node, node.order, request.every_column);
}

std::vector<Split> draw_cuts(Worker& worker, Growth& growth, const Node& node,
                             const Request& request, const KeyOf& key_of) {
  const Problem& problem = growth.problem;
  const Columns columns = request.columns;
  const auto pivot_of = [&key_of](size_t at, ValueRange range) {
    const double share = uniform(key_of(at), 0);
    const double pivot = range.least * (1 - share) + range.greatest * share;
    // Rounding or an infinity may leave no row on a side.
    return range.least <= pivot && pivot < range.greatest ? pivot : range.least;
  };
  if (suits_lanes(growth, node)) return search_pivots(worker, growth, node, request, pivot_of);

  std::vector<double> pivots(columns.size(), NO_VALUE);
  const std::vector<ValueRange> ranges = value_ranges(worker, growth, node, columns, pivots);
  for (size_t at = 0; at < columns.size(); ++at) pivots[at] = pivot_of(at, ranges[at]);
  if (problem.uses_medians()) return cuts_by_medians(worker, growth, node, columns, pivots);

  std::vector<LeftTotals> totals = left_totals(worker, growth, node, columns, pivots);
  std::vector<Split> splits(columns.size());
  for (size_t at = 0; at < columns.size(); ++at) {
    if (is_missing(pivots[at])) continue;
    auto& [left, missing] = totals[at];
    const int direction = problem.direction[columns[at]];
    const double missing_right = problem.limited_score(left, node.total, node.limits, direction);
    std::transform(left.begin(), left.end(), missing.begin(), left.begin(), std::plus());
    Split& split = splits[at];
    split.column = columns[at];
    split.low = pivots[at];
    split.score =
        larger(missing_right, problem.limited_score(left, node.total, node.limits, direction));
    split.missing_left = missing_right < problem.tie_floor(split.score, node.tie_scale);
  }
  drop_forbidden(splits);
  return splits;
}

Split split_categories(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                       std::optional<uint64_t> key, double floor) {
  const Stopwatch stopwatch = growth.time(worker, Stage::CATEGORIES);
  const Problem& problem = growth.problem;
  Tally tally = tally_categories(worker, growth, node, column);
  const Groups groups(problem.layout, tally,
                      problem.multiway ? 0 : problem.min_category_rows[column]);

  Parting parting;
  const bool is_searched = !key && !problem.multiway;
  if (problem.multiway) {
    parting.branch = groups.of_category;
  } else if (key) {
    parting.branch = drawn_sides(groups.count, *key);
  }
  if (groups.count > 1 && problem.uses_medians()) {
    const MedianSubsets subsets(worker, growth, node, column, tally, groups);
    parting = is_searched ? subsets.best() : Parting{subsets.score(parting.branch), parting.branch};
  } else if (groups.count > 1 && is_searched) {
    parting = best_subsets(worker, growth, node, groups);
  } else if (groups.count > 1) {
    parting.score = score_sides(problem, node, groups, parting.branch);
  }

  Split split;
  split.column = column;
  split.score = parting.score;
  if (parting.score < floor) return split;
  split.codes.assign(tally.codes.begin(), tally.codes.end());
  split.branches.resize(split.codes.size());
  // Sides stay as they were drawn. After a search, the lowest code's side is the first.
  for (size_t at = 0; at < split.codes.size() && split.score > -INFINITE; ++at) {
    split.branches[at] =
        parting.branch[groups.of_category[at]] ^ (is_searched ? parting.branch[0] : 0);
  }
  return split;
}

}  // namespace jaxtree
