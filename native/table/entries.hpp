// A growth's entries: rows in nodes, with what each adds to its node's statistics.
#pragma once

#include "criteria/problem.hpp"
#include "table/table.hpp"

namespace jaxtree {

// The entries that one tree is grown on.
struct Root {
  // Empty for all rows.
  std::span<const int64_t> rows;
  // These multiply the rows' weights; empty for all ones.
  std::span<const double> factor;
};

// Consecutive entries, such as a node's. An entry's *place* counts from `start`.
struct Range {
  size_t start = 0;
  size_t size = 0;

  size_t stop() const { return start + size; }
};

class Entries {
 public:
  // The roots' entries, end to end. With `has_factors`, entries can be shared out in parts.
  Entries(Worker& worker, const Table& table, const Layout& layout, std::span<const Root> roots,
          bool has_factors);

  Buffer<uint32_t> row;
  // Empty if all are 1.
  Buffer<double> factor;
  // Written by `add_up`, in its scale. Classes have a label for each output, and the weight unless
  // it is always 1. Targets have each statistic but the count of rows.
  Buffer<uint16_t> label;
  Buffer<int64_t> amount;

  // The last partition's part for each entry, by its old place, and the entries in transit.
  Buffer<uint32_t> part;
  Buffer<uint32_t> spare_row;
  Buffer<double> spare_factor;

  size_t size() const { return row.size(); }
  size_t n_amounts() const { return n_amounts_; }
  std::span<const uint32_t> rows(Range range) const {
    return {row.data() + range.start, range.size};
  }

  int64_t weight(size_t entry) const {
    if (layout_.n_classes == 0) return amount[entry * n_amounts_ + layout_.n_outputs];
    return layout_.weighted ? amount[entry] : 1;
  }

  // Add the range's entries to statistics: `stats_of(place)` says to which.
  template <class StatsOf>
  void add_each(Range range, const StatsOf& stats_of) const {
    const Layout layout = layout_;
    const size_t n_amounts = n_amounts_, rows = layout.width() - 1;
    const uint16_t* labels = label.data() + (layout.n_classes ? range.start * layout.n_outputs : 0);
    const int64_t* amounts = amount.data() + range.start * n_amounts;
    if (layout.n_classes && layout.n_outputs == 1 && !layout.weighted) {
      for (size_t place = 0; place < range.size; ++place) ++stats_of(place)[labels[place]];
      return;
    }
    using Int = std::remove_reference_t<decltype(*stats_of(0))>;
    if (layout.n_classes && layout.n_outputs == 1) {
      for (size_t place = 0; place < range.size; ++place) {
        Int* stats = stats_of(place);
        stats[labels[place]] += static_cast<Int>(amounts[place]);
        if (layout.counted) ++stats[rows];
      }
      return;
    }
    for (size_t place = 0; place < range.size; ++place) {
      Int* stats = stats_of(place);
      if (layout.n_classes) {
        const auto own = static_cast<Int>(layout.weighted ? amounts[place] : 1);
        for (size_t output = 0; output < layout.n_outputs; ++output) {
          stats[output * layout.n_classes + *labels++] += own;
        }
      } else {
        for (size_t stat = 0; stat < n_amounts; ++stat) stats[stat] += static_cast<Int>(*amounts++);
      }
      if (layout.counted) ++stats[rows];
    }
  }

  // What each entry of the range adds to the statistic at this place, or to one of these two.
  static constexpr size_t WEIGHT = SIZE_MAX, ROWS = SIZE_MAX - 1;
  template <class Int>
  void read_amounts(Range range, size_t place, Int* __restrict to) const {
    const size_t n_outputs = layout_.n_outputs, n_classes = layout_.n_classes, count = range.size;
    if (place == ROWS || (n_classes && !layout_.weighted)) {
      std::fill_n(to, count, 1);
    } else if (n_classes) {
      for (size_t at = 0; at < count; ++at) to[at] = static_cast<Int>(amount[range.start + at]);
    } else {
      const int64_t* from = &amount[range.start * n_amounts_ + std::min(place, n_outputs)];
      for (size_t at = 0; at < count; ++at) to[at] = static_cast<Int>(from[at * n_amounts_]);
    }
    if (n_classes == 0 || place >= ROWS) return;
    const size_t output = n_outputs == 1 ? 0 : place / n_classes;
    const auto wanted = static_cast<uint16_t>(place - output * n_classes);
    const uint16_t* labels = &label[range.start * n_outputs + output];
    for (size_t at = 0; at < count; ++at) to[at] = labels[at * n_outputs] == wanted ? to[at] : 0;
  }

  // Write the labels and amounts of the range's entries in this scale, and add them up.
  NodeStats add_up(Worker& worker, const Problem& problem, Range range, const Scale& scale);

  // Copy entries to `to`, with their weights times `share`. There is more room as needed.
  void copy(Range from, double share, size_t to);

 private:
  void allocate_for_rows();
  double write_weights(Range range, double unit);
  void add_classes(Range range, NodeStats& stats);
  template <class Formulas>
  void add_targets(Range range, const Scale& scale, double lift, NodeStats& stats);

  const Table& table_;
  Layout layout_;
  size_t n_amounts_;
};

}  // namespace jaxtree
