// A node that is to be searched, what it inherits from its parent, and the splits that it finds.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "table/entries.hpp"

namespace jaxtree {

// Columns x bins x statistics. The bin of missing values holds its own rows, and every other bin
// those of all known values up to its upper edge. Such sums subtract as well as plain ones.
using Histograms = std::variant<std::monostate, Buffer<int32_t>, Buffer<int64_t>>;

// An entry in a column's sorted order.
struct Item {
  // Twice the value's rank, plus 1 while the next lower value may be too near for a cut.
  uint32_t key;
  uint32_t place;
};
constexpr uint32_t MISSING_KEY = UINT32_MAX;

// A node's items by value, missing ones last. Where zeros are many they are left out, and count
// as one item whose statistics are the node's total less the rest.
struct SortedColumn {
  Item* items;
  uint32_t size;
  uint32_t column;
  // Negative values have lower keys.
  uint32_t zero_key;
};

// A node is sorted once, and its descendants divide its items in place.
struct SortedOrder {
  // Null if the node is not sorted yet.
  std::shared_ptr<Buffer<Item>> storage;
  // Ascending, without those in which the node has only one value.
  std::vector<SortedColumn> columns;
};

struct Node : Range {
  Scale scale;
  Stats total;
  Limits limits;
  double tie_scale = 0;
  // Over all numeric columns. At most one of the two is there.
  Histograms histograms;
  SortedOrder order;
};

// A column's best split.
struct Split {
  uint32_t column = 0;
  double score = -INFINITE;

  // Of numbers: the largest that goes left. It is NaN for categories.
  double low = NO_VALUE;
  bool missing_left = false;
  // Given only where every column is asked for; see `CutDetails` in `backend.py`.
  int64_t left_weight = 0;
  int64_t n_cuts = 0;
  std::vector<int64_t> missing;

  // Of categories: those that occur, ascending, and their branches.
  std::vector<uint32_t> codes;
  std::vector<uint32_t> branches;
};

// NaN if there is no value.
struct ValueRange {
  double least = NO_VALUE;
  double greatest = NO_VALUE;
};

using Columns = std::span<const uint32_t>;

// What a search of numeric columns is asked for.
struct Request {
  // Ascending.
  Columns columns;
  // The columns are drawn, so the children, which draw others, can inherit nothing.
  bool is_drawn = false;
  // Each column's best cut with its details, and not only those that may win.
  bool every_column = false;
  // The hash of the node's path, where the caller knows it.
  std::optional<uint64_t> path = std::nullopt;
};

}  // namespace jaxtree
