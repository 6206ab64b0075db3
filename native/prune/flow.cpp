#include "prune/flow.hpp"

#include <numeric>
#include <stdexcept>

namespace jaxtree {
namespace {

std::vector<uint8_t> find_incomplete(const Tree& tree, const Matrix& matrix) {
  std::vector<uint8_t> is_tested(matrix.n_columns), is_incomplete(matrix.n_rows);
  std::vector<uint32_t> tested;
  for (size_t node = 0; node < tree.size(); ++node) {
    const uint32_t feature = tree[node].feature;
    if (!tree[node].is_leaf() && !std::exchange(is_tested[feature], 1)) tested.push_back(feature);
  }
  for (size_t row = 0; row < matrix.n_rows; ++row) {
    bool lacks = false;
    if (matrix.is_sparse()) {
      matrix.for_stored(
          row, [&](size_t at, double value) { lacks |= is_tested[at] && is_missing(value); });
    } else {
      for (const uint32_t column : tested) lacks |= is_missing(matrix.at(row, column));
    }
    is_incomplete[row] = lacks;
  }
  return is_incomplete;
}

}  // namespace

void ClassSums::reset(size_t n_classes) {
  weights.assign(n_classes, 0);
  complete_weights.assign(n_classes, 0);
  counts.assign(n_classes, 0);
}

double ClassSums::weight() const { return std::accumulate(weights.begin(), weights.end(), 0.0); }

Flow::Flow(const Tree& tree, const TrainingRows& rows)
    : rows_(rows), is_incomplete_(find_incomplete(tree, rows.matrix)) {
  for (uint32_t row = 0; row < rows.matrix.n_rows; ++row) {
    if (static_cast<size_t>(rows.labels[row]) >= rows.class_weights.size()) {
      throw std::invalid_argument("A class is out of range.");
    }
    const double weight = rows.weight.empty() ? 1 : rows.weight[row];
    if (weight > 0) parts.push_back({row, weight});
  }
}

size_t Flow::copy(Stretch from, double share, size_t top) {
  parts.resize(std::max(parts.size(), top + from.size()));
  for (size_t at = from.start; at < from.stop; ++at) {
    parts[top++] = {parts[at].row, parts[at].weight * share};
  }
  return top;
}

Branch& Flow::add_branch() {
  branches_.resize(std::max(branches_.size(), ++n_branches_));
  Branch& branch = branches_[n_branches_ - 1];
  branch.reset(rows_.class_weights.size());
  branch.share = 0;
  branch.holds_incomplete = false;
  return branch;
}

void Flow::begin() {
  n_branches_ = 0;
  add_branch();
}

void Flow::open(uint32_t child, uint32_t code) {
  if (code >= branch_of_code_.size()) branch_of_code_.resize(code + 1);
  branch_of_code_[code] = static_cast<uint32_t>(n_branches_);
  Branch& branch = add_branch();
  branch.child = child;
  branch.code = code;
}

uint32_t Flow::branch_of_category(double value) {
  if (is_missing(value)) return 0;
  if (value < 0 || value >= MAX_CATEGORIES)
    throw std::invalid_argument("A category is out of range.");
  const auto code = static_cast<uint32_t>(value);
  const uint32_t known = code < branch_of_code_.size() ? branch_of_code_[code] : 0;
  if (known == 0 || known >= n_branches_ || branches_[known].code != code) open(NO_NODE, code);
  return branch_of_code_[code];
}

void Flow::divide(const Tree::Node& test, Stretch stretch) {
  const size_t size = stretch.size();
  moving_.assign(parts.data() + stretch.start, parts.data() + stretch.stop);
  row_.resize(std::max(row_.size(), size));
  branch_.resize(row_.size());
  value_.resize(row_.size());
  for (size_t at = 0; at < size; ++at) row_[at] = moving_[at].row;
  rows_.matrix.read_column(test.feature, {row_.data(), size}, value_.data());
  for (size_t at = 0; at < size; ++at) {
    const double value = value_[at];
    branch_[at] = test.is_categorical() ? branch_of_category(value)
                                        : (value <= test.threshold) + 2 * (value > test.threshold);
  }

  for (size_t at = 0; at < size; ++at) {
    const auto [row, weight] = moving_[at];
    Branch& branch = branches_[branch_[at]];
    const int32_t label = rows_.labels[row];
    ++branch.counts[label];
    branch.weights[label] += weight;
    branch.holds_incomplete |= is_incomplete_[row] != 0;
    branch.complete_weights[label] += is_incomplete_[row] ? 0 : weight;
  }
  size_t placed = stretch.start;
  for (Branch& branch : std::span(branches_).first(n_branches_)) {
    branch.parts = {placed, placed};
    placed += std::accumulate(branch.counts.begin(), branch.counts.end(), size_t{0});
  }
  for (size_t at = 0; at < size; ++at) parts[branches_[branch_[at]].parts.stop++] = moving_[at];
}

void Flow::share_out() {
  if (missing().parts.size() == 0) return;
  double known = 0;
  for (const Branch& branch : branches()) known += branch.weight();
  for (Branch& branch : branches()) {
    const double own = branch.weight();
    branch.holds_incomplete = true;
    if (!(own > C45_EPSILON * known)) continue;
    branch.share = own / known;
    for (size_t label = 0; label < branch.weights.size(); ++label) {
      branch.weights[label] += branch.share * missing().weights[label];
      branch.counts[label] += missing().counts[label];
    }
  }
}

}  // namespace jaxtree
