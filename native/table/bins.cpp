#include "table/bins.hpp"

#include <bit>
#include <cmath>
#include <mutex>

#include "support/processor.hpp"

namespace jaxtree {
namespace {

constexpr int32_t MISSING_SLICE = 0;
constexpr int32_t MEDIAN_SLICE = SIDE_SLICES + 1;
// The slices reach this many times as far from the median as all but a few of a small sample.
constexpr size_t SMALL_SAMPLE = 128;
constexpr size_t OUTLIERS = 2;
constexpr double HEADROOM = 64;
// Rows that place the edges, for each bin.
constexpr size_t SAMPLE_PER_BIN = 32;
// Rows that are binned column by column: they stay in the cache meanwhile.
constexpr size_t TILE_ROWS = 128;
// A node with less than one row in so many shares no cache line of a column among its rows, and
// has its rows' own lines at hand.
constexpr size_t SCATTERED = 128;
// That holds sooner for a node whose rows all stay in the second cache.
constexpr size_t CACHED_ROWS = 4096;
constexpr size_t SCATTERED_IF_CACHED = 16;
constexpr double CELL_COST = 2;

int32_t leading_bits(double distance) {
  return static_cast<int32_t>(std::bit_cast<uint64_t>(std::abs(distance)) >> 45);
}

int32_t slice_of(double value, double median, int32_t nearest) {
  const double distance = value - median;
  const double steps = std::min(std::max(leading_bits(distance) - nearest, 1), SIDE_SLICES);
  const double slice = MEDIAN_SLICE + (distance > 0 ? steps : 0) - (distance < 0 ? steps : 0);
  return static_cast<int32_t>(is_missing(value) ? MISSING_SLICE : slice);
}

// One row from each of so many even stretches, at places that follow no period in the rows.
std::vector<uint32_t> spread_rows(size_t count, size_t n_rows) {
  constexpr uint64_t GOLDEN = 0x9E3779B97F4A7C15;
  std::vector<uint32_t> rows(std::min(count, n_rows));
  for (size_t at = 0; at < rows.size(); ++at) {
    const size_t first = at * n_rows / rows.size(), stop = (at + 1) * n_rows / rows.size();
    rows[at] = static_cast<uint32_t>(first + (at * GOLDEN >> 32) % (stop - first));
  }
  return rows;
}

void place_slices(std::vector<double> sample, ColumnBins& bins) {
  std::erase_if(sample, [](double value) { return !std::isfinite(value); });
  sample.resize(std::max<size_t>(sample.size(), 1));
  std::sort(sample.begin(), sample.end());
  bins.median = sample[sample.size() / 2];
  const auto reach = [&](size_t skipped) {
    return std::max(bins.median - sample[skipped], sample.end()[-1 - int(skipped)] - bins.median);
  };
  double farthest = reach(std::min(OUTLIERS, sample.size() / 2));
  if (farthest <= 0) farthest = reach(0);
  if (farthest <= 0) farthest = std::max(std::abs(bins.median), 1.0);
  bins.nearest = leading_bits(farthest * HEADROOM) - SIDE_SLICES;
}

// Where the sample repeats values, a bin is taken for single until a row shows otherwise.
void join_slices(std::span<const double> sample, size_t most_bins, ColumnBins& bins) {
  std::vector<uint32_t> count(N_SLICES);
  Buffer<double> example(N_SLICES);
  size_t occupied = 0, repeats = 0;
  for (const double value : sample) {
    const int32_t slice = slice_of(value, bins.median, bins.nearest);
    occupied += count[slice] == 0 && slice != MISSING_SLICE;
    repeats += count[slice] > 0 && example[slice] == value;
    ++count[slice];
    example[slice] = value;
  }

  // A slice counts for at most two bins' worth of the sample, which gives it a bin of its own.
  // Where slices are few, each counts once.
  const size_t cap = occupied < most_bins ? 1 : 2 * sample.size() / most_bins + 1;
  size_t total = 0;
  for (size_t slice = 1; slice < N_SLICES; ++slice) total += std::min<size_t>(count[slice], cap);
  bins.single.fill(NO_VALUE);
  bins.bin_of_slice[MISSING_SLICE] = MISSING_BIN;
  bins.has_singles = 8 * repeats > sample.size();
  const double per_half_count = double(most_bins - 1) / double(2 * std::max<size_t>(total, 1));
  int64_t bin = MISSING_BIN, counted = 0, last_step = -1;
  for (size_t slice = 1; slice < N_SLICES; ++slice) {
    const auto share = static_cast<int64_t>(std::min<size_t>(count[slice], cap));
    const auto step = std::min(static_cast<int64_t>(double(2 * counted + share) * per_half_count),
                               static_cast<int64_t>(most_bins) - 2);
    bin += step > std::exchange(last_step, step);
    counted += share;
    bins.bin_of_slice[slice] = static_cast<uint8_t>(bin);
    if (bins.has_singles && share > 0) bins.single[bin] = example[slice];
  }
  bins.n_bins = bin + 1;
}

}  // namespace

size_t ColumnBins::bin_of(double value) const {
  return bin_of_slice[slice_of(value, median, nearest)];
}

Bins::Bins(Worker& worker, const Matrix& matrix, std::span<const uint32_t> numeric,
           size_t most_bins)
    : n_rows_(matrix.n_rows),
      row_stride_(matrix.n_columns),
      columns_(matrix.n_columns),
      by_row_(matrix.n_rows * row_stride_),
      by_column_(matrix.n_rows * matrix.n_columns) {
  const auto few = spread_rows(SMALL_SAMPLE, n_rows_);
  const auto sampled = spread_rows(SAMPLE_PER_BIN * most_bins, n_rows_);
  const auto sampling_cost = static_cast<double>(numeric.size() * (8 * sampled.size() + N_SLICES));
  worker.for_ranges(numeric.size(), sampling_cost, [&](Worker&, size_t first, size_t stop) {
    std::vector<double> small(few.size()), sample(sampled.size());
    for (const uint32_t column : numeric.subspan(first, stop - first)) {
      matrix.read_column(column, few, small.data());
      place_slices(small, columns_[column]);
      matrix.read_column(column, sampled, sample.data());
      join_slices(sample, most_bins, columns_[column]);
    }
  });

  std::mutex mutex;
  std::vector<uint32_t> mixed_bins;
  const size_t n_tiles = (n_rows_ + TILE_ROWS - 1) / TILE_ROWS;
  const double cost = CELL_COST * static_cast<double>(n_rows_ * numeric.size());
  worker.for_ranges(n_tiles, cost, [&](Worker&, size_t first, size_t stop) {
    std::vector<uint32_t> own;
    bin_rows(matrix, numeric, first * TILE_ROWS, std::min(stop * TILE_ROWS, n_rows_), own);
    const std::scoped_lock lock(mutex);
    mixed_bins.insert(mixed_bins.end(), own.begin(), own.end());
  });
  for (const uint32_t bin : mixed_bins) columns_[bin / MAX_BINS].single[bin % MAX_BINS] = NO_VALUE;
  for (const uint32_t column : numeric) n_bins_ = std::max(n_bins_, columns_[column].n_bins);
}

// Also lists the bins that were taken for single and are not, as column * MAX_BINS + bin.
void Bins::bin_rows(const Matrix& matrix, std::span<const uint32_t> numeric, size_t first,
                    size_t stop, std::vector<uint32_t>& mixed_bins) {
  std::array<double, TILE_ROWS> values{};
  std::array<int32_t, TILE_ROWS> slices{};
  std::vector<uint8_t> is_listed(matrix.n_columns * MAX_BINS);
  for (size_t tile = first; tile < stop; tile += TILE_ROWS) {
    const size_t size = std::min(TILE_ROWS, stop - tile);
    for (const uint32_t column : numeric) {
      const ColumnBins& bins = columns_[column];
      matrix.with_cells([&](const auto* cells) {
        cells += tile * matrix.row_stride + column * matrix.column_stride;
        for (size_t at = 0; at < size; ++at) values[at] = cells[at * matrix.row_stride];
      });
      vectorised([&, median = bins.median, nearest = bins.nearest] {
        for (size_t at = 0; at < TILE_ROWS; ++at)
          slices[at] = slice_of(values[at], median, nearest);
      });
      uint8_t* in_column = &by_column_[column * n_rows_ + tile];
      uint8_t* in_rows = &by_row_[tile * row_stride_ + column];
      const size_t stride = row_stride_;
      for (size_t at = 0; at < size; ++at) {
        in_column[at] = in_rows[at * stride] = bins.bin_of_slice[slices[at]];
      }
      if (!bins.has_singles) continue;
      uint8_t* is_known = &is_listed[column * MAX_BINS];
      is_known[MISSING_BIN] = 1;
      for (size_t at = 0; at < size; ++at) {
        const uint8_t bin = in_column[at];
        if ((values[at] != bins.single[bin]) > is_known[bin]) {
          is_known[bin] = 1;
          mixed_bins.push_back(static_cast<uint32_t>(column * MAX_BINS + bin));
        }
      }
    }
  }
}

BinsOfRows Bins::of_column(size_t column, size_t node_size) const {
  const size_t one_in = node_size <= CACHED_ROWS ? SCATTERED_IF_CACHED : SCATTERED;
  if (node_size * one_in < n_rows_) return {by_row_.data() + column, row_stride_};
  return {by_column_.data() + column * n_rows_, 1};
}

}  // namespace jaxtree
