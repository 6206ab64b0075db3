#include "predict/walk.hpp"

#include <array>
#include <cstring>
#include <map>

#include "support/processor.hpp"

namespace jaxtree {
namespace {

// A split's table of this many codes for each that it saw is no larger than a search tree would
// be. One that saw fewer is searched, so memory follows what each split saw.
constexpr size_t CODES_PER_LISTED = 64;
// Rows that take their steps in turn, so that the processor overlaps their waits for memory.
constexpr size_t IN_TURN = 64;
// Steps between two looks at which rows have stopped. Looking every 4 took up to a fifth longer.
constexpr size_t STEPS_PER_LOOK = 12;
// After so many steps, a cache line of the next rows is asked for: 28 float32 each in 6 levels.
constexpr size_t STEPS_PER_LINE = 3;
constexpr size_t LINE_BYTES = 64;
// Rough nanoseconds.
constexpr double STEP_COST = 2;
constexpr double BYTE_COST = 0.3;

// Copying a size that is known at compile time takes one instruction.
template <size_t Bytes>
void copy_items(const LookUp& items, size_t first, std::span<const uint32_t> nodes) {
  const size_t bytes = Bytes ? Bytes : items.item_bytes;
  std::byte* to = items.by_row + first * bytes;
  for (const uint32_t node : nodes) {
    std::memcpy(to, items.by_node + node * bytes, bytes);
    to += bytes;
  }
}

}  // namespace

Walker::Walker(const Tree& tree)
    : tree_(tree), slots_(tree.size()), node_of_slot_(tree.size()), slot_if_missing_(tree.size()) {
  uint32_t placed = 1;
  bool has_categories = false;
  for (uint32_t at = 0; at < slots_.size(); ++at) {
    const Tree::Node& node = tree[node_of_slot_[at]];
    slots_[at] = {INFINITE, 0, at};
    slot_if_missing_[at] =
        node.is_leaf() || node.missing_branch < 0 ? at : placed + node.missing_branch;
    if (node.is_leaf()) continue;
    slots_[at] = {node.threshold, node.feature, placed};
    for (const uint32_t child : tree.children(node)) node_of_slot_[placed++] = child;
    has_categories |= node.is_categorical();
  }
  if (has_categories) lay_out_tables();
}

void Walker::lay_out_tables() {
  std::map<uint32_t, std::vector<uint32_t>> slots_by_feature;
  for (uint32_t at = 0; at < slots_.size(); ++at) {
    if (is_missing(slots_[at].threshold)) slots_by_feature[slots_[at].feature].push_back(at);
  }
  tables_.resize(slots_.size());
  branches_.resize(1);
  const auto node_of = [&](uint32_t slot) -> const Tree::Node& {
    return tree_[node_of_slot_[slot]];
  };
  for (auto& [feature, splits] : slots_by_feature) {
    size_t n_codes = 0;
    for (const uint32_t slot : splits) {
      const auto listed = tree_.categories(node_of(slot));
      if (!listed.empty()) n_codes = std::max<size_t>(n_codes, listed.back().code + 1);
      tables_[slot].last_code = std::numeric_limits<float>::quiet_NaN();
    }
    std::erase_if(splits, [&](uint32_t slot) {
      const Tree::Node& node = node_of(slot);
      return n_codes >= CODES_PER_LISTED * node.n_categories || node.n_children > INT8_MAX;
    });
    const size_t start = branches_.size(), stride = splits.size();
    branches_.resize(start + (n_codes + 2) * stride);
    int8_t* unseen = branches_.data() + start;
    for (size_t at = 0; at < stride; ++at) unseen[at] = int8_t(node_of(splits[at]).unseen_branch);
    for (size_t row = 1; row < n_codes + 2; ++row)
      std::copy_n(unseen, stride, unseen + row * stride);
    for (size_t at = 0; at < stride; ++at) {
      tables_[splits[at]] = {start + at, static_cast<uint32_t>(stride),
                             static_cast<float>(n_codes)};
      for (const auto [code, branch] : tree_.categories(node_of(splits[at]))) {
        unseen[(code + 1) * stride + at] = static_cast<int8_t>(branch);
      }
    }
  }
}

template <Walker::Allows Allowed>
uint32_t Walker::step(uint32_t from, double value) const {
  const Slot& slot = slots_[from];
  // Arithmetic in place of branches, which the values would make hard to predict.
  uint32_t next = slot.first_child + (value > slot.threshold);
  if constexpr (Allowed != Allows::Numbers) {
    next += (slot_if_missing_[from] - next) & -uint32_t{is_missing(value)};
  }
  if constexpr (Allowed == Allows::Categories) {
    // Every slot reads a table, since the processor could not guess which ones have their own.
    const BranchTable& table = tables_[from];
    int64_t branch = 0;
    if (is_missing(table.last_code)) [[unlikely]] {
      branch = tree_.branch(tree_[node_of_slot_[from]], value);
    } else {
      const double code = std::min<double>(table.last_code, std::max(-1.0, value));
      branch = branches_[table.start + static_cast<int64_t>(code + 1) * table.stride];
    }
    branch &= int64_t{is_missing(value)} - 1;
    return branch < 0 ? from : next + static_cast<uint32_t>(branch);
  }
  return next;
}

// `cells` points to the first of at most `IN_TURN` rows. False if they hold more than is allowed.
template <Walker::Allows Allowed, class Real>
bool Walker::walk_dense(const Matrix& matrix, const Real* cells, std::span<uint32_t> ends) const {
  const size_t row_stride = matrix.row_stride, column_stride = matrix.column_stride;
  std::array<uint32_t, IN_TURN> row, slot{};
  std::array<const Real*, IN_TURN> of_row;
  size_t n_moving = ends.size();
  for (uint32_t at = 0; at < n_moving; ++at) {
    row[at] = at;
    of_row[at] = cells + at * row_stride;
  }
  bool is_allowed = true;
  const auto step_of = [&](size_t at) {
    const double value = of_row[at][slots_[slot[at]].feature * column_stride];
    if constexpr (Allowed == Allows::Numbers) is_allowed &= !is_missing(value);
    return step<Allowed>(slot[at], value);
  };
  // As a number, since the next rows may lie past the table's end.
  auto ahead = reinterpret_cast<uintptr_t>(cells) + IN_TURN * row_stride * sizeof(Real);
  const uintptr_t end_ahead = ahead + IN_TURN * row_stride * sizeof(Real);

  for (size_t level = 1; level <= tree_.depth() && n_moving > 0; ++level) {
    if (level % STEPS_PER_LOOK != 0) {
      size_t at = 0;
      for (; ahead < end_ahead && at + STEPS_PER_LINE <= n_moving; ahead += LINE_BYTES) {
        prefetch(reinterpret_cast<const void*>(ahead));  // NOLINT(performance-no-int-to-ptr)
        for (size_t count = 0; count < STEPS_PER_LINE; ++count, ++at) slot[at] = step_of(at);
      }
      for (; at < n_moving; ++at) slot[at] = step_of(at);
      continue;
    }
    size_t n_kept = 0;
    for (size_t at = 0; at < n_moving; ++at) {
      const uint32_t from = slot[at], reached = ends[row[at]] = step_of(at);
      row[n_kept] = row[at];
      of_row[n_kept] = of_row[at];
      slot[n_kept] = reached;
      n_kept += reached != from;
    }
    n_moving = n_kept;
  }
  for (size_t at = 0; at < n_moving; ++at) ends[row[at]] = slot[at];
  return is_allowed;
}

// A shallow tree searches each row for its few columns, and a deep one has the row spread out.
void Walker::walk_sparse(const Matrix& matrix, size_t first, std::span<uint32_t> ends,
                         std::vector<double>& dense_row) const {
  for (size_t row = first; row < first + ends.size(); ++row) {
    const auto n_stored = static_cast<size_t>(matrix.row_start[row + 1] - matrix.row_start[row]);
    const bool spreads = n_stored < 8 * tree_.depth() && matrix.n_rows > IN_TURN;
    if (spreads) {
      dense_row.resize(matrix.n_columns);
      matrix.for_stored(row, [&](size_t column, double value) { dense_row[column] = value; });
    }
    uint32_t slot = 0;
    for (uint32_t from = 1; from != slot;) {
      from = slot;
      const uint32_t column = slots_[from].feature;
      const double value = spreads ? dense_row[column] : matrix.at(row, column);
      slot = tables_.empty() ? step<Allows::Missing>(from, value)
                             : step<Allows::Categories>(from, value);
    }
    ends[row - first] = slot;
    if (spreads) matrix.for_stored(row, [&](size_t column, double) { dense_row[column] = 0; });
  }
}

void Walker::look_up(Worker& worker, const Matrix& matrix, const LookUp& items) const {
  const double step_cost = matrix.is_sparse() ? 8 * STEP_COST : STEP_COST;
  const double row_cost = step_cost * double(tree_.depth()) + BYTE_COST * double(items.item_bytes);
  const double cost = row_cost * static_cast<double>(matrix.n_rows);
  worker.for_ranges(matrix.n_rows, cost, [&](Worker&, size_t begin, size_t stop) {
    std::array<uint32_t, IN_TURN> room;
    std::vector<double> dense_row;
    bool has_missing = false;
    for (size_t first = begin; first < stop; first += IN_TURN) {
      const std::span ends(room.data(), std::min(IN_TURN, stop - first));
      if (matrix.is_sparse()) {
        walk_sparse(matrix, first, ends, dense_row);
      } else {
        matrix.with_cells([&](const auto* cells) {
          cells += first * matrix.row_stride;
          if (!tables_.empty()) {
            walk_dense<Allows::Categories>(matrix, cells, ends);
          } else if (has_missing || !walk_dense<Allows::Numbers>(matrix, cells, ends)) {
            has_missing = true;
            walk_dense<Allows::Missing>(matrix, cells, ends);
          }
        });
      }
      for (uint32_t& end : ends) end = node_of_slot_[end];
      switch (items.item_bytes) {
        case 8:
          copy_items<8>(items, first, ends);
          break;
        case 16:
          copy_items<16>(items, first, ends);
          break;
        default:
          copy_items<0>(items, first, ends);
      }
    }
  });
}

}  // namespace jaxtree
