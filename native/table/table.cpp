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

}  // namespace

Table::Table(Worker& worker, Dataset data, const Layout& layout, size_t most_bins)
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
}

}  // namespace jaxtree
