#include "grow/subtree.hpp"

#include "grow/column_draws.hpp"
#include "grow/search.hpp"
#include "steps/partition.hpp"
#include "support/draws.hpp"

namespace jaxtree {
namespace {

// A gain is good to about this share of the node's impurity.
constexpr double GAIN_ERROR = 0x1p-42;
// A weight this close below `min_weight_fraction_leaf`, relatively, meets it.
constexpr double WEIGHT_SLACK = 0x1p-44;
// Rough nanoseconds for a cell: of all the levels of a subtree, and of one tally.
constexpr double SUBTREE_COST = 20;
constexpr double TALLY_COST = 4;
// Looking for Ctrl-C reads the clock, which would slow the smallest nodes.
constexpr size_t UNCHECKED_ROWS = 16;

// A node that is yet to be split.
struct Pending {
  Node node;
  Chapter::NodeId id{};
  double weight = 0;
  double impurity = 0;
  size_t depth = 0;
  uint64_t path = 0;
  ValueBounds bounds{-INFINITE, INFINITE};
};

class TreeGrower {
 public:
  TreeGrower(Worker& worker, Growth& growth, const Options& options, Progress* progress)
      : growth_(growth),
        problem_(growth.problem),
        options_(options),
        progress_(progress),
        subtrees_(worker, true) {}

  FlatTree grow(Worker& worker, uint64_t path) {
    Pending root;
    root.path = path;
    root.node.size = growth_.entries.size();
    root.node.scale = coarse_scale(problem_.layout);
    NodeStats stats = growth_.entries.add_up(worker, problem_, root.node, root.node.scale);
    Summary summary;
    measure(worker, root, stats, summary);
    root_weight_ = summary.weight;
    root.id = records_.open_chapter().add_node(root.node.size, summary, bounds_of(root));
    if (is_splittable(root, summary)) give_away(std::move(root));
    subtrees_.finish();
    return records_.flatten();
  }

 private:
  // What one task has of its own.
  struct Subtree {
    Worker& worker;
    Chapter& chapter;
    std::vector<Pending> waiting;
    std::array<Summary, 2> summaries;
    ColumnDraws draws;
    std::vector<uint32_t> numeric, categorical;
  };

  void give_away(Pending top) {
    subtrees_.add([this, shared = std::make_shared<Pending>(std::move(top))](Worker& worker) {
      Subtree subtree{worker, records_.open_chapter(), {}, {}, {}, {}, {}};
      subtree.waiting.push_back(std::move(*shared));
      grow_subtree(subtree);
    });
  }

  void grow_subtree(Subtree& subtree) {
    std::vector<Pending>& waiting = subtree.waiting;
    const auto n_columns = static_cast<double>(
        options_.max_features ? options_.max_features : growth_.table.matrix.n_columns);
    while (!waiting.empty()) {
      Pending parent = std::move(waiting.back());
      waiting.pop_back();
      if (parent.node.size > UNCHECKED_ROWS) subtree.worker.check();
      while (!waiting.empty() && subtree.worker.can_give_away(SUBTREE_COST * n_columns *
                                                              double(waiting.front().node.size))) {
        give_away(std::move(waiting.front()));
        waiting.erase(waiting.begin());
      }
      set_limits(parent);
      const std::optional<Split> split = find_split(subtree, parent);
      if (!split || !carry_out(subtree, parent, *split)) settle(parent);
    }
  }

  const ValueBounds* bounds_of(const Pending& pending) const {
    return options_.is_monotonic ? &pending.bounds : nullptr;
  }

  // Returns whether the node left its parent's scale.
  bool measure(Worker& worker, Pending& pending, NodeStats& stats, Summary& summary) {
    const bool is_rescaled = fit_scale(worker, growth_, pending.node, stats);
    summarise(worker, growth_, pending.node, stats, summary);
    pending.node.total = std::move(stats.total);
    pending.weight = summary.weight;
    pending.impurity = summary.impurity;
    return is_rescaled;
  }

  bool is_splittable(const Pending& pending, const Summary& summary) const {
    const size_t least_rows = std::max(options_.min_samples_split, 2 * options_.min_samples_leaf);
    const double least_weight = 2 * options_.min_weight_fraction_leaf * root_weight_;
    return !summary.is_pure && pending.node.size >= least_rows &&
           pending.depth < options_.max_depth && summary.weight * (1 + GAIN_ERROR) >= least_weight;
  }

