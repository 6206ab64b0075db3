#include "predict/forest.hpp"

#include <stdexcept>
#include <string>

namespace jaxtree {
namespace {

// Walks that take their steps in turn, so that the processor overlaps their waits for memory.
constexpr size_t IN_TURN = 256;
// Rows that pass through one tree before the next, while that tree is in the cache.
constexpr size_t BLOCK_ROWS = 1 << 14;
constexpr size_t LOW_CODES = 64;
// Rough nanoseconds for a row and a tree.
constexpr double WALK_COST = 30;

void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(std::string("The forest is damaged: ") + fault + ".");
}

bool is_branch(int64_t value) { return value == 0 || value == 1; }

}  // namespace

Forest::Forest(size_t n_features, size_t width, size_t n_splits)
    : n_features_(n_features), width_(width), pure_leaves_(width) {
  require(width > 0 && n_features < CATEGORICAL, "it has no values, or too many columns");
  splits_.reserve(n_splits);
  prefer_huge_pages(splits_.data(), n_splits * sizeof(Split));
}

void Forest::add(const PackedTree& tree) {
  const size_t n_splits = tree.threshold.size(), first_split = splits_.size();
  require(tree.feature.size() == 2 * n_splits + 1 && tree.value.size() == (n_splits + 1) * width_ &&
              tree.missing_branch.size() == n_splits && tree.unseen_branch.size() == n_splits &&
              tree.n_listed.size() == n_splits &&
              tree.category_code.size() == tree.category_branch.size(),
          "its arrays differ in length");
  require(first_split + n_splits < LEAF && values_.size() / width_ + n_splits + 1 < LEAF &&
              high_codes_.size() + tree.category_code.size() < UINT32_MAX,
          "it has too many nodes");
  splits_.resize(first_split + n_splits);

  Link root = LEAF;
  // The links that wait for their nodes, the next one last.
  std::vector<Link*> open{&root};
  size_t split = 0, leaf = 0, listed = 0;
  for (const int64_t feature : tree.feature) {
    require(!open.empty() && (feature < 0 || split < n_splits), "its nodes are not one tree");
    Link& link = *open.back();
    open.pop_back();
    if (feature < 0) {
      link = add_leaf(tree.value.subspan(width_ * leaf++, width_));
      continue;
    }
    require(static_cast<size_t>(feature) < n_features_, "a split's column is out of range");
    require(is_branch(tree.missing_branch[split]), "a branch is out of range");
    link = static_cast<Link>(first_split + split);
    Split& own = splits_[link] = {tree.threshold[split], static_cast<uint32_t>(feature), {}};
    size_t left = 0;
    if (is_missing(own.threshold)) {
      own = {static_cast<double>(subsets_.size()), own.feature | CATEGORICAL, {}};
      add_subset(tree, listed, tree.n_listed[split], tree.unseen_branch[split]);
      listed += tree.n_listed[split];
      left = tree.unseen_branch[split];
    }
    // Until the children are known, which of the two it is.
    own.next[2] = static_cast<Link>(left ^ tree.missing_branch[split++]);
    open.insert(open.end(), {&own.next[1 - left], &own.next[left]});
  }
  for (Split& own : std::span(splits_).subspan(first_split)) own.next[2] = own.next[own.next[2]];
  roots_.push_back(root);
}

Forest::Link Forest::add_leaf(std::span<const double> value) {
  const auto link = static_cast<Link>(values_.size() / width_) | LEAF;
  const auto one = std::find(value.begin(), value.end(), 1.0);
  if (one != value.end() && size_t(std::count(value.begin(), value.end(), 0.0)) == width_ - 1) {
    Link& pure = pure_leaves_[one - value.begin()];
    if (pure != 0) return pure;
    pure = link;
  }
  values_.insert(values_.end(), value.begin(), value.end());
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

// Each walk starts at a split, and leaves its leaf at its number in `ends`.
template <bool HasCategories, class Read>
void Forest::descend(std::span<Walk> walks, Link* ends, const Read& read) const {
  const Split* splits = splits_.data();
  while (!walks.empty()) {
    size_t n_kept = 0;
    for (const auto [row, at, number] : walks) {
      const Split& split = splits[at];
      const double value = read(row, split.feature & ~CATEGORICAL);
      size_t branch = value > split.threshold;
      if (HasCategories && split.feature >= CATEGORICAL) {
        branch = is_in(subsets_[static_cast<size_t>(split.threshold)], value);
      }
      const Link next = ends[number] = split.next[branch + 2 * size_t{is_missing(value)}];
      walks[n_kept] = {row, next, number};
      n_kept += next < LEAF;
    }
    walks = walks.first(n_kept);
  }
}

// Walks are taken tree by tree. With few rows, those of several trees are under way at once.
void Forest::add_block(const Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                       size_t first, size_t stop, double* total) const {
  std::array<Walk, IN_TURN> walks;
  std::array<Link, IN_TURN> ends;
  std::array<size_t, IN_TURN> row_of;
  const size_t stride = matrix.is_sparse() ? 1 : matrix.row_stride;
  for (size_t tree = 0, next = first; tree < roots_.size();) {
    uint32_t count = 0, n_walks = 0;
    for (; count < IN_TURN && tree < roots_.size(); ++count) {
      row_of[count] = rows.empty() ? next : rows[next];
      ends[count] = roots_[tree];
      walks[n_walks] = {row_of[count] * stride, roots_[tree], count};
      n_walks += roots_[tree] < LEAF;
      if (++next < stop) continue;
      next = first;
      ++tree;
    }
    worker.check();
    const std::span started(walks.data(), n_walks);
    if (matrix.is_sparse()) {
      descend<true>(started, ends.data(),
                    [&](size_t row, size_t at) { return matrix.at(row, at); });
    } else {
      matrix.with_cells([&](const auto* cells) {
        const auto read = [cells, step = matrix.column_stride](size_t row, size_t column) {
          return cells[row + column * step];
        };
        subsets_.empty() ? descend<false>(started, ends.data(), read)
                         : descend<true>(started, ends.data(), read);
      });
    }
    for (size_t at = 0; at < count; ++at) {
      const double* value = &values_[(ends[at] - LEAF) * width_];
      double* sum = total + row_of[at] * width_;
      for (size_t item = 0; item < width_; ++item) sum[item] += value[item];
    }
  }
}

void Forest::add_values(Worker& worker, const Matrix& matrix, std::span<const uint32_t> rows,
                        double* total) const {
  const size_t count = rows.empty() ? matrix.n_rows : rows.size();
  const bool is_shared = worker.can_give_away(WALK_COST * double(count * roots_.size()) / 2);
  const size_t n_threads = is_shared ? worker.n_threads() : 1;
  const size_t n_rounds = (count + n_threads * BLOCK_ROWS - 1) / (n_threads * BLOCK_ROWS);
  const size_t n_blocks = std::min(count, n_rounds * n_threads);
  worker.for_each(n_blocks, [&](Worker& own, size_t block) {
    add_block(own, matrix, rows, count * block / n_blocks, count * (block + 1) / n_blocks, total);
  });
}

}  // namespace jaxtree
