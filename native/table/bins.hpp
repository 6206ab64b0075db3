// Cutting numeric columns into bins, once. The bins decide the speed, never the tree.
//
// A value falls into a *slice* by the sign and the leading bits of its distance from the column's
// median, which spreads offsets like 1e9 + small as well as heavy tails. A sample then joins
// neighbouring slices into bins of about equal counts. Both steps keep the order of the values.
//
// For example, 1, 2, 2, 2, 9 lie at -1, 0, 0, 0, 7 from their median: three slices, and as these
// are few, three bins. Each is *single*: it holds one value, so its upper edge is its only cut.
#pragma once

#include <array>
#include <vector>

#include "support/matrix.hpp"
#include "support/threads.hpp"

namespace jaxtree {

// As many as a byte can name.
constexpr size_t MAX_BINS = 256;
constexpr size_t MISSING_BIN = 0;
// A slice keeps 7 bits of a fraction, and 32 octaves of them lie on either side of the median.
constexpr int32_t SIDE_SLICES = 32 << 7;
constexpr size_t N_SLICES = 2 * SIDE_SLICES + 2;

struct ColumnBins {
  double median = 0;
  // The leading bits of the least distance that gets a slice of its own.
  int32_t nearest = 0;
  size_t n_bins = 0;
  bool has_singles = false;
  std::array<uint8_t, N_SLICES> bin_of_slice;
  // The value of each single bin; NaN for the others.
  std::array<double, MAX_BINS> single;

  size_t bin_of(double value) const;
  bool is_single(size_t bin) const { return !is_missing(single[bin]); }
};

// One column's bins, by row.
struct BinsOfRows {
  const uint8_t* first;
  size_t stride;

  size_t operator[](size_t row) const { return first[row * stride]; }
};

class Bins {
 public:
  Bins() = default;
  Bins(Worker& worker, const Matrix& matrix, std::span<const uint32_t> numeric, size_t most_bins);

  bool empty() const { return n_bins_ == 0; }
  // The most that any column has.
  size_t n_bins() const { return n_bins_; }
  const ColumnBins& column(size_t column) const { return columns_[column]; }
  // Indexed by column.
  const uint8_t* of_row(size_t row) const { return by_row_.data() + row * row_stride_; }
  // From the copy that is quicker to read for a node of this size.
  BinsOfRows of_column(size_t column, size_t node_size) const;

 private:
  void bin_rows(const Matrix& matrix, std::span<const uint32_t> numeric, size_t first, size_t stop,
                std::vector<uint32_t>& mixed_bins);

  size_t n_rows_ = 0;
  size_t n_bins_ = 0;
  size_t row_stride_ = 0;
  Buffer<ColumnBins> columns_;
  // Each cell's bin, twice: histograms read a row at a time, and the other steps a column.
  Buffer<uint8_t> by_row_;
  Buffer<uint8_t> by_column_;
};

}  // namespace jaxtree
