#include "steps/sides.hpp"

#include "steps/stored_cells.hpp"

namespace jaxtree {
namespace {

// Rows that are read column by column: they stay in the cache meanwhile.
constexpr size_t TILE = 256;
constexpr double CELL_COST = 3;

// Call `visit(column's place, entries, their values)` for all cells, but a sparse table's zeros.
// No two threads have the same column.
template <class Visit>
void for_values(Worker& worker, Growth& growth, Range node, Columns columns, const Visit& visit) {
  const Matrix& matrix = growth.table.matrix;
  if (reads_by_column(growth.table, node, columns.size())) {
    for_cells_by_column(growth, growth.scratch[worker], node, columns,
                        [&](size_t at, uint32_t place, double value) {
                          visit(at, Range{node.start + place, 1}, &value);
                        });
    return;
  }
  if (matrix.is_sparse()) {
    std::vector<size_t>& place_after = growth.scratch[worker].by_column;
    place_after.resize(matrix.n_columns);
    for (size_t at = 0; at < columns.size(); ++at) place_after[columns[at]] = at + 1;
    for (size_t entry = node.start; entry < node.stop(); ++entry) {
      if (entry % TILE == 0) worker.check();
      matrix.for_stored(growth.entries.row[entry], [&](size_t column, double value) {
        if (place_after[column] > 0) visit(place_after[column] - 1, Range{entry, 1}, &value);
      });
    }
    for (const uint32_t column : columns) place_after[column] = 0;
    return;
  }
  const double cost = CELL_COST * static_cast<double>(node.size * columns.size());
  worker.for_ranges(columns.size(), cost, [&](Worker&, size_t first, size_t stop) {
    std::array<double, TILE> values;
    for (size_t start = node.start; start < node.stop(); start += TILE) {
      const Range tile{start, std::min(TILE, node.stop() - start)};
      for (size_t at = first; at < stop; ++at) {
        matrix.read_column(columns[at], growth.entries.rows(tile), values.data());
        visit(at, tile, values.data());
      }
    }
  });
}

}  // namespace

std::vector<ValueRange> value_ranges(Worker& worker, Growth& growth, Range node, Columns columns,
                                     std::span<const double> pivots) {
  std::vector<ValueRange> ranges(columns.size(), {INFINITE, -INFINITE});
  std::vector<size_t> n_seen(columns.size());
  const auto widen = [&](size_t at, Range entries, const double* values) {
    auto [least, greatest] = ranges[at];
    for (const double value : std::span(values, entries.size)) {
      if (value <= pivots[at]) continue;
      least = smaller(least, value);
      greatest = larger(greatest, value);
    }
    ranges[at] = {least, greatest};
    n_seen[at] += entries.size;
  };
  for_values(worker, growth, node, columns, widen);
  for (size_t at = 0; at < columns.size(); ++at) {
    const double zero = 0;
    if (n_seen[at] < node.size) widen(at, {0, 1}, &zero);
    if (ranges[at].least > ranges[at].greatest) ranges[at] = {};
  }
  return ranges;
}

std::vector<LeftTotals> left_totals(Worker& worker, Growth& growth, const Node& node,
                                    Columns columns, std::span<const double> pivots) {
  const size_t width = growth.problem.layout.width();
  // For each column: left of the pivot, right of it, and missing.
  std::vector<int64_t> sums(3 * width * columns.size());
  for_values(worker, growth, node, columns, [&](size_t at, Range entries, const double* values) {
    int64_t* sides = &sums[3 * width * at];
    growth.entries.add_each(entries, [=, pivot = pivots[at]](size_t place) {
      return sides +
             width * (size_t{values[place] > pivot} + 2 * size_t{is_missing(values[place])});
    });
  });
  std::vector<LeftTotals> totals;
  for (size_t at = 0; at < columns.size(); ++at) {
    const int64_t *left = &sums[3 * width * at], *right = left + width, *missing = right + width;
    totals.push_back({Stats(left, right), Stats(missing, missing + width)});
    // A sparse table's zeros are in none of the three.
    for (size_t stat = 0; stat < width && pivots[at] >= 0; ++stat) {
      totals.back().left[stat] = node.total[stat] - right[stat] - missing[stat];
    }
  }
  return totals;
}

}  // namespace jaxtree
