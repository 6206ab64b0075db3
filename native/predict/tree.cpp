#include "predict/tree.hpp"

#include <stdexcept>
#include <string>

namespace jaxtree {
namespace {

void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(std::string("The tree is damaged: ") + fault + ".");
}

bool is_within(int64_t value, int64_t least, size_t stop) {
  return value >= least && value < static_cast<int64_t>(stop);
}

}  // namespace

Tree::Tree(const TreeArrays& arrays) : n_features_(arrays.n_features) {
  const size_t size = arrays.parent.size(), n_listed = arrays.category_node.size();
  require(size > 0 && size < INT32_MAX && n_listed < INT32_MAX, "it has no nodes, or too many");
  for (const size_t own :
       {arrays.feature.size(), arrays.missing_branch.size(), arrays.unseen_branch.size(),
        arrays.threshold.size(), arrays.weight.size()}) {
    require(own == size, "its arrays differ in length");
  }
  require(arrays.category_code.size() == n_listed && arrays.category_branch.size() == n_listed,
          "its lists of categories differ in length");
  nodes_.resize(size);
  link(arrays);
  for (size_t at = 0; at < size; ++at) {
    Node& node = nodes_[at];
    require(node.is_leaf() == (arrays.feature[at] < 0), "a leaf has a split, or a split no branch");
    if (node.is_leaf()) continue;
    require(is_within(arrays.feature[at], 0, n_features_), "a split's column is out of range");
    require(is_within(arrays.missing_branch[at], BLEND, node.n_children) &&
                is_within(arrays.unseen_branch[at], STOP, node.n_children),
            "a branch is out of range");
    node.feature = static_cast<uint32_t>(arrays.feature[at]);
    node.threshold = arrays.threshold[at];
    node.missing_branch = static_cast<int32_t>(arrays.missing_branch[at]);
    node.unseen_branch = static_cast<int32_t>(arrays.unseen_branch[at]);
    require(node.is_categorical() || node.n_children == 2, "a threshold has not two branches");
  }
  list_categories(arrays);
}

void Tree::link(const TreeArrays& arrays) {
  std::vector<uint32_t> parents(size()), depths(size());
  std::vector<double> below(size());
  for (size_t node = 1; node < size(); ++node) {
    const int64_t parent = arrays.parent[node];
    require(is_within(parent, 0, node), "a parent is out of range");
    parents[node] = static_cast<uint32_t>(parent);
    ++nodes_[parent].n_children;
    below[parent] += arrays.weight[node];
    depths[node] = depths[parent] + 1;
    depth_ = std::max<size_t>(depth_, depths[node]);
  }
  uint32_t placed = 0;
  for (Node& node : nodes_) {
    node.first_child = placed;
    placed += std::exchange(node.n_children, 0);
  }
  children_.resize(placed);
  for (uint32_t node = 1; node < size(); ++node) {
    Node& parent = nodes_[parents[node]];
    children_[parent.first_child + parent.n_children++] = node;
    nodes_[node].share = arrays.weight[node] / below[parents[node]];
  }
}

void Tree::list_categories(const TreeArrays& arrays) {
  categories_.reserve(arrays.category_node.size());
  std::pair<int64_t, int64_t> last{-1, -1};
  for (uint32_t at = 0; at < arrays.category_node.size(); ++at) {
    const int64_t number = arrays.category_node[at], code = arrays.category_code[at];
    const int64_t branch = arrays.category_branch[at];
    require(is_within(number, 0, size()) && nodes_[number].is_categorical(),
            "a category is listed at a node that tests none");
    Node& node = nodes_[number];
    require(is_within(code, 0, MAX_CATEGORIES) && is_within(branch, 0, node.n_children),
            "a category or its branch is out of range");
    require(last < std::pair(number, code), "the categories are not in order");
    last = {number, code};
    if (node.n_categories++ == 0) node.first_category = at;
    categories_.push_back({static_cast<uint32_t>(code), static_cast<uint32_t>(branch)});
  }
}

int64_t Tree::category_branch(const Node& split, double code) const {
  if (split.n_categories == 0 || code < 0 || code >= MAX_CATEGORIES) return split.unseen_branch;
  const auto wanted = static_cast<uint32_t>(code);
  const Category* found = &categories_[split.first_category];
  for (size_t count = split.n_categories; count > 1; count -= count / 2) {
    found += found[count / 2].code <= wanted ? count / 2 : 0;
  }
  return found->code == wanted ? int64_t{found->branch} : split.unseen_branch;
}

}  // namespace jaxtree
