#include "scan/cut_block.hpp"

#include "support/processor.hpp"

namespace jaxtree {
namespace {

// With many sums, a block takes fewer cuts and so stays in the second cache.
constexpr size_t BLOCK_SUMS = MOST_BINNED_SUMS * CutBlock<int64_t>::MOST_CUTS;
constexpr size_t FEWEST_CUTS = 32;

// From so many outputs on, the loops run along the outputs and not along the cuts.
constexpr size_t MANY_OUTPUTS = 16;

// The score of the cut that sends this weight left, with so much of class 1.
template <class Formulas, class Int>
double two_class_score(Int a, Int ones, Int weight, Int all_ones) {
  const Int b = weight - a;
  return Formulas::combine(Formulas::template two_terms<Int>(ones, all_ones - ones, a, b), a, b);
}

// The sum of the outputs' terms, in an order that no width of vectors changes.
template <class Formulas, class Int>
double sum_terms(const Int* left, std::span<const Int> total, Int a, Int b) {
  constexpr size_t AT_ONCE = 8;
  const auto term = [=](size_t at) {
    return Formulas::template term<Int>(left[at], total[at] - left[at], a, b);
  };
  std::array<double, AT_ONCE> sums{};
  size_t first = 0;
  for (; first + AT_ONCE <= total.size(); first += AT_ONCE) {
#pragma omp simd
    for (size_t at = 0; at < AT_ONCE; ++at) sums[at] += term(first + at);
  }
  for (; first < total.size(); ++first) sums[0] += term(first);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

// Whether sums of this width can be the criterion's. It spares compiling the others.
template <class Formulas, class Int>
constexpr bool SCORES = !std::is_same_v<Formulas, AbsoluteError> &&
                        (ForClasses<Formulas> || std::is_same_v<Int, int64_t>);

}  // namespace

template <class Int>
void CutBlock<Int>::begin_node(const Problem& problem, const Node& node) {
  problem_ = &problem;
  node_ = &node;
  layout_ = problem.layout;
  const size_t n_sums = layout_.n_sums();
  for (Sums<Int>* sums : {&total, &missing, &running}) sums->of.assign(n_sums, 0);
  assign_total();
  missing.weight = missing.rows = 0;
  present.clear();
  for (uint32_t sum = 0; sum < n_sums; ++sum) {
    if (node.total[sum] > 0 || layout_.n_classes <= 2) present.push_back(sum);
  }
  capacity_ = std::clamp(BLOCK_SUMS / std::max<size_t>(present.size(), 1), FEWEST_CUTS, MOST_CUTS);
  left_.reserve(present.size() * capacity_);
  limits = node.limits;
}

template <class Int>
void CutBlock<Int>::assign_total() {
  const int64_t* stats = node_->total.data();
  std::copy_n(stats, total.of.size(), total.of.begin());
  total.weight = static_cast<Int>(layout_.weight(stats));
  total.rows = layout_.counted ? static_cast<Int>(node_->size) : total.weight;
}

template <class Int>
void CutBlock<Int>::clear(Sums<Int>& sums) const {
  for (const uint32_t sum : present) sums.of[sum] = 0;
  sums.weight = sums.rows = 0;
}

template <class Int>
void CutBlock<Int>::begin_column(size_t column) {
  if (missing.weight != 0) {
    clear(missing);
    if (problem_->missing_apart) assign_total();
  }
  clear(running);
  direction_ = problem_->direction[column];
}

template <class Int>
int CutBlock<Int>::settle_missing() {
  if (!problem_->missing_apart) return missing.weight > 0 ? 2 : 1;
  for (const uint32_t sum : present) total.of[sum] -= missing.of[sum];
  total.weight -= missing.weight;
  total.rows -= missing.rows;
  limits.min_weight =
      problem_->least_side_weight(real(total.weight), real(total.rows), node_->limits);
  return 1;
}

template <class Int>
void CutBlock<Int>::add(const Entries& entries, std::span<const Item> items,
                        Sums<Int>& sums) const {
  const size_t n_outputs = layout_.n_outputs;
  Int added = 0;
  for (const Item own : items) {
    const size_t entry = node_->start + own.place;
    const auto weight = static_cast<Int>(entries.weight(entry));
    for (size_t output = 0; output < n_outputs; ++output) {
      if (layout_.n_classes) {
        sums.of[output * layout_.n_classes + entries.label[entry * n_outputs + output]] += weight;
      } else {
        sums.of[output] += static_cast<Int>(entries.amount[entry * entries.n_amounts() + output]);
      }
    }
    added += weight;
  }
  sums.weight += added;
  sums.rows += layout_.counted ? static_cast<Int>(items.size()) : added;
}

template <class Int>
void CutBlock<Int>::assign(const Int* stats, Sums<Int>& sums) const {
  for (const uint32_t sum : present) sums.of[sum] = stats[sum];
  sums.weight = layout_.weight(stats);
  sums.rows = layout_.counted ? stats[layout_.width() - 1] : sums.weight;
}

template <class Int>
void CutBlock<Int>::run_up_to(const Entries& entries, std::span<const Item> rest) {
  clear(running);
  add(entries, rest, running);
  // Rows that are set apart have left the total already.
  const Int in_total = problem_->missing_apart ? 0 : 1;
  for (const uint32_t sum : present) {
    running.of[sum] = total.of[sum] - in_total * missing.of[sum] - running.of[sum];
  }
  running.weight = total.weight - in_total * missing.weight - running.weight;
  running.rows = total.rows - in_total * missing.rows - running.rows;
}

template <class Int>
void CutBlock<Int>::fill_from_items(const Entries& entries, std::span<const Item> items,
                                    const uint8_t* is_cut) {
  is_transposed_ = layout_.n_classes == 0 && layout_.n_outputs >= MANY_OUTPUTS;
  if (is_transposed_) {
    vectorised([&] { fill_many_targets(entries, items, is_cut); });
  } else if (layout_.has_two_classes()) {
    fill_two_classes(entries, items, is_cut);
  } else if (layout_.n_classes) {
    fill_classes(entries, items, is_cut);
  } else {
    fill_targets(entries, items, is_cut);
  }
  if (layout_.counted) {
    for (size_t cut = 0; cut < size; ++cut) rows_[cut] = running.rows + Int(item[cut] + 1);
  }
  running.rows = layout_.counted ? running.rows + static_cast<Int>(items.size()) : running.weight;
}

// Each item writes to the next position, and only one before a cut moves on: no branch.
template <class Int>
void CutBlock<Int>::fill_two_classes(const Entries& entries, std::span<const Item> items,
                                     const uint8_t* is_cut) {
  const uint16_t* labels = entries.label.data() + node_->start;
  const auto fill = [&](auto weight_at) {
    Int* left_ones = left(1);
    Int ones = running.of[1], weight = running.weight;
    size_t count = 0;
    for (size_t at = 0; at < items.size(); ++at) {
      const uint32_t place = items[at].place;
      const Int own = weight_at(place);
      left_ones[count] = ones += own * labels[place];
      weight_[count] = weight += own;
      item[count] = static_cast<uint32_t>(at);
      count += is_cut[at];
    }
    running.of[0] = weight - ones;
    running.of[1] = ones;
    running.weight = weight;
    size = count;
  };
  if (layout_.weighted) {
    fill([weights = &entries.amount[node_->start]](size_t place) { return Int(weights[place]); });
  } else {
    fill([](size_t) { return Int{1}; });
  }
}

// An item adds to one class of each output, so this costs little where cuts are few.
template <class Int>
void CutBlock<Int>::fill_classes(const Entries& entries, std::span<const Item> items,
                                 const uint8_t* is_cut) {
  const size_t n_outputs = layout_.n_outputs, n_classes = layout_.n_classes;
  Int* so_far = running.of.data();
  Int weight = running.weight;
  size_t count = 0;
  for (size_t at = 0; at < items.size(); ++at) {
    const size_t entry = node_->start + items[at].place;
    const auto own = static_cast<Int>(entries.weight(entry));
    weight += own;
    for (size_t output = 0; output < n_outputs; ++output) {
      so_far[output * n_classes + entries.label[entry * n_outputs + output]] += own;
    }
    if (!is_cut[at]) continue;
    for (size_t sum = 0; sum < present.size(); ++sum) left(sum)[count] = so_far[present[sum]];
    weight_[count] = weight;
    item[count++] = static_cast<uint32_t>(at);
  }
  running.weight = weight;
  size = count;
}

template <class Int>
void CutBlock<Int>::fill_targets(const Entries& entries, std::span<const Item> items,
                                 const uint8_t* is_cut) {
  const size_t stride = entries.n_amounts(), n_outputs = layout_.n_outputs;
  const int64_t* amounts = &entries.amount[node_->start * stride];
  Int* first_output = left(0);
  Int sum = running.of[0], weight = running.weight;
  size_t count = 0;
  for (size_t at = 0; at < items.size(); ++at) {
    const int64_t* own = amounts + items[at].place * stride;
    first_output[count] = sum += static_cast<Int>(own[0]);
    weight_[count] = weight += static_cast<Int>(own[n_outputs]);
    item[count] = static_cast<uint32_t>(at);
    count += is_cut[at];
  }
  running.of[0] = sum;
  running.weight = weight;
  size = count;
  for (size_t output = 1; output < n_outputs; ++output) {
    Int* to = left(output);
    sum = running.of[output];
    for (size_t at = 0; at < items.size(); ++at) {
      *to = sum += static_cast<Int>(amounts[items[at].place * stride + output]);
      to += is_cut[at];
    }
    running.of[output] = sum;
  }
}

template <class Int>
void CutBlock<Int>::fill_many_targets(const Entries& entries, std::span<const Item> items,
                                      const uint8_t* is_cut) {
  const size_t n_outputs = layout_.n_outputs;
  const Int* so_far = running.of.data();
  size = 0;
  for (size_t at = 0; at < items.size(); ++at) {
    const int64_t* own = &entries.amount[(node_->start + items[at].place) * entries.n_amounts()];
    Int* sums = left_of_cut(size);
#pragma omp simd
    for (size_t output = 0; output < n_outputs; ++output)
      sums[output] = so_far[output] + Int(own[output]);
    so_far = sums;
    weight_[size] = running.weight += static_cast<Int>(own[n_outputs]);
    item[size] = static_cast<uint32_t>(at);
    size += is_cut[at];
  }
  if (!items.empty()) std::copy_n(so_far, n_outputs, running.of.begin());
}

template <class Int>
void CutBlock<Int>::fill_from_running() {
  is_transposed_ = false;
  for (size_t sum = 0; sum < present.size(); ++sum) left(sum)[0] = running.of[present[sum]];
  weight_[0] = running.weight;
  rows_[0] = running.rows;
  item[0] = 0;
  size = 1;
}

template <class Int>
void CutBlock<Int>::fill_from_edges(const Int* histogram, std::span<const uint32_t> bins) {
  const size_t width = layout_.width(), count = bins.size();
  is_transposed_ = false;
  const auto read = [&](size_t stat, Int* to) {
    for (size_t cut = 0; cut < count; ++cut) to[cut] = histogram[bins[cut] * width + stat];
    if (bins[0] == MISSING_BIN) to[0] = 0;
  };
  for (size_t sum = 0; sum < present.size(); ++sum) read(present[sum], left(sum));
  if (layout_.n_classes) {
    std::copy_n(left(0), count, weight_.begin());
    for (size_t sum = 1; sum < present.size() && present[sum] < layout_.n_classes; ++sum) {
      const Int* of_class = left(sum);
      for (size_t cut = 0; cut < count; ++cut) weight_[cut] += of_class[cut];
    }
  } else {
    read(layout_.n_outputs, weight_.data());
    read(layout_.n_outputs + 1, spread_.data());
  }
  if (layout_.counted) read(width - 1, rows_.data());
  size = count;
}

template <class Int>
void CutBlock<Int>::send_missing_left() {
  const auto shift = [count = size](Int* row, Int amount) {
    for (size_t cut = 0; cut < count; ++cut) row[cut] += amount;
  };
  // Of two classes, only the second's row and the weight are read.
  for (size_t sum = layout_.has_two_classes() ? 1 : 0; sum < present.size() && !is_transposed_;
       ++sum) {
    shift(left(sum), missing.of[present[sum]]);
  }
  for (size_t cut = 0; cut < size && is_transposed_; ++cut) {
    Int* sums = left_of_cut(cut);
    std::transform(missing.of.begin(), missing.of.end(), sums, sums, std::plus());
  }
  shift(weight_.data(), missing.weight);
  if (layout_.counted) shift(rows_.data(), missing.rows);
}

template <class Int>
void CutBlock<Int>::begin_lanes(size_t n_cuts) {
  is_transposed_ = false;
  size = n_cuts;
  statistics.clear();
  for (size_t sum = layout_.has_two_classes() ? 1 : 0; sum < present.size(); ++sum) {
    statistics.push_back({present[sum], total.of[present[sum]], left(sum)});
  }
  statistics.push_back({Entries::WEIGHT, total.weight, weight_.data()});
  if (layout_.counted && limits.min_rows > 1) {
    statistics.push_back({Entries::ROWS, total.rows, rows_.data()});
  }
}

template <class Int>
void CutBlock<Int>::score_allowed(double* scores) const {
  score(scores, LOWEST);
  const auto require = [=, count = size](const Int* left, Int whole, double least) {
    vectorised([=] {
      for (size_t cut = 0; cut < count; ++cut) {
        scores[cut] =
            real(std::min<Int>(left[cut], whole - left[cut])) < least ? -INFINITE : scores[cut];
      }
    });
  };
  require(weight_.data(), total.weight, larger(limits.min_weight, 1));
  if (limits.min_rows > 1) require(left_rows(), total.rows, real(limits.min_rows));
}

template <class Int>
bool CutBlock<Int>::score(double* scores, double floor) const {
  return problem_->with_criterion([&]<class Formulas>(Formulas) {
    if constexpr (SCORES<Formulas, Int>) {
      return vectorised([&] { return score_by<Formulas>(scores, floor); });
    }
    return false;
  });
}

template <class Int>
template <class Formulas>
bool CutBlock<Int>::score_by(double* scores, double floor) const {
  const Int* a = weight_.data();
  const Int weight = total.weight;
  const size_t count = size;
  int64_t n_high = 0;
  if constexpr (ForClasses<Formulas>) {
    if (layout_.has_two_classes()) {
      const Int* ones = left(1);
      const Int all_ones = total.of[1];
      for (size_t cut = 0; cut < count; ++cut) {
        scores[cut] = two_class_score<Formulas>(a[cut], ones[cut], weight, all_ones);
        n_high += scores[cut] >= floor;
      }
      return n_high > 0;
    }
  } else if (is_transposed_) {
    for (size_t cut = 0; cut < count; ++cut) {
      const Int b = weight - a[cut];
      const double terms = sum_terms<Formulas, Int>(left_of_cut(cut), total.of, a[cut], b);
      scores[cut] = Formulas::combine(terms, a[cut], b);
      n_high += scores[cut] >= floor;
    }
    return n_high > 0;
  }
  // The last sum's pass also combines, so that one output takes one pass.
  const size_t last = present.size() - 1;
  std::fill_n(scores, count, 0.0);
  const auto with_term = [=](const Int* sums, Int whole, size_t cut) {
    return scores[cut] +
           Formulas::template term<Int>(sums[cut], whole - sums[cut], a[cut], weight - a[cut]);
  };
  for (size_t sum = 0; sum < last; ++sum) {
    const Int* sums = left(sum);
    const Int whole = total.of[present[sum]];
    for (size_t cut = 0; cut < count; ++cut) scores[cut] = with_term(sums, whole, cut);
  }
  const Int* sums = left(last);
  const Int whole = total.of[present[last]];
  for (size_t cut = 0; cut < count; ++cut) {
    scores[cut] =
        Formulas::template combine<Int>(with_term(sums, whole, cut), a[cut], weight - a[cut]);
    n_high += scores[cut] >= floor;
  }
  return n_high > 0;
}

// The left side only grows from cut to cut, so those that leave a side too small lie at the ends.
template <class Int>
void CutBlock<Int>::forbid(double* scores) const {
  const Int* rows = left_rows();
  size_t first = 0, stop = size;
  while (first < stop && !limits.admits(weight_[first], rows[first])) scores[first++] = -INFINITE;
  while (first < stop &&
         !limits.admits(total.weight - weight_[stop - 1], total.rows - rows[stop - 1])) {
    scores[--stop] = -INFINITE;
  }
  if (direction_ == 0) return;
  // The last sum is the target's, or the weight of class 1.
  const Int* sums = left(present.size() - 1);
  for (size_t cut = first; cut < stop; ++cut) {
    const double below = real(sums[cut]) / real(weight_[cut]);
    const double above = real(total.of.back() - sums[cut]) / real(total.weight - weight_[cut]);
    if (!limits.keeps_direction(below, above, direction_)) scores[cut] = -INFINITE;
  }
}

template <class Int>
void CutBlock<Int>::bound(const double* scores, double* bounds) const {
  problem_->with_criterion([&]<class Formulas>(Formulas) {
    if constexpr (SCORES<Formulas, Int> && Formulas::BOUNDED) {
      vectorised([&] { bound_by<Formulas>(scores, bounds); });
    } else {
      std::fill_n(bounds, size - 1, INFINITE);
    }
  });
  const Int* rows = left_rows();
  size_t first = 0, stop = size - 1;
  while (first < stop && !limits.admits(weight_[first + 1], rows[first + 1])) {
    bounds[first++] = -INFINITE;
  }
  while (first < stop &&
         !limits.admits(total.weight - weight_[stop - 1], total.rows - rows[stop - 1])) {
    bounds[--stop] = -INFINITE;
  }
}

template <class Int>
template <class Formulas>
void CutBlock<Int>::bound_by(const double* scores, double* bounds) const {
  const Layout layout = layout_;
  const Int* a = weight_.data();
  const Int weight = total.weight;
  const size_t count = size - 1;
  if constexpr (ForClasses<Formulas>) {
    if (layout.has_two_classes()) {
      // A bin's best cut would send one class each way.
      const Int* ones = left(1);
      const Int all_ones = total.of[1];
      for (size_t bin = 0; bin < count; ++bin) {
        const Int ones_inside = ones[bin + 1] - ones[bin];
        bounds[bin] = larger(
            two_class_score<Formulas, Int>(a[bin + 1] - ones_inside, ones[bin], weight, all_ones),
            two_class_score<Formulas, Int>(a[bin] + ones_inside, ones[bin + 1], weight, all_ones));
      }
      return;
    }
  }
  const auto around = [](const Int* sums, Int whole, size_t bin) {
    return AroundBin<Int>{sums[bin], sums[bin + 1] - sums[bin], whole - sums[bin + 1]};
  };
  std::fill_n(bounds, count, 0.0);
  for (size_t sum = 0; sum < present.size(); ++sum) {
    const Int* sums = left(sum);
    const Int whole = total.of[present[sum]];
    for (size_t bin = 0; bin < count; ++bin) {
      bounds[bin] += Formulas::bound_term(layout, around(sums, whole, bin), around(a, weight, bin));
    }
  }
  const Int* spread = layout.n_classes ? a : spread_.data();
  const double span = node_->scale.span, n_outputs = static_cast<double>(layout.n_outputs);
  for (size_t bin = 0; bin < count; ++bin) {
    const double squares = real(spread[bin + 1] - spread[bin]) * span;
    const double edge = larger(scores[bin], scores[bin + 1]);
    bounds[bin] =
        Formulas::combine_bound(n_outputs, bounds[bin], edge, around(a, weight, bin), squares);
  }
}

template class CutBlock<int32_t>;
template class CutBlock<int64_t>;

}  // namespace jaxtree
