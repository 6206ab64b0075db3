#include "steps/histograms.hpp"

#include "support/processor.hpp"

namespace jaxtree {
namespace {

// Columns are counted in blocks whose histograms fit the second cache.
constexpr size_t BLOCK_BYTES = 1 << 18;
// Rows are asked for this far ahead: about the time that memory takes.
constexpr size_t AHEAD = 16;
constexpr size_t CACHE_LINE = 64;
constexpr size_t TILE = 1024;
constexpr size_t ROWS_PER_CHECK = 1 << 14;

// Call `add(entry, bins of its row)` for each entry.
template <class Add>
void for_rows(const Growth& growth, Range range, Columns columns, const Add& add) {
  const Bins& bins = growth.table.bins;
  const uint32_t* rows = growth.entries.row.data();
  const size_t first = columns.front(), last = columns.back();
  for (size_t entry = range.start; entry < range.stop(); ++entry) {
    const uint8_t* later = bins.of_row(rows[std::min(entry + AHEAD, range.stop() - 1)]);
    for (size_t column = first; column < last; column += CACHE_LINE) prefetch(later + column);
    prefetch(later + last);
    add(entry, bins.of_row(rows[entry]));
  }
}

template <class Int>
void count_rows(const Growth& growth, Range range, Columns columns, Int* histograms) {
  const Entries& entries = growth.entries;
  const Layout layout = growth.problem.layout;
  const size_t width = layout.width(), stride = growth.table.bins.n_bins() * width;
  // A width that is known at compile time spares a multiplication for each cell.
  const auto add_to_stat = [=](const uint8_t* bins, Int* stat, Int amount, auto own_width) {
#pragma GCC unroll 4
    for (const uint32_t column : columns) {
      stat[bins[column] * own_width] += amount;
      stat += stride;
    }
  };

  if (layout.n_classes && width == 2 && layout.n_outputs == 1 && !layout.counted) {
    for_rows(growth, range, columns, [&](size_t entry, const uint8_t* bins) {
      add_to_stat(bins, histograms + entries.label[entry], static_cast<Int>(entries.weight(entry)),
                  std::integral_constant<size_t, 2>());
    });
  } else if (layout.n_classes) {
    for_rows(growth, range, columns, [&](size_t entry, const uint8_t* bins) {
      for (size_t output = 0; output < layout.n_outputs; ++output) {
        const size_t sum =
            output * layout.n_classes + entries.label[entry * layout.n_outputs + output];
        add_to_stat(bins, histograms + sum, static_cast<Int>(entries.weight(entry)), width);
      }
      if (layout.counted) add_to_stat(bins, histograms + width - 1, 1, width);
    });
  } else if (width == 3) {
    for_rows(growth, range, columns, [&](size_t entry, const uint8_t* bins) {
      const int64_t* amounts = &entries.amount[entry * 3];
      const Int sum = Int(amounts[0]), weight = Int(amounts[1]), spread = Int(amounts[2]);
      Int* histogram = histograms;
      for (const uint32_t column : columns) {
        Int* stats = histogram + size_t{bins[column]} * 3;
        stats[0] += sum;
        stats[1] += weight;
        stats[2] += spread;
        histogram += stride;
      }
    });
  } else {
    const size_t n_amounts = entries.n_amounts();
    for_rows(growth, range, columns, [&](size_t entry, const uint8_t* bins) {
      const int64_t* amounts = &entries.amount[entry * n_amounts];
      Int* histogram = histograms;
      for (const uint32_t column : columns) {
        Int* stats = histogram + bins[column] * width;
        for (size_t stat = 0; stat < n_amounts; ++stat) stats[stat] += Int(amounts[stat]);
        if (layout.counted) ++stats[n_amounts];
        histogram += stride;
      }
    });
  }
}

// For a few of many columns, whose own copies of the bins are far less to read than whole rows.
template <class Int>
void count_columns(const Growth& growth, Range range, size_t node_size, Columns columns,
                   Int* histograms) {
  const size_t width = growth.problem.layout.width(), stride = growth.table.bins.n_bins() * width;
  std::array<uint32_t, TILE> first_stat;
  for (size_t start = range.start; start < range.stop(); start += TILE) {
    const Range tile{start, std::min(TILE, range.stop() - start)};
    const uint32_t* rows = &growth.entries.row[start];
    Int* histogram = histograms;
    for (const uint32_t column : columns) {
      const BinsOfRows bins = growth.table.bins.of_column(column, node_size);
#pragma GCC unroll 4
      for (size_t at = 0; at < tile.size; ++at) first_stat[at] = uint32_t(bins[rows[at]] * width);
      growth.entries.add_each(tile, [&](size_t at) { return histogram + first_stat[at]; });
      histogram += stride;
    }
  }
}

// Turn one column's counts into running sums.
template <class Int>
void accumulate(Int* histogram, size_t n_bins, size_t width) {
  // Narrow sums stay in a register, and wide ones add as vectors.
  if (width >= 8) {
    for (size_t at = 2 * width; at < n_bins * width; ++at) histogram[at] += histogram[at - width];
    return;
  }
  for (size_t stat = 0; stat < width; ++stat) {
    Int so_far = 0;
    for (size_t bin = 1; bin < n_bins; ++bin) {
      histogram[bin * width + stat] = so_far += histogram[bin * width + stat];
    }
  }
}

template <class Int>
Buffer<Int> count(Worker& worker, Growth& growth, Range node, Columns columns, Int* parent) {
  const Layout& layout = growth.problem.layout;
  const size_t n_bins = growth.table.bins.n_bins(), stride = n_bins * layout.width();
  const size_t n_columns = columns.size(), size = n_columns * stride;
  const size_t n_blocks = std::min(size * sizeof(Int) / BLOCK_BYTES + 1, n_columns);
  // A large node's rows are counted in pieces, each into histograms of its own.
  const size_t cost =
      node.size * n_columns * (layout.n_classes ? layout.n_outputs : layout.width());
  const size_t most_pieces = std::min(node.size / (8 * stride) + 1, 8 * worker.n_threads());
  const size_t n_tasks = worker.tasks_for(static_cast<double>(cost));
  const size_t n_pieces = std::min((n_tasks + n_blocks - 1) / n_blocks, most_pieces);
  // Whichever reads fewer lines of the cache: some whole columns, or the node's whole rows.
  const Matrix& matrix = growth.table.matrix;
  const bool by_column = 2 * n_columns <= matrix.n_columns &&
                         n_columns * matrix.n_rows < node.size * (matrix.n_columns + CACHE_LINE);
  std::vector<Buffer<Int>> pieces(n_pieces);
  for (Buffer<Int>& piece : pieces) piece = Buffer<Int>(size);

  const auto finish = [&](Worker&, size_t first, size_t stop) {
    for (size_t at = first * stride; at < stop * stride; at += stride) {
      Int* sums = &pieces[0][at];
      for (size_t piece = 1; piece < n_pieces; ++piece) {
        std::transform(sums, sums + stride, &pieces[piece][at], sums, std::plus());
      }
      accumulate(sums, n_bins, layout.width());
      if (parent)
        std::transform(parent + at, parent + at + stride, sums, parent + at, std::minus());
    }
  };
  worker.for_each(n_pieces * n_blocks, [&](Worker& own, size_t task) {
    const size_t piece = task / n_blocks, block = task % n_blocks;
    const size_t first = n_columns * block / n_blocks, stop = n_columns * (block + 1) / n_blocks;
    Int* histograms = &pieces[piece][first * stride];
    std::fill_n(histograms, (stop - first) * stride, 0);
    const size_t end = node.start + node.size * (piece + 1) / n_pieces;
    for (size_t start = node.start + node.size * piece / n_pieces; start < end;
         start += ROWS_PER_CHECK) {
      own.check();
      const Range rows{start, std::min(ROWS_PER_CHECK, end - start)};
      const Columns some = columns.subspan(first, stop - first);
      by_column ? count_columns(growth, rows, node.size, some, histograms)
                : count_rows(growth, rows, some, histograms);
    }
    if (n_pieces == 1) finish(own, first, stop);
  });
  if (n_pieces > 1) worker.for_ranges(n_columns, static_cast<double>(size * n_pieces) / 2, finish);
  return std::move(pieces[0]);
}

}  // namespace

Histograms count_histograms(Worker& worker, Growth& growth, Range node, Columns columns,
                            Histograms* parent) {
  const Stopwatch stopwatch = growth.time(worker, Stage::HISTOGRAMS);
  return growth.with_integers([&]<class Int>(Int) {
    Int* of_parent = parent ? std::get<Buffer<Int>>(*parent).data() : nullptr;
    return Histograms(count(worker, growth, node, columns, of_parent));
  });
}

}  // namespace jaxtree