  void settle(const Pending& leaf) const {
    if (!progress_) return;
    progress_->n_settled += leaf.node.size;
    if (leaf.depth > progress_->deepest) progress_->deepest = leaf.depth;
  }

  void set_limits(Pending& pending) const {
    Node& node = pending.node;
    Limits& limits = node.limits;
    limits.min_rows = static_cast<int64_t>(options_.min_samples_leaf);
    limits.unit = real(problem_.layout.weight(node.total.data())) / pending.weight;
    if (options_.min_weight_fraction_leaf > 0) {
      const double least = options_.min_weight_fraction_leaf * root_weight_;
      limits.min_weight = least * (1 - WEIGHT_SLACK) * limits.unit;
    }
    const auto in_scale = [&](double bound) {
      if (problem_.layout.n_classes) return bound;
      const double lifted = std::ldexp(bound, problem_.y_shift);
      return problem_.uses_medians() ? lifted : (lifted - node.scale.centre[0]) * node.scale.factor;
    };
    if (options_.is_monotonic) {
      limits.lower = in_scale(pending.bounds[0]);
      limits.upper = in_scale(pending.bounds[1]);
    }
    node.tie_scale = problem_.with_criterion([&](auto formulas) {
      return formulas.tie_scale(problem_.layout, node.total, node.scale.span);
    });
  }

  std::vector<Split> candidates(Worker& worker, Pending& pending, const Request& numeric,
                                Columns categorical) {
    Node& node = pending.node;
    const auto key_of = [&](size_t at) { return draw_key(pending.path, numeric.columns[at]); };
    std::vector<Split> found = options_.draws_splits
                                   ? draw_cuts(worker, growth_, node, numeric, key_of)
                                   : find_cuts(worker, growth_, node, numeric);
    if (categorical.empty()) return found;
    const size_t n_cuts = found.size(), count = categorical.size();
    double floor = LOWEST;
    for (size_t at = 0; at < n_cuts && !numeric.every_column; ++at) {
      floor = larger(floor, problem_.open_floor(found[at].score, node.tie_scale));
    }
    found.resize(n_cuts + count);
    const double cost = TALLY_COST * static_cast<double>(node.size * count);
    worker.for_ranges(count, cost, [&](Worker& own, size_t first, size_t stop) {
      for (size_t at = first; at < stop; ++at) {
        const uint32_t column = categorical[at];
        // All its categories would move together.
        if (static_cast<int64_t>(node.size) <= problem_.min_category_rows[column]) continue;
        std::optional<uint64_t> key;
        if (options_.draws_splits) key = draw_key(pending.path, column);
        found[n_cuts + at] = split_categories(own, growth_, node, column, key, floor);
      }
    });
    std::erase_if(found, [=](const Split& split) { return !(split.score >= floor); });
    return found;
  }

  // Of the columns that tie with the best: the lowest, or the first in the node's draw.
  std::optional<Split> winner(const Pending& pending, std::vector<Split> found) const {
    const auto order = [&](const Split& split) {
      return problem_.draws_ties ? draw_key(pending.path, split.column) : split.column;
    };
    double best = -INFINITE;
    for (const Split& split : found) best = larger(best, split.score);
    const double floor = problem_.tie_floor(best, pending.node.tie_scale);
    Split* chosen = nullptr;
    for (Split& split : found) {
      if (split.score >= floor && (!chosen || order(split) < order(*chosen))) chosen = &split;
    }
    return chosen ? std::optional(std::move(*chosen)) : std::nullopt;
  }

  std::optional<Split> find_split(Subtree& subtree, Pending& pending) {
    const Table& table = growth_.table;
    if (options_.max_features == 0) {
      const Request all{table.numeric, false, false, pending.path};
      return winner(pending, candidates(subtree.worker, pending, all, table.categorical));
    }
    // Where no drawn column can split the node, the next in the order of the draw that can does.
    const size_t n_columns = table.matrix.n_columns;
    for (size_t first = 0, stop = options_.max_features; first < n_columns; stop *= 4) {
      stop = std::min(stop, n_columns);
      subtree.numeric.clear();
      subtree.categorical.clear();
      for (const uint32_t column : subtree.draws.draw(pending.path, n_columns, first, stop)) {
        (table.n_codes[column] ? subtree.categorical : subtree.numeric).push_back(column);
      }
      const Request drawn{subtree.numeric, true, first > 0, pending.path};
      auto found = candidates(subtree.worker, pending, drawn, subtree.categorical);
      if (found.empty()) {
        first = stop;
      } else if (first == 0) {
        return winner(pending, std::move(found));
      } else {
        return *std::min_element(found.begin(), found.end(), [&](const Split& a, const Split& b) {
          return draw_key(pending.path, a.column) < draw_key(pending.path, b.column);
        });
      }
    }
    return std::nullopt;
  }

