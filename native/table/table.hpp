// The table that growths share. None of them changes it.
#pragma once

#include "criteria/statistics.hpp"
#include "table/bins.hpp"

namespace jaxtree {

// The caller's arrays, which must outlive the table.
struct Dataset {
  Matrix matrix;
  // Rows x outputs: class indices, or else targets.
  std::span<const int32_t> classes;
  std::span<const double> targets;
  // Shifted as the problem says; empty if all are 1.
  std::span<const double> weight;
  // By column. Missing has the last code, and a numeric column has none.
  std::vector<uint32_t> n_codes;
};

// A sparse table's cells once more, as compressed columns.
struct StoredByColumn {
  std::vector<size_t> start;
  Buffer<uint32_t> row;
  Buffer<double> value;
};

struct Table : Dataset {
  // With no `most_bins`, every node is sorted. Throws for a class or a code that is out of range.
  Table(Worker& worker, Dataset data, const Layout& layout, size_t most_bins, bool draws_columns);

  std::vector<uint32_t> numeric;
  std::vector<uint32_t> categorical;
  // Rows x outputs.
  Buffer<uint16_t> labels;
  // By column and row; empty for a numeric column.
  std::vector<Buffer<uint32_t>> codes;
  Bins bins;
  // Empty unless the table is sparse and nodes draw their columns.
  StoredByColumn by_column;
};

}  // namespace jaxtree
