#include "predict/shapley.hpp"

#include "support/processor.hpp"

namespace jaxtree {
namespace {

// Rows that pass an edge together: enough for vector instructions to pay, and they stay in cache.
constexpr size_t BLOCK_ROWS = 64;
// Numbers that a block may hold, 32 MB. A deep tree or many classes make its rows fewer.
constexpr size_t BLOCK_CELLS = 1 << 22;
constexpr size_t EDGES_PER_CHECK = 1 << 8;

// A way out of a split. A stop is an edge with no weight, to a leaf.
struct Edge {
  uint32_t split;
  // Among the columns that the tree tests.
  uint32_t column;
  int64_t branch;
  // Of its lower end.
  size_t depth;
  double share;
  // Null unless it ends at a leaf.
  const double* value;
  bool is_first;
};

// Depth-first. `tested` gets the features of the columns.
std::vector<Edge> list_edges(const Tree& tree, const ShapleyInput& input,
                             std::vector<uint32_t>& tested) {
  std::vector<uint32_t> column_after(tree.n_features());
  std::vector<Edge> edges, waiting;
  const auto open = [&](uint32_t split, size_t depth) {
    const Tree::Node& node = tree[split];
    if (column_after[node.feature] == 0) {
      tested.push_back(node.feature);
      column_after[node.feature] = static_cast<uint32_t>(tested.size());
    }
    const uint32_t column = column_after[node.feature] - 1;
    for (size_t branch = node.n_children; branch-- > 0;) {
      const uint32_t child = tree.children(node)[branch];
      const double* value = tree[child].is_leaf() ? input.values + child * input.n_values : nullptr;
      waiting.push_back({split, column, int64_t(branch), depth, tree[child].share, value, false});
    }
    if (node.missing_branch == STOP || (node.is_categorical() && node.unseen_branch == STOP)) {
      waiting.push_back(
          {split, column, STOP, depth, 0, input.values + split * input.n_values, false});
    }
    waiting.back().is_first = true;
  };
  if (!tree[0].is_leaf()) open(0, 1);
  while (!waiting.empty()) {
    const Edge edge = edges.emplace_back(waiting.back());
    waiting.pop_back();
    if (!edge.value) open(tree.children(tree[edge.split])[edge.branch], edge.depth + 1);
  }
  return edges;
}

// The edges from the root to the present one, for a block of rows. Depth 0 stands for no edge.
class Path {
 public:
  // By column: each row's cell, and its values.
  std::vector<double> cells, totals;

  Path(const Tree& tree, const ShapleyInput& input, size_t n_columns, size_t n_rows)
      : cells(n_columns * n_rows),
        totals(n_columns * input.n_values * n_rows),
        tree_(tree),
        input_(input),
        n_rows_(n_rows),
        latest_(n_columns) {
    const size_t size = input.points.size() * n_rows;
    const Level blank{0,
                      0,
                      1,
                      std::vector<double>(n_rows),
                      std::vector<double>(n_rows, 1),
                      std::vector<double>(size, 1),
                      std::vector<double>(size),
                      std::vector<double>(size * input.n_values)};
    levels_.resize(tree.depth() + 1, blank);
  }

  void go_down(const Edge& edge) {
    Level& level = levels_[edge.depth];
    level.column = edge.column;
    level.earlier = std::exchange(latest_[edge.column], edge.depth);
    const Level& earlier = levels_[level.earlier];
    level.cover = earlier.cover * edge.share;
    const size_t n_rows = n_rows_;
    for (size_t row = 0; row < n_rows && edge.is_first; ++row) {
      level.branch[row] =
          double(tree_.branch(tree_[edge.split], cells[edge.column * n_rows + row]));
    }
    vectorised([&] {
      const double *branch = level.branch.data(), *was_taken = earlier.is_taken.data();
      double* is_taken = level.is_taken.data();
      const auto own_branch = static_cast<double>(edge.branch);
      for (size_t row = 0; row < n_rows; ++row) {
        const double before = was_taken[row];
        is_taken[row] = branch[row] == own_branch ? before : 0;
      }
      for (size_t point = 0; point < input_.points.size(); ++point) go_down_at(edge, point);
    });
  }

  void go_up(size_t depth) {
    const Level& level = levels_[depth];
    latest_[level.column] = level.earlier;
    const size_t n_rows = n_rows_, n_points = input_.points.size();
    vectorised([&] {
      for (size_t value = 0; value < input_.n_values; ++value) {
        double* total = &totals[(level.column * input_.n_values + value) * n_rows];
        for (size_t point = 0; point < n_points; ++point) {
          const size_t offset = (value * n_points + point) * n_rows;
          const double *change = &level.change[point * n_rows], *below = &level.below[offset];
          double* below_parent = &levels_[depth - 1].below[offset];
#pragma omp simd
          for (size_t row = 0; row < n_rows; ++row) {
            total[row] += change[row] * below[row];
            below_parent[row] += below[row];
          }
        }
      }
    });
  }

