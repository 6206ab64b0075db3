// Growing whole CART trees, without the level loop.
//
// A thread takes a node and grows all below it, depth-first, while its rows are in the cache. It
// gives its largest waiting node to any thread that has nothing to do; near the root, where there
// is none to give, such threads help with the steps of one node. Draws hash the node's path, so
// the order of growth cannot change the tree. The decisions are the twins of `policies/cart.py`'s.
#pragma once

#include <atomic>

#include "grow/records.hpp"

namespace jaxtree {

// See `options.py`.
struct Options {
  size_t max_depth = SIZE_MAX;
  size_t min_samples_split = 2;
  size_t min_samples_leaf = 1;
  double min_weight_fraction_leaf = 0;
  double min_impurity_decrease = 0;
  // 0 for all columns, with no draw.
  size_t max_features = 0;
  bool draws_splits = false;
  bool is_monotonic = false;
};

struct Progress {
  // Entries that have reached their leaves.
  std::atomic<size_t> n_settled = 0;
  std::atomic<size_t> deepest = 0;
};

// The growth has one root, whose draws follow from `path`. `progress` may be null.
FlatTree grow_tree(Worker& worker, Growth& growth, const Options& options, uint64_t path,
                   Progress* progress);

}  // namespace jaxtree
