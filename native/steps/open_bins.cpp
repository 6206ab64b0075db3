#include "steps/open_bins.hpp"

#include <cstring>
#include <mutex>

namespace jaxtree {
namespace {

// Entries whose bins are read at a time.
constexpr size_t TILE = 1024;
constexpr double ROW_COST = 1.5;
constexpr double COLUMN_COST = 2000;

using ByBin = std::array<uint32_t, MAX_BINS>;

// The entries of a node that lie in some bins of a column.
struct Gathered {
  std::vector<uint32_t> places;
  std::vector<double> values;
};

// A bit for each of 64 bytes that are 0 or 1.
uint64_t as_bits(const uint8_t* flags) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  for (size_t first = 0; first < 64; first += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, flags + first, 8);
    // The product has the lowest bit of each byte in its top byte.
    bits |= (eight * 0x0102040810204080 >> 56) << first;
  }
  return bits;
}

void gather(const Growth& growth, const Node& node, uint32_t column, const ByBin& is_wanted,
            Range places, Gathered& found, ByBin& n_found) {
  const BinsOfRows bins = growth.table.bins.of_column(column, node.size);
  const uint32_t* rows = &growth.entries.row[node.start];
  std::array<uint8_t, TILE> is_hit;
  for (size_t first = places.start; first < places.stop(); first += TILE) {
    // A loop with no branch, so that many rows are on their way from memory at once.
    const size_t size = std::min(TILE, places.stop() - first), n_words = (size + 63) / 64;
#pragma GCC unroll 4
    for (size_t at = 0; at < size; ++at) is_hit[at] = uint8_t(is_wanted[bins[rows[first + at]]]);
    std::fill(is_hit.begin() + size, is_hit.begin() + 64 * n_words, 0);
    for (size_t word = 0; word < n_words; ++word) {
      for (uint64_t hits = as_bits(&is_hit[64 * word]); hits != 0; hits &= hits - 1) {
        found.places.push_back(static_cast<uint32_t>(first + 64 * word + std::countr_zero(hits)));
      }
    }
  }
  std::vector<uint32_t> own_rows(found.places.size());
  for (size_t at = 0; at < own_rows.size(); ++at) {
    own_rows[at] = rows[found.places[at]];
    ++n_found[bins[own_rows[at]]];
  }
  found.values.resize(own_rows.size());
  growth.table.matrix.read_column(column, own_rows, found.values.data());
}

// Leave the wanted bins' entries in the worker's sorter, in order, and count them by bin.
ByBin sort_bins(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                const ByBin& is_wanted) {
  const size_t n_pieces = worker.tasks_for(ROW_COST * static_cast<double>(node.size));
  std::vector<Gathered> pieces(n_pieces);
  ByBin n_items{};
  std::mutex mutex;
  worker.for_each(n_pieces, [&](Worker&, size_t piece) {
    const size_t first = node.size * piece / n_pieces, stop = node.size * (piece + 1) / n_pieces;
    ByBin own{};
    gather(growth, node, column, is_wanted, {first, stop - first}, pieces[piece], own);
    const std::scoped_lock lock(mutex);
    for (size_t bin = 0; bin < MAX_BINS; ++bin) n_items[bin] += own[bin];
  });

  Sorter& sorter = growth.scratch[worker].sorter;
  sorter.reserve(std::accumulate(n_items.begin(), n_items.end(), size_t{0}));
  size_t count = 0;
  for (const Gathered& piece : pieces) {
    std::copy(piece.places.begin(), piece.places.end(), sorter.place.data() + count);
    std::copy(piece.values.begin(), piece.values.end(), sorter.value.data() + count);
    count += piece.places.size();
  }
  sorter.sort(worker, count);
  return n_items;
}

template <class Int>
void scan_column(Worker& worker, Growth& growth, const Node& node, uint32_t column,
                 const OpenColumn& open, Candidates& candidates) {
  const ColumnBins& bins = growth.table.bins.column(column);
  ByBin is_wanted{};
  bool wants_rows = false;
  for (const OpenBin own : open.bins) {
    is_wanted[own.bin] = own.bound >= candidates.floor() && !bins.is_single(own.bin);
    wants_rows |= is_wanted[own.bin] != 0;
  }
  const ByBin n_items = wants_rows ? sort_bins(worker, growth, node, column, is_wanted) : ByBin{};

  Scratch& scratch = growth.scratch[worker];
  const size_t count = std::accumulate(n_items.begin(), n_items.end(), size_t{0});
  Item* items = scratch.items.reserve(count);
  uint8_t* is_cut = scratch.is_cut.reserve(count);
  for (size_t at = 0; at < count; ++at) {
    items[at] = {0, scratch.sorter.place[at]};
    is_cut[at] = at + 1 == count || scratch.sorter.value[at] < scratch.sorter.value[at + 1];
  }

  const size_t width = growth.problem.layout.width();
  const Int* histogram =
      &std::get<Buffer<Int>>(node.histograms)[open.place * growth.table.bins.n_bins() * width];
  ColumnScan<Int>& scan = scratch.scan<Int>();
  scan.begin_node(worker, growth.problem, growth.entries, node);
  scan.block.begin_column(column);
  scan.block.assign(histogram, scan.block.missing);
  scan.begin_cuts(column, candidates);
  for (const auto [bin, bound] : open.bins) {
    if (bound < candidates.floor()) continue;
    ++scratch.profile.n_open_bins;
    if (bins.is_single(bin)) {
      scan.block.assign(histogram + bin * width, scan.block.running);
      scan.try_cut(bins.single[bin]);
      continue;
    }
    if (bin > 1) scan.block.assign(histogram + (bin - 1) * width, scan.block.running);
    scan.scan({items, n_items[bin]}, is_cut);
    items += n_items[bin];
    is_cut += n_items[bin];
  }
  scan.finish(growth.table.matrix, candidates);
}

}  // namespace

std::vector<Split> search_open_bins(Worker& worker, Growth& growth, const Node& node,
                                    Columns columns, const OpenColumns& open) {
  const Stopwatch stopwatch = growth.time(worker, Stage::OPEN_BINS);
  const size_t count = open.columns.size();
  const double column_cost = ROW_COST * static_cast<double>(node.size) + COLUMN_COST;
  Candidates all(growth.problem, node, false, open.floor);
  std::mutex mutex;
  const auto search = [&](Worker& own, size_t first, size_t stop) {
    std::unique_lock lock(mutex);
    Candidates found(growth.problem, node, false, all.floor());
    lock.unlock();
    for (const OpenColumn& column : std::span(open.columns).subspan(first, stop - first)) {
      if (column.bound < found.floor()) continue;
      growth.with_integers([&]<class Int>(Int) {
        scan_column<Int>(own, growth, node, columns[column.place], column, found);
      });
    }
    lock.lock();
    for (Split& split : found.splits) all.add(std::move(split));
  };
  worker.for_ranges(count, column_cost * static_cast<double>(count), search);
  return std::move(all.splits);
}

}  // namespace jaxtree