 private:
  struct Level {
    size_t column;
    // The depth of the nearest edge above that tests the same column.
    size_t earlier;
    // z of the column, down to this edge.
    double cover;
    // By row: its branch at the edge's split, and o of the column.
    std::vector<double> branch, is_taken;
    // Points x rows: the product of f, and the edge's change to (o - z) / f times the weight.
    std::vector<double> product, change;
    // Values x points x rows: the sum of value x product over the finished leaves below.
    std::vector<double> below;
  };

  void go_down_at(const Edge& edge, size_t point) {
    Level& level = levels_[edge.depth];
    const Level& earlier = levels_[level.earlier];
    const size_t n_rows = n_rows_, offset = point * n_rows;
    const double t = input_.points[point], weight = input_.weights[point], share = edge.share;
    const double old_factor = t + earlier.cover * (1 - t),
                 old_term = (1 - earlier.cover) / old_factor;
    const double factor_if_left = level.cover * (1 - t), factor_if_taken = t + factor_if_left;
    const double ratio_if_taken = factor_if_taken / old_factor;
    const double ratio_if_left = factor_if_left / old_factor;
    const double change_if_taken = weight * ((1 - level.cover) / factor_if_taken - old_term);
    const double change_if_left = weight * (-1 / (1 - t) - old_term);

    const double *above = &levels_[edge.depth - 1].product[offset], *branch = level.branch.data();
    const double *was_taken = earlier.is_taken.data(), *is_taken = level.is_taken.data();
    double *product = &level.product[offset], *change = &level.change[offset];
#pragma omp simd
    for (size_t row = 0; row < n_rows; ++row) {
      // For a row that left this column's edges above, or that blends, only the share counts.
      const bool decides = (was_taken[row] != 0) & (branch[row] != BLEND);
      const double ratio = is_taken[row] != 0 ? ratio_if_taken : ratio_if_left;
      const double term = is_taken[row] != 0 ? change_if_taken : change_if_left;
      product[row] = above[row] * (decides ? ratio : share);
      change[row] = decides ? term : 0;
    }
    for (size_t at = 0; at < input_.n_values; ++at) {
      const double value = edge.value ? edge.value[at] : 0;
      double* below = &level.below[at * input_.points.size() * n_rows + offset];
      for (size_t row = 0; row < n_rows; ++row) below[row] = value * product[row];
    }
  }

  const Tree& tree_;
  const ShapleyInput& input_;
  size_t n_rows_;
  std::vector<Level> levels_;
  // By column: the depth of the lowest edge that tests it.
  std::vector<size_t> latest_;
};

}  // namespace

void shapley_values(Worker& worker, const Tree& tree, const Matrix& matrix,
                    const ShapleyInput& input, double* result) {
  std::vector<uint32_t> tested;
  const std::vector<Edge> edges = list_edges(tree, input, tested);
  const size_t n_values = input.n_values;
  const size_t row_cells =
      ((tree.depth() + 1) * input.points.size() + tested.size()) * (n_values + 2);
  const size_t block =
      std::max<size_t>(std::min({BLOCK_CELLS / row_cells, BLOCK_ROWS, matrix.n_rows}), 1);
  Path path(tree, input, tested.size(), block);
  for (size_t first = 0; first < matrix.n_rows; first += block) {
    const size_t size = std::min(block, matrix.n_rows - first);
    for (size_t column = 0; column < tested.size(); ++column) {
      for (size_t row = 0; row < size; ++row) {
        path.cells[column * block + row] = matrix.at(first + row, tested[column]);
      }
    }
    std::fill(path.totals.begin(), path.totals.end(), 0);
    for (size_t at = 0; at < edges.size(); ++at) {
      if (at % EDGES_PER_CHECK == 0) worker.check();
      path.go_down(edges[at]);
      const size_t next_depth = at + 1 < edges.size() ? edges[at + 1].depth : 1;
      for (size_t depth = edges[at].depth; depth >= next_depth; --depth) path.go_up(depth);
    }
    for (size_t row = 0; row < size; ++row) {
      for (size_t at = 0; at < tested.size() * n_values; ++at) {
        const size_t cell = (first + row) * matrix.n_columns + tested[at / n_values];
        result[cell * n_values + at % n_values] = path.totals[at * block + row];
      }
    }
  }
}

}  // namespace jaxtree
