#include "table/entries.hpp"

#include <mutex>
#include <stdexcept>

#include "support/processor.hpp"

namespace jaxtree {
namespace {

// Targets are read this many at a time, in a loop of their own whose waits for memory overlap.
constexpr size_t TILE = 256;

NodeStats no_rows(const Layout& layout) {
  NodeStats stats;
  stats.total = Stats(layout.width());
  if (layout.n_classes == 0) {
    stats.lowest = ByOutput(layout.n_outputs, INFINITE);
    stats.highest = ByOutput(layout.n_outputs, -INFINITE);
  } else if (layout.weighted) {
    stats.counts = Stats(layout.n_sums());
  }
  return stats;
}

void merge(const NodeStats& piece, NodeStats& whole) {
  for (size_t at = 0; at < whole.total.size(); ++at) whole.total[at] += piece.total[at];
  for (size_t at = 0; at < whole.counts.size(); ++at) whole.counts[at] += piece.counts[at];
  for (size_t at = 0; at < whole.lowest.size(); ++at) {
    whole.lowest[at] = smaller(whole.lowest[at], piece.lowest[at]);
    whole.highest[at] = larger(whole.highest[at], piece.highest[at]);
  }
  whole.heaviest = larger(whole.heaviest, piece.heaviest);
}

}  // namespace

Entries::Entries(Worker& worker, const Table& table, const Layout& layout,
                 std::span<const Root> roots, bool has_factors)
    : table_(table),
      layout_(layout),
      n_amounts_(layout.n_classes ? size_t{layout.weighted} : layout.n_outputs + 2) {
  const size_t n_rows = table.matrix.n_rows;
  size_t count = 0;
  for (const Root& root : roots) {
    count += root.rows.empty() ? n_rows : root.rows.size();
    has_factors |= !root.factor.empty();
  }
  row = Buffer<uint32_t>(count);
  factor = Buffer<double>(has_factors ? count : 0);
  allocate_for_rows();

  size_t start = 0;
  for (const Root& root : roots) {
    const size_t size = root.rows.empty() ? n_rows : root.rows.size();
    worker.for_ranges(size, 2 * static_cast<double>(size), [&](Worker&, size_t first, size_t stop) {
      for (size_t at = first; at < stop; ++at) {
        const size_t own = root.rows.empty() ? at : root.rows[at];
        if (own >= n_rows) throw std::invalid_argument("A root's row is out of range.");
        row[start + at] = static_cast<uint32_t>(own);
        if (has_factors) factor[start + at] = root.factor.empty() ? 1 : root.factor[at];
      }
    });
    start += size;
  }
}

void Entries::allocate_for_rows() {
  label = Buffer<uint16_t>(layout_.n_classes ? size() * layout_.n_outputs : 0);
  amount = Buffer<int64_t>(size() * n_amounts_);
  part = Buffer<uint32_t>(size());
  spare_row = Buffer<uint32_t>(size());
  spare_factor = Buffer<double>(factor.size());
}

void Entries::copy(Range from, double share, size_t to) {
  if (to + from.size > size()) {
    const auto widened = [wider = 2 * (to + from.size)]<class T>(const Buffer<T>& old) {
      Buffer<T> copy(wider);
      std::copy_n(old.data(), old.size(), copy.data());
      return copy;
    };
    row = widened(row);
    factor = widened(factor);
    const Buffer<uint16_t> labels = std::move(label);
    const Buffer<int64_t> amounts = std::move(amount);
    allocate_for_rows();
    std::copy_n(labels.data(), labels.size(), label.data());
    std::copy_n(amounts.data(), amounts.size(), amount.data());
  }
  for (size_t at = 0; at < from.size; ++at) {
    row[to + at] = row[from.start + at];
    factor[to + at] = factor[from.start + at] * share;
  }
}

NodeStats Entries::add_up(Worker& worker, const Problem& problem, Range range, const Scale& scale) {
  const auto add_piece = [&](Range piece, NodeStats& stats) {
    if (n_amounts_ > 0) stats.heaviest = write_weights(piece, scale.unit);
    problem.with_criterion([&]<class Formulas>(Formulas) {
      if constexpr (ForClasses<Formulas>) {
        add_classes(piece, stats);
      } else {
        add_targets<Formulas>(piece, scale, std::ldexp(1.0, problem.y_shift), stats);
      }
    });
    if (layout_.counted) stats.total.back() = static_cast<int64_t>(piece.size);
  };

  NodeStats whole = no_rows(layout_);
  std::mutex mutex;
  const size_t cost = range.size * layout_.n_outputs * (layout_.n_classes ? 1 : 6);
  worker.for_ranges(range.size, static_cast<double>(cost), [&](Worker&, size_t first, size_t stop) {
    if (stop - first == range.size) {
      add_piece(range, whole);
      return;
    }
    NodeStats piece = no_rows(layout_);
    add_piece({range.start + first, stop - first}, piece);
    const std::scoped_lock lock(mutex);
    merge(piece, whole);
  });
  return whole;
}

// Returns the heaviest. No row of positive weight rounds to nothing.
double Entries::write_weights(Range range, double unit) {
  const size_t stride = n_amounts_;
  int64_t* weights = amount.data() + (layout_.n_classes ? 0 : layout_.n_outputs);
  if (!layout_.weighted) {
    for (size_t entry = range.start; entry < range.stop(); ++entry) weights[entry * stride] = 1;
    return 1;
  }
  // A bootstrap's counts. Only fractional weights have a use for the heaviest.
  if (!layout_.fractional && table_.weight.empty() && !factor.empty()) {
    vectorised([=, counts = factor.data()] {
      for (size_t entry = range.start; entry < range.stop(); ++entry) {
        weights[entry * stride] = static_cast<int32_t>(counts[entry]);
      }
    });
    return 1;
  }
  return vectorised([=, this] {
    double heaviest = 0;
    for (size_t entry = range.start; entry < range.stop(); ++entry) {
      double own = table_.weight.empty() ? 1 : table_.weight[row[entry]];
      if (!factor.empty()) own *= factor[entry];
      heaviest = larger(heaviest, own);
      if (layout_.fractional) own = larger(std::rint(own * unit), 1);
      weights[entry * stride] = static_cast<int64_t>(own);
    }
    return heaviest;
  });
}

void Entries::add_classes(Range range, NodeStats& stats) {
  const size_t n_outputs = layout_.n_outputs, n_classes = layout_.n_classes;
  const uint16_t* of_row = table_.labels.data();
  const uint32_t* rows = row.data();
  uint16_t* labels = label.data();
  if (layout_.has_two_classes()) {
    // With its sums in registers.
    const auto size = static_cast<int64_t>(range.size);
    int64_t n_ones = 0, ones = 0, weight = 0;
    for (size_t entry = range.start; entry < range.stop(); ++entry) {
      n_ones += labels[entry] = of_row[rows[entry]];
    }
    Stats& counts = layout_.weighted ? stats.counts : stats.total;
    counts[0] = size - n_ones;
    counts[1] = n_ones;
    if (!layout_.weighted) return;
    for (size_t entry = range.start; entry < range.stop(); ++entry) {
      weight += amount[entry];
      ones += amount[entry] * labels[entry];
    }
    stats.total[0] = weight - ones;
    stats.total[1] = ones;
    return;
  }
  for (size_t output = 0; output < n_outputs; ++output) {
    for (size_t entry = range.start; entry < range.stop(); ++entry) {
      labels[entry * n_outputs + output] = of_row[rows[entry] * n_outputs + output];
    }
    for (size_t entry = range.start; entry < range.stop(); ++entry) {
      const size_t sum = output * n_classes + labels[entry * n_outputs + output];
      stats.total[sum] += weight(entry);
      if (layout_.weighted) ++stats.counts[sum];
    }
  }
}

template <class Formulas>
void Entries::add_targets(Range range, const Scale& scale, double lift, NodeStats& stats) {
  const size_t n_outputs = layout_.n_outputs, stride = n_amounts_;
  // A tile's amounts stay in the cache while each output takes its turn.
  const size_t tile = std::clamp<size_t>(32 * TILE / stride, 8, TILE);
  const bool fractional = layout_.fractional;
  std::array<double, TILE> y, q, sum, spread;
  for (size_t first = range.start; first < range.stop(); first += tile) {
    const size_t size = std::min(tile, range.stop() - first);
    int64_t* amounts = &amount[first * stride];
    int64_t all_weight = 0, all_spread = 0;
    for (size_t at = 0; at < size; ++at) {
      all_weight += amounts[at * stride + n_outputs];
      q[at] = static_cast<double>(amounts[at * stride + n_outputs]);
      amounts[at * stride + n_outputs + 1] = 0;
    }
    for (size_t output = 0; output < n_outputs; ++output) {
      const double* targets = &table_.targets[output];
      for (size_t at = 0; at < size; ++at) y[at] = targets[row[first + at] * n_outputs] * lift;
      vectorised([&, centre = scale.centre[output], factor = scale.factor, span = scale.span] {
        for (size_t at = 0; at < size; ++at) {
          const double z = (y[at] - centre) * factor;
          sum[at] = Formulas::round_target(z * (fractional ? q[at] : 1));
          const double t = sum[at] * (fractional ? 1 : q[at]);
          // Rounding up keeps the bound a bound.
          spread[at] = std::ceil(Formulas::row_spread(t, q[at], span, double(n_outputs)));
        }
      });
      double lowest = stats.lowest[output], highest = stats.highest[output];
      int64_t all_sums = 0;
      for (size_t at = 0; at < size; ++at) {
        int64_t* own = amounts + at * stride;
        all_sums += own[output] = static_cast<int64_t>(sum[at]) * (fractional ? 1 : own[n_outputs]);
        own[n_outputs + 1] += static_cast<int64_t>(spread[at]);
        all_spread += static_cast<int64_t>(spread[at]);
        lowest = smaller(lowest, y[at]);
        highest = larger(highest, y[at]);
      }
      stats.total[output] += all_sums;
      stats.lowest[output] = lowest;
      stats.highest[output] = highest;
    }
    stats.total[n_outputs] += all_weight;
    stats.total[n_outputs + 1] += all_spread;
  }
}

}  // namespace jaxtree
