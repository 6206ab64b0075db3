// A fitted tree, and the definition of a split. See `_tree.py`.
#pragma once

#include <vector>

#include "support/matrix.hpp"

namespace jaxtree {

// In place of a branch: the row goes no further, or down every branch.
constexpr int64_t STOP = -1;
constexpr int64_t BLEND = -2;

// The arrays of the same names in Python, which may come from a damaged file.
struct TreeArrays {
  size_t n_features;
  std::span<const int64_t> parent, feature, missing_branch, unseen_branch;
  std::span<const double> threshold, weight;
  std::span<const int64_t> category_node, category_code, category_branch;
};

class Tree {
 public:
  struct Node {
    uint32_t feature = 0;
    // NaN at a categorical split.
    double threshold = 0;
    int32_t missing_branch = STOP;
    int32_t unseen_branch = STOP;
    uint32_t first_child = 0;
    uint32_t n_children = 0;
    uint32_t first_category = 0;
    uint32_t n_categories = 0;
    // The part of a blended row that it takes from its parent.
    double share = 1;

    bool is_leaf() const { return n_children == 0; }
    bool is_categorical() const { return is_missing(threshold); }
  };
  struct Category {
    uint32_t code;
    uint32_t branch;
  };

  // Throws unless every index is in range, and every parent comes before its children.
  explicit Tree(const TreeArrays& arrays);

  size_t n_features() const { return n_features_; }
  size_t size() const { return nodes_.size(); }
  size_t depth() const { return depth_; }
  const Node& operator[](size_t node) const { return nodes_[node]; }
  std::span<const uint32_t> children(const Node& node) const {
    return std::span(children_).subspan(node.first_child, node.n_children);
  }
  // By ascending code.
  std::span<const Category> categories(const Node& node) const {
    return std::span(categories_).subspan(node.first_category, node.n_categories);
  }

  // The branch, STOP or BLEND that a value takes at a split.
  int64_t branch(const Node& split, double value) const {
    if (is_missing(value)) return split.missing_branch;
    return split.is_categorical() ? category_branch(split, value) : value > split.threshold;
  }

 private:
  void link(const TreeArrays& arrays);
  void list_categories(const TreeArrays& arrays);
  int64_t category_branch(const Node& split, double code) const;

  size_t n_features_;
  size_t depth_ = 0;
  std::vector<Node> nodes_;
  std::vector<uint32_t> children_;
  std::vector<Category> categories_;
};

}  // namespace jaxtree
