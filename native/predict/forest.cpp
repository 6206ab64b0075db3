#include "predict/forest.hpp"

#include <bit>
#include <stdexcept>
#include <string>

namespace jaxtree {
namespace {

// Walks that take their steps in turn, so that the processor overlaps their waits for memory.
constexpr size_t IN_TURN = 128;
// A block of rows passes through one tree before the next, while that tree is in the cache. The
// block must stay there too, so wide rows make shorter blocks.
constexpr size_t BLOCK_ROWS = 1 << 16;
constexpr size_t BLOCK_CELLS = 1 << 21;
// Steps between two looks at which walks have ended.
constexpr size_t STEPS_PER_LOOK = 5;
constexpr size_t CELLS_PER_WALK = 16;
constexpr size_t LOW_CODES = 64;
// Rough nanoseconds for a row and a tree.
constexpr double WALK_COST = 30;

void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(std::string("The forest is damaged: ") + fault + ".");
}

bool is_branch(int64_t value) { return value == 0 || value == 1; }

template <class Real, bool AreRowsWhole>
struct DenseCells {
  const Real* cells;
  size_t row_stride;
  size_t column_stride;

  const Real* row(size_t number) const { return cells + number * row_stride; }
  double operator()(const Real* own, size_t column) const {
    return own[AreRowsWhole ? column : column * column_stride];
  }
};

// Of rows that lie end to end.
bool any_missing(const Matrix& matrix, size_t first, size_t stop) {
  return matrix.with_cells([&](const auto* cells) {
    int n_missing = 0;
    for (size_t at = first * matrix.row_stride; at < stop * matrix.row_stride; ++at) {
      n_missing |= is_missing(cells[at]);
    }
    return n_missing != 0;
  });
}

}  // namespace

Forest::Forest(size_t n_features, size_t width, size_t n_nodes)
    : n_features_(n_features), width_(width), pure_leaves_(width) {
  require(width > 0 && n_features < CATEGORICAL, "it has no values, or too many columns");
  nodes_.reserve(n_nodes);
  prefer_huge_pages(nodes_.data(), n_nodes * sizeof(Node));
}

void Forest::add(const PackedTree& tree) {
  const size_t n_splits = tree.threshold.size();
  require(tree.feature.size() == 2 * n_splits + 1 && tree.value.size() == (n_splits + 1) * width_ &&
              tree.missing_branch.size() == n_splits && tree.unseen_branch.size() == n_splits &&
              tree.n_listed.size() == n_splits &&
              tree.category_code.size() == tree.category_branch.size(),
          "its arrays differ in length");
  require(nodes_.size() + tree.feature.size() < UINT32_MAX &&
              high_codes_.size() + tree.category_code.size() < UINT32_MAX,
          "it has too many nodes");

  // The branches that wait for their nodes, the next one last.
  struct Branch {
    size_t split;
    size_t side;
    bool takes_missing;
  };
  std::vector<Branch> open;
  size_t split = 0, leaf = 0, listed = 0;
  for (const int64_t feature : tree.feature) {
    const bool is_root = split + leaf == 0;
    require((is_root || !open.empty()) && (feature < 0 || split < n_splits), "it has no tree");
    const auto link = feature < 0 ? add_leaf(tree.value.subspan(width_ * leaf++, width_))
                                  : static_cast<Link>(nodes_.size());
    if (is_root) {
      roots_.push_back(link);
    } else {
      auto& next = nodes_[open.back().split].next;
      next[open.back().side] = link;
      if (open.back().takes_missing) next[2] = link;
      open.pop_back();
    }
    if (feature < 0) continue;

    require(static_cast<size_t>(feature) < n_features_, "a split's column is out of range");
    require(is_branch(tree.missing_branch[split]), "a branch is out of range");
    Node& node =
        nodes_.emplace_back(Node{tree.threshold[split], static_cast<uint32_t>(feature), {}});
    size_t left = 0;
    if (is_missing(node.threshold)) {
      node = {static_cast<double>(subsets_.size()), node.feature | CATEGORICAL, {}};
      add_subset(tree, listed, tree.n_listed[split], tree.unseen_branch[split]);
      listed += tree.n_listed[split];
      left = tree.unseen_branch[split];
    }
    const bool missing_right = tree.missing_branch[split++] == 1;
    open.push_back({link, 1 - left, missing_right});
    open.push_back({link, left, !missing_right});
  }
}

