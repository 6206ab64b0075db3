// The columns that a node draws: those with the lowest keys. The twin of `drawn_columns`.
#pragma once

#include "support/draws.hpp"
#include "table/node.hpp"

namespace jaxtree {

class ColumnDraws {
 public:
  // Ascending: the columns from the `first` to before the `stop` in the order of the node's draw.
  // They stay until the next call.
  Columns draw(uint64_t path, size_t n_columns, size_t first, size_t stop);

 private:
  size_t keep_below(uint64_t path, size_t n_columns, uint64_t limit);

  Buffer<uint64_t> keys_, ordered_;
  Buffer<uint32_t> columns_;
};

}  // namespace jaxtree
