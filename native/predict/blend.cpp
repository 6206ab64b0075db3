#include "predict/blend.hpp"

namespace jaxtree {
namespace {

// Rough nanoseconds for each level of a row that blends.
constexpr double LEVEL_COST = 50;

class PartWalk {
 public:
  PartWalk(const Tree& tree, const Matrix& matrix) : tree_(tree), matrix_(matrix) {}

  // Call `visit(node, weight, whether the part ends there)`, depth-first.
  template <class Visit>
  void operator()(size_t row, const Visit& visit) {
    waiting_.assign(1, {0, 1.0});
    while (!waiting_.empty()) {
      const auto [number, weight] = waiting_.back();
      waiting_.pop_back();
      const Tree::Node& node = tree_[number];
      const int64_t branch =
          node.is_leaf() ? STOP : tree_.branch(node, matrix_.at(row, node.feature));
      visit(number, weight, branch == STOP);
      const auto children = tree_.children(node);
      if (branch >= 0) waiting_.emplace_back(children[branch], weight);
      if (branch != BLEND) continue;
      for (auto child = children.rbegin(); child != children.rend(); ++child) {
        waiting_.emplace_back(*child, weight * tree_[*child].share);
      }
    }
  }

 private:
  const Tree& tree_;
  const Matrix& matrix_;
  std::vector<std::pair<uint32_t, double>> waiting_;
};

}  // namespace

Parts list_parts(const Worker& worker, const Tree& tree, const Matrix& matrix, bool on_the_way,
                 size_t first_row, size_t most) {
  Parts parts;
  PartWalk walk(tree, matrix);
  for (size_t row = first_row; row < matrix.n_rows; ++row) {
    worker.check();
    walk(row, [&](uint32_t node, double weight, bool ends) {
      if (!ends && !on_the_way) return;
      parts.row.push_back(static_cast<int64_t>(row));
      parts.node.push_back(node);
      parts.weight.push_back(weight);
    });
    if (parts.row.size() >= most) break;
  }
  return parts;
}

void add_blended(Worker& worker, const Tree& tree, const Matrix& matrix, const double* by_node,
                 size_t width, double* by_row) {
  const double cost = LEVEL_COST * static_cast<double>(tree.depth() * matrix.n_rows);
  worker.for_ranges(matrix.n_rows, cost, [&](Worker& own, size_t first, size_t stop) {
    PartWalk walk(tree, matrix);
    for (size_t row = first; row < stop; ++row) {
      own.check();
      walk(row, [&](uint32_t node, double weight, bool ends) {
        for (size_t at = 0; at < width && ends; ++at) {
          by_row[row * width + at] += weight * by_node[node * width + at];
        }
      });
    }
  });
}

}  // namespace jaxtree