Forest::Link Forest::add_leaf(std::span<const double> value) {
  const auto link = static_cast<Link>(nodes_.size());
  const auto one = std::find(value.begin(), value.end(), 1.0);
  if (one != value.end() && size_t(std::count(value.begin(), value.end(), 0.0)) == width_ - 1) {
    Link& pure = pure_leaves_[one - value.begin()];
    if (pure != 0) return pure;
    pure = link;
  }
  nodes_.push_back({width_ == 1 ? value[0] : double(values_.size()), 0, {link, link, link}});
  if (width_ > 1) values_.insert(values_.end(), value.begin(), value.end());
  return link;
}

void Forest::add_subset(const PackedTree& tree, size_t first, size_t count, int64_t unseen_branch) {
  require(count <= tree.category_code.size() - first, "its lists of categories are too short");
  require(is_branch(unseen_branch), "a branch is out of range");
  Subset subset{0, static_cast<uint32_t>(high_codes_.size()), 0};
  for (size_t at = first; at < first + count; ++at) {
    const auto code = static_cast<size_t>(tree.category_code[at]);
    require(code < MAX_CATEGORIES, "a category is out of range");
    if (tree.category_branch[at] == unseen_branch) continue;
    if (code < LOW_CODES) {
      subset.low_codes |= uint64_t{1} << code;
    } else {
      high_codes_.push_back(static_cast<uint32_t>(code));
      ++subset.count;
    }
  }
  subsets_.push_back(subset);
}

bool Forest::is_in(const Subset& subset, double code) const {
  if (!(code >= 0 && code < MAX_CATEGORIES)) return false;
  const auto wanted = static_cast<uint32_t>(code);
  if (wanted < LOW_CODES) return (subset.low_codes >> wanted & 1) != 0;
  if (subset.count == 0) return false;
  const uint32_t* found = &high_codes_[subset.first];
  for (size_t count = subset.count; count > 1; count -= count / 2) {
    found += found[count / 2] <= wanted ? count / 2 : 0;
  }
  return *found == wanted;
}

// Take each row from its root in `ends` to its leaf.
template <bool HasCategories, bool HasMissing, class Read>
void Forest::descend(std::span<Link> ends, const size_t* rows, const Read& read) const {
  const Node* nodes = nodes_.data();
  std::array<decltype(read.row(0)), IN_TURN> cells;
  std::array<Link, IN_TURN> place, number;
  size_t n_moving = ends.size();
  for (Link at = 0; at < n_moving; ++at) {
    cells[at] = read.row(rows[at]);
    place[at] = ends[at];
    number[at] = at;
  }
  // Few rows end before the depth of a balanced tree.
  size_t n_steps = std::bit_width(nodes_.size() / roots_.size());
  for (; n_moving > 0; n_steps = STEPS_PER_LOOK) {
    for (size_t step = 0; step < n_steps; ++step) {
#pragma GCC unroll 4
      for (size_t at = 0; at < n_moving; ++at) {
        const Node& node = nodes[place[at]];
        const double value = read(cells[at], node.feature & (HasCategories ? ~CATEGORICAL : ~0U));
        size_t branch = value > node.threshold;
        if (HasCategories && node.feature >= CATEGORICAL) {
          branch = is_in(subsets_[static_cast<size_t>(node.threshold)], value);
        }
        place[at] = node.next[branch + 2 * size_t{HasMissing && is_missing(value)}];
      }
    }
    // In a loop of its own, so that no store's place waits for memory.
    std::array<uint32_t, IN_TURN> goes_on;
    for (size_t at = 0; at < n_moving; ++at) goes_on[at] = nodes[place[at]].next[0] != place[at];
    for (size_t at = 0; at < n_moving; ++at) ends[number[at]] = place[at];
    size_t n_kept = 0;
    for (size_t at = 0; at < n_moving; ++at) {
      cells[n_kept] = cells[at];
      place[n_kept] = place[at];
      number[n_kept] = number[at];
      n_kept += goes_on[at];
    }
    n_moving = n_kept;
  }
}

