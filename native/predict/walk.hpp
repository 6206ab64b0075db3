// The walk down a tree, laid out so that a step on a number has no branch and reads one slot.
#pragma once

#include "predict/tree.hpp"
#include "support/threads.hpp"

namespace jaxtree {

// Something for each node, and room for that of each row.
struct LookUp {
  const std::byte* by_node;
  std::byte* by_row;
  size_t item_bytes;
};

class Walker {
 public:
  explicit Walker(const Tree& tree);

  // Give each row the item of the node where it stops: a leaf, or a split with no single branch
  // for it.
  void look_up(Worker& worker, const Matrix& matrix, const LookUp& items) const;

 private:
  // The nodes take their *slots* level by level, so siblings are neighbours. A row has stopped
  // when a step leaves it where it was.
  struct alignas(16) Slot {
    // Infinity at a leaf, and NaN at a categorical split: no value exceeds those.
    double threshold;
    uint32_t feature;
    // A leaf's is the leaf itself.
    uint32_t first_child;
  };
  // What a walk allows for. Each takes in the ones before it, and makes a step dearer.
  enum class Allows : uint8_t { Numbers, Missing, Categories };
  // A split's branch for every code from -1 on. Those of one column are interleaved, so that a
  // row finds its entries of several splits in one line of the cache.
  struct BranchTable {
    size_t start = 0;
    // 0 for a slot that has none, and so reads the first entry of all, a 0.
    uint32_t stride = 0;
    // Every code from this one on is unseen. NaN for a split whose categories are searched.
    float last_code = -1;
  };

  void lay_out_tables();
  template <Allows Allowed>
  uint32_t step(uint32_t from, double value) const;
  template <Allows Allowed, class Real>
  bool walk_dense(const Matrix& matrix, const Real* cells, std::span<uint32_t> ends) const;
  void walk_sparse(const Matrix& matrix, size_t first, std::span<uint32_t> ends,
                   std::vector<double>& dense_row) const;

  const Tree& tree_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> node_of_slot_;
  std::vector<uint32_t> slot_if_missing_;
  // By slot; empty if no split is categorical.
  std::vector<BranchTable> tables_;
  std::vector<int8_t> branches_;
};

}  // namespace jaxtree
