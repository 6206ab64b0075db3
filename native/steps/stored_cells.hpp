// The cells that a sparse table stores in some columns of a node.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// Whether so many columns hold fewer cells in all, than the node's rows in all their columns.
inline bool reads_by_column(const Table& table, Range node, size_t n_columns) {
  return !table.by_column.start.empty() &&
         n_columns * table.matrix.n_rows < node.size * table.matrix.n_columns;
}

// Call `visit(column's place, entry's place, value)` for the node's cells, column by column.
template <class Visit>
void for_cells_by_column(const Growth& growth, Scratch& scratch, Range node, Columns columns,
                         const Visit& visit) {
  const StoredByColumn& stored = growth.table.by_column;
  const auto rows = growth.entries.rows(node);
  // Never cleared: a place counts only if the node has that row there.
  scratch.by_row.resize(growth.table.matrix.n_rows);
  uint32_t* place_of_row = scratch.by_row.data();
  for (uint32_t place = 0; place < node.size; ++place) place_of_row[rows[place]] = place;
  for (size_t at = 0; at < columns.size(); ++at) {
    for (size_t cell = stored.start[columns[at]]; cell < stored.start[columns[at] + 1]; ++cell) {
      const uint32_t row = stored.row[cell], place = place_of_row[row];
      if (place < node.size && rows[place] == row) visit(at, place, stored.value[cell]);
    }
  }
}

}  // namespace jaxtree