void Forest::descend(std::span<Link> ends, const size_t* rows, const Matrix& matrix,
                     bool has_missing) const {
  matrix.with_cells([&]<class Real>(const Real* cells) {
    const DenseCells<Real, false> strided{cells, matrix.row_stride, matrix.column_stride};
    if (!subsets_.empty()) {
      descend<true, true>(ends, rows, strided);
    } else if (has_missing || matrix.column_stride != 1) {
      descend<false, true>(ends, rows, strided);
    } else {
      descend<false, false>(ends, rows, DenseCells<Real, true>{cells, matrix.row_stride, 1});
    }
  });
}

// Walks are taken tree by tree. With few rows, those of several trees are under way at once.
void Forest::add_block(const Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                       size_t first, size_t stop, double* total) const {
  // Looking for missing values must cost less than it saves.
  const bool looks = rows.empty() && matrix.column_stride == 1 &&
                     matrix.row_stride == matrix.n_columns &&
                     matrix.n_columns <= CELLS_PER_WALK * roots_.size();
  const bool has_missing = !looks || any_missing(matrix, first, stop);
  std::array<Link, IN_TURN> ends;
  std::array<size_t, IN_TURN> row_of;
  for (size_t tree = 0, next = first; tree < roots_.size();) {
    size_t count = 0;
    for (; count < IN_TURN && tree < roots_.size(); ++count) {
      row_of[count] = rows.empty() ? next : rows[next];
      ends[count] = roots_[tree];
      if (++next < stop) continue;
      next = first;
      ++tree;
    }
    worker.check();
    descend({ends.data(), count}, row_of.data(), matrix, has_missing);
    for (size_t at = 0; at < count; ++at) {
      const double& own = nodes_[ends[at]].threshold;
      const double* value = width_ == 1 ? &own : &values_[static_cast<int64_t>(own)];
      double* sum = total + row_of[at] * width_;
      for (size_t item = 0; item < width_; ++item) sum[item] += value[item];
    }
  }
}

// Each row is spread out once, and then passes through all trees.
void Forest::add_sparse(const Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                        size_t first, size_t stop, double* total) const {
  std::vector<double> cells(matrix.n_columns);
  const Matrix spread{
      .n_rows = 1, .n_columns = cells.size(), .wide = cells.data(), .column_stride = 1};
  for (size_t at = first; at < stop; ++at) {
    const size_t row = rows.empty() ? at : rows[at];
    matrix.for_stored(row, [&](size_t column, double value) { cells[column] = value; });
    add_block(worker, spread, {}, 0, 1, total + row * width_);
    matrix.for_stored(row, [&](size_t column, double) { cells[column] = 0; });
  }
}

void Forest::add_values(Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                        double* total) const {
  const size_t count = rows.empty() ? matrix.n_rows : rows.size();
  const bool is_shared = worker.can_give_away(WALK_COST * double(count * roots_.size()) / 2);
  const size_t n_threads = is_shared ? worker.n_threads() : 1;
  const size_t block_rows = std::clamp(BLOCK_CELLS / (n_features_ + 1), IN_TURN, BLOCK_ROWS);
  const size_t n_rounds = (count + n_threads * block_rows - 1) / (n_threads * block_rows);
  const size_t n_blocks = std::min(count, n_rounds * n_threads);
  worker.for_each(n_blocks, [&](Worker& own, size_t block) {
    const size_t first = count * block / n_blocks, stop = count * (block + 1) / n_blocks;
    matrix.is_sparse() ? add_sparse(own, matrix, rows, first, stop, total)
                       : add_block(own, matrix, rows, first, stop, total);
  });
}

}  // namespace jaxtree
