#include "table/table.hpp"

#include <stdexcept>

namespace jaxtree {
namespace {

void read_labels(Table& table, size_t n_classes, size_t first, size_t stop) {
  uint32_t highest = 0;
  for (size_t at = first; at < stop; ++at) {
    const auto label = static_cast<uint32_t>(table.classes[at]);
    table.labels[at] = static_cast<uint16_t>(label);
    highest = std::max(highest, label);
  }
  if (highest >= n_classes) throw std::invalid_argument("A class is out of range.");
}

void read_codes(Table& table, size_t first, size_t stop) {
  for (const uint32_t column : table.categorical) {
    const double missing = table.n_codes[column] - 1;
    for (size_t row = first; row < stop; ++row) {
      const double value = table.matrix.at(row, column);
      if (value < 0 || value >= missing) throw std::invalid_argument("A category is out of range.");
      table.codes[column][row] = static_cast<uint32_t>(is_missing(value) ? missing : value);
    }
  }
}

StoredByColumn transposed(const Worker& worker, const Matrix& matrix) {
  constexpr size_t ROWS_PER_CHECK = 1 << 12;
  const auto for_cells = [&](const auto& visit) {
    for (size_t row = 0; row < matrix.n_rows; ++row) {
      if (row % ROWS_PER_CHECK == 0) worker.check();
      matrix.for_stored(row, [&](size_t column, double value) { visit(row, column, value); });
    }
  };
  std::vector<size_t> start(matrix.n_columns + 1);
  for_cells([&](size_t, size_t column, double) { ++start[column + 1]; });
  std::partial_sum(start.begin(), start.end(), start.begin());
  StoredByColumn stored{start, Buffer<uint32_t>(start.back()), Buffer<double>(start.back())};
  for_cells([&](size_t row, size_t column, double value) {
    stored.row[start[column]] = static_cast<uint32_t>(row);
    stored.value[start[column]++] = value;
  });
  return stored;
}

}  // namespace

Table::Table(Worker& worker, Dataset data, const Layout& layout, size_t most_bins,
             bool draws_columns)
    : Dataset(std::move(data)), labels(classes.size()) {
  for (uint32_t column = 0; column < matrix.n_columns; ++column) {
    (n_codes[column] ? categorical : numeric).push_back(column);
  }
  worker.for_ranges(classes.size(), static_cast<double>(classes.size()) / 2,
                    [&](Worker&, size_t first, size_t stop) {
                      read_labels(*this, layout.n_classes, first, stop);
                    });
  codes.resize(categorical.empty() ? 0 : matrix.n_columns);
  for (const uint32_t column : categorical) codes[column] = Buffer<uint32_t>(matrix.n_rows);
  worker.for_ranges(matrix.n_rows, 3 * static_cast<double>(matrix.n_rows * categorical.size()),
                    [&](Worker&, size_t first, size_t stop) { read_codes(*this, first, stop); });
  if (most_bins > 0 && !matrix.is_sparse()) bins = Bins(worker, matrix, numeric, most_bins);
  if (draws_columns && matrix.is_sparse()) by_column = transposed(worker, matrix);
}

}  // namespace jaxtree