  bool gains_enough(const Pending& parent, const std::array<Summary, 2>& children) const {
    if (options_.min_impurity_decrease <= 0) return true;
    const double after =
        children[0].weight * children[0].impurity + children[1].weight * children[1].impurity;
    const double error = GAIN_ERROR * parent.weight * parent.impurity;
    return parent.weight * parent.impurity - after + error >=
           options_.min_impurity_decrease * root_weight_;
  }

  // Under a monotonic column, the children share the range at the middle of their values.
  void narrow_bounds(int direction, const std::array<Summary, 2>& summaries,
                     std::array<Pending, 2>& children) const {
    if (direction == 0) return;
    const auto value = [&](const Summary& summary) {
      return summary.raw.back() / (problem_.layout.n_classes ? summary.weight : 1);
    };
    const size_t below = direction > 0 ? 0 : 1;
    children[below].bounds[1] = children[1 - below].bounds[0] =
        value(summaries[0]) / 2 + value(summaries[1]) / 2;
  }

  // Make the children, and have those wait that grow on. False if the split gains too little.
  bool carry_out(Subtree& subtree, Pending& parent, const Split& split) {
    Worker& worker = subtree.worker;
    const uint32_t missing_part = split.missing_left ? 0 : 1;
    Partition parts =
        partition(worker, growth_, parent.node,
                  {split.column, 2, split.low, missing_part, split.codes, split.branches});
    // Only a table that another thread changes meanwhile can leave a side empty.
    if (parts.parts[0].size == 0 || parts.parts[1].size == 0) return false;
    std::array<Pending, 2> children;
    std::array<bool, 2> grows{};
    bool is_rescaled = false;
    for (size_t side = 0; side < 2; ++side) {
      Pending& child = children[side];
      static_cast<Range&>(child.node) = parts.parts[side];
      child.node.scale = parent.node.scale;
      child.depth = parent.depth + 1;
      child.path = mix(parent.path, side);
      child.bounds = parent.bounds;
      is_rescaled |= measure(worker, child, parts.stats[side], subtree.summaries[side]);
      grows[side] = is_splittable(child, subtree.summaries[side]);
    }
    if (!gains_enough(parent, subtree.summaries)) return false;
    narrow_bounds(problem_.direction[split.column], subtree.summaries, children);
    for (size_t side = 0; side < 2; ++side) {
      Pending& child = children[side];
      child.id =
          subtree.chapter.add_node(child.node.size, subtree.summaries[side], bounds_of(child));
    }
    subtree.chapter.add_split(
        parent.id, {split.column, split.low, parts.high, parts.saw_missing, split.missing_left},
        split);

    const size_t larger = children[1].node.size >= children[0].node.size ? 1 : 0;
    if (grows[0] || grows[1]) {
      const std::array nodes{&children[0].node, &children[1].node};
      hand_down(worker, growth_, parent.node, nodes, grows[larger] && !is_rescaled);
    }
    // The smaller goes first, so that at most log(rows) nodes wait with their histograms.
    for (const size_t side : {larger, 1 - larger}) {
      if (grows[side]) {
        subtree.waiting.push_back(std::move(children[side]));
      } else {
        settle(children[side]);
      }
    }
    return true;
  }

  Growth& growth_;
  const Problem& problem_;
  const Options& options_;
  Progress* progress_;
  double root_weight_ = 0;
  Records records_;
  // Last, so that its tasks have ended before the rest is destroyed.
  TaskGroup subtrees_;
};

}  // namespace

FlatTree grow_tree(Worker& worker, Growth& growth, const Options& options, uint64_t path,
                   Progress* progress) {
  return TreeGrower(worker, growth, options, progress).grow(worker, path);
}

}  // namespace jaxtree
