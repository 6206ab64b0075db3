// The walk down many binary trees, which adds up their values. See `_forest/packing.py`.
#pragma once

#include <array>
#include <vector>

#include "support/matrix.hpp"
#include "support/threads.hpp"

namespace jaxtree {

// The arrays of the same names in Python, which may come from a damaged file.
struct PackedTree {
  // By node, depth-first; negative at a leaf.
  std::span<const int64_t> feature;
  // By split.
  std::span<const double> threshold;
  std::span<const int64_t> missing_branch, unseen_branch, n_listed;
  std::span<const int64_t> category_code, category_branch;
  // Leaves x width.
  std::span<const double> value;
};

class Forest {
 public:
  // Each leaf has `width` values. It makes room for so many nodes.
  Forest(size_t n_features, size_t width, size_t n_nodes);

  size_t n_features() const { return n_features_; }
  size_t width() const { return width_; }
  // Throws unless the arrays are one whole tree, with every index in range.
  void add(const PackedTree& tree);
  // Add each tree's values, in order, to the listed rows of `total`; to all if none is listed.
  void add_values(Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                  double* total) const;

 private:
  // A node's place.
  using Link = uint32_t;
  // In `feature`. Such a split has its `Subset`'s place for a threshold.
  static constexpr uint32_t CATEGORICAL = 1U << 31;

  // A leaf leads to itself. For a threshold it has its value, or the place of its several.
  struct Node {
    double threshold;
    uint32_t feature;
    // Up to the threshold, above it, and missing.
    std::array<Link, 3> next;
  };
  // The categories that do not take the branch of unseen ones: the low codes as bits, and the
  // rest as an ascending stretch of `high_codes_`.
  struct Subset {
    uint64_t low_codes;
    uint32_t first;
    uint32_t count;
  };

  Link add_leaf(std::span<const double> value);
  void add_subset(const PackedTree& tree, size_t first, size_t count, int64_t unseen_branch);
  bool is_in(const Subset& subset, double code) const;
  template <bool HasCategories, bool HasMissing, class Read>
  void descend(std::span<Link> ends, const size_t* rows, const Read& read) const;
  void descend(std::span<Link> ends, const size_t* rows, const Matrix& matrix,
               bool has_missing) const;
  void add_block(const Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                 size_t first, size_t stop, double* total) const;
  void add_sparse(const Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                  size_t first, size_t stop, double* total) const;

  size_t n_features_;
  size_t width_;
  std::vector<Link> roots_;
  std::vector<Node> nodes_;
  std::vector<Subset> subsets_;
  std::vector<uint32_t> high_codes_;
  std::vector<double> values_;
  // Most leaves hold one class, and those of each class share a node. 0 until there is one.
  std::vector<Link> pure_leaves_;
};

}  // namespace jaxtree
