#include "scan/scan.hpp"

namespace jaxtree {
namespace {

// Up to this many classes in a node, scoring every cut is quicker than screening them.
constexpr size_t FEW_CLASSES = 3;
// Per item and unit of weight: a rounding of each side's sum, which is under 45 times the weight.
constexpr double ROUNDING = 0x1p-44;
// The ties of a score are narrower than the rounding of so many items.
constexpr size_t TIE_ITEMS = 1 << 12;
constexpr size_t BLOCKS_PER_CHECK = 16;
constexpr size_t ITEMS_PER_CHECK = 1 << 16;

}  // namespace

void Candidates::add(Split split) {
  if (!every_column_) floor_ = larger(floor_, problem_.open_floor(split.score, tie_scale_));
  while (!splits.empty() && splits.back().score < floor_) splits.pop_back();
  splits.push_back(std::move(split));
}

template <class Int>
void ColumnScan<Int>::begin_node(const Worker& worker, const Problem& problem,
                                 const Entries& entries, const Node& node) {
  worker_ = &worker;
  problem_ = &problem;
  entries_ = &entries;
  node_ = &node;
  block.begin_node(problem, node);
}

template <class Int>
void ColumnScan<Int>::begin_cuts(uint32_t column, const Candidates& rivals) {
  column_ = column;
  n_sides_ = block.settle_missing();
  counts_cuts_ = rivals.every_column();
  floor_ = rivals.floor();
  n_cuts_ = 0;
  records_.clear();
}

template <class Int>
void ColumnScan<Int>::scan(std::span<const Item> items, uint8_t* is_cut) {
  if (block.present.size() > FEW_CLASSES && problem_->layout.n_outputs == 1 && !counts_cuts_ &&
      !items.empty()) {
    problem_->with_criterion([&]<class Formulas>(Formulas) {
      if constexpr (ForClasses<Formulas>) screen<Formulas>(items, is_cut);
    });
    if (std::find(is_cut, is_cut + items.size(), 1) == is_cut + items.size()) {
      std::swap(block.running, through_);
      return;
    }
  }
  for (size_t first = 0, n_blocks = 0; first < items.size(); first += block.capacity()) {
    if (++n_blocks % BLOCKS_PER_CHECK == 0) worker_->check();
    const auto some = items.subspan(first, std::min(block.capacity(), items.size() - first));
    block.fill_from_items(*entries_, some, is_cut + first);
    if (block.size > 0) judge(some.data(), NO_VALUE);
  }
}

template <class Int>
void ColumnScan<Int>::try_cut(double low) {
  block.fill_from_running();
  judge(nullptr, low);
}

template <class Int>
void ColumnScan<Int>::judge(const Item* items, double low) {
  bool any_high = false;
  for (int side = 0; side < n_sides_; ++side) {
    if (side == 1) block.send_missing_left();
    if (!block.score(scores_[side].data(), floor_)) continue;
    block.forbid(scores_[side].data());
    any_high = true;
  }
  if (!any_high) return;

  const double* missing_right = scores_[0].data();
  double* scores = scores_[n_sides_ - 1].data();
  const size_t count = block.size;
  if (n_sides_ == 2) {
    for (size_t cut = 0; cut < count; ++cut) scores[cut] = larger(scores[cut], missing_right[cut]);
  }
  if (counts_cuts_) {
    for (size_t cut = 0; cut < count; ++cut) n_cuts_ += scores[cut] > -INFINITE;
  }
  double leading = records_.empty() ? -INFINITE : records_.back().score, best = leading;
  for (size_t cut = 0; cut < count; ++cut) best = larger(best, scores[cut]);
  if (best < floor_ || best == leading) return;

  const double bar = larger(floor_, problem_->tie_floor(best, node_->tie_scale));
  if (leading < bar) records_.clear();
  const int64_t sent_left = n_sides_ == 2 ? block.missing.weight : 0;
  for (size_t cut = 0; cut < count && leading < best; ++cut) {
    if (scores[cut] < bar || scores[cut] <= leading) continue;
    leading = scores[cut];
    records_.push_back({leading, missing_right[cut], block.left_weight(cut) - sent_left,
                        items ? items + block.item[cut] : nullptr, low});
  }
}

template <class Int>
void ColumnScan<Int>::finish(const Matrix& matrix, Candidates& candidates) {
  if (records_.empty() || !candidates.could_win(column_, records_.back().score)) return;
  const double floor = problem_->tie_floor(records_.back().score, node_->tie_scale);
  const Record* winner = records_.data();
  while (winner->score < floor && winner != &records_.back()) ++winner;

  Split split;
  split.column = column_;
  split.score = counts_cuts_ ? winner->score : records_.back().score;
  split.low = winner->last ? matrix.at(entries_->row[node_->start + winner->last->place], column_)
                           : winner->low;
  split.missing_left = winner->with_missing_right < floor;
  if (counts_cuts_) {
    const Layout& layout = problem_->layout;
    split.left_weight = winner->left_weight;
    split.n_cuts = n_cuts_;
    if (block.missing.weight > 0) {
      split.missing.assign(block.missing.of.begin(), block.missing.of.end());
      split.missing.resize(layout.width());
      if (layout.n_classes == 0) split.missing[layout.n_outputs] = block.missing.weight;
      if (layout.counted) split.missing.back() = block.missing.rows;
    }
  }
  candidates.add(std::move(split));
}

// Rule out most cuts among many classes, in a time that does not grow with their number.
//
// A side's score depends on its classes only through a sum over them, and a row that joins it
// changes one term. That running sum rounds and cancels, so it decides nothing: the cuts that come
// near its best are then scored as any others.
template <class Int>
template <class Formulas>
void ColumnScan<Int>::screen(std::span<const Item> items, uint8_t* is_cut) {
  const Sums<Int>& total = block.total;
  const Sums<Int>& before = block.running;
  through_ = before;
  block.add(*entries_, items, through_);
  class_weight_.resize(total.of.size());
  class_term_.resize(total.of.size());

  double terms = 0;
  int64_t weight = 0;
  const auto start_side = [&](const auto& weight_of_class) {
    terms = 0;
    weight = 0;
    for (const uint32_t label : block.present) {
      weight += class_weight_[label] = weight_of_class(label);
      terms += class_term_[label] = Formulas::class_term(double(class_weight_[label]));
    }
  };
  const auto join_side = [&](Item item) {
    if (item.place % ITEMS_PER_CHECK == ITEMS_PER_CHECK - 1) worker_->check();
    const size_t entry = node_->start + item.place, label = entries_->label[entry];
    const int64_t own = entries_->weight(entry);
    weight += own;
    const double term = Formulas::class_term(static_cast<double>(class_weight_[label] += own));
    terms += term - std::exchange(class_term_[label], term);
  };
  const auto side_score = [&] { return Formulas::side_score(terms, static_cast<double>(weight)); };

  start_side([&](uint32_t label) { return total.of[label]; });
  const double offset = Formulas::offset(terms, static_cast<double>(weight));
  const bool is_counted = problem_->layout.counted;
  double best = floor_ + offset;
  for (int side = 0; side < n_sides_; ++side) {
    double* rough = rough_scores_[side].reserve(items.size());
    // Each side grows from its own end, so that its rounding is in proportion to its weight.
    start_side([&](uint32_t label) {
      return total.of[label] - through_.of[label] - side * block.missing.of[label];
    });
    for (size_t at = items.size(); at-- > 0;) {
      rough[at] = is_cut[at] ? side_score() : 0;
      join_side(items[at]);
    }
    start_side([&](uint32_t label) { return before.of[label] + side * block.missing.of[label]; });
    int64_t rows = before.rows + side * block.missing.rows;
    for (size_t at = 0; at < items.size(); ++at) {
      join_side(items[at]);
      rows = is_counted ? rows + 1 : weight;
      const bool is_allowed =
          is_cut[at] && block.limits.admits(std::min(weight, total.weight - weight),
                                            std::min(rows, total.rows - rows));
      rough[at] = is_allowed ? rough[at] + side_score() : -INFINITE;
      best = larger(best, rough[at]);
    }
  }

  const size_t n_roundings = items.size() + block.present.size() + TIE_ITEMS;
  const double floor = best - ROUNDING * static_cast<double>(n_roundings) * real(total.weight);
  for (size_t at = 0; at < items.size(); ++at) {
    is_cut[at] = larger(rough_scores_[0][at], rough_scores_[n_sides_ - 1][at]) > floor;
  }
}

template class ColumnScan<int32_t>;
template class ColumnScan<int64_t>;

}  // namespace jaxtree
