// Scoring and bounding many cuts of one column at once.
//
// The block has a row for each statistic and a position for each cut. Each loop runs along the
// cuts and calls a criterion's formula, so the compiler turns it into vector instructions.
#pragma once

#include "table/node.hpp"

namespace jaxtree {

// Statistics with the weight and the rows at hand. Without a count of rows, those are the weight.
template <class Int>
struct Sums {
  std::vector<Int> of;
  Int weight = 0;
  Int rows = 0;
};

// The edges of all bins fit a block with up to so many sums.
constexpr size_t MOST_BINNED_SUMS = 124;

template <class Int>
class CutBlock {
 public:
  // All the edges of a column's bins fit, and the rows of two classes stay in the first cache.
  static constexpr size_t MOST_CUTS = MAX_BINS + 8;

  // What a cut divides, the rows whose value is missing, and the known rows so far.
  Sums<Int> total, missing, running;
  // The sums that can add to a score: a class that the node lacks cannot.
  std::vector<uint32_t> present;
  // The node's, as they apply to this column.
  Limits limits;
  // Of the filled cuts, their number, and for each the last item on its left.
  size_t size = 0;
  std::array<uint32_t, MOST_CUTS> item;

  void begin_node(const Problem& problem, const Node& node);
  // Start with nothing missing and nothing on the left.
  void begin_column(size_t column);
  // Call once `missing` is complete. Returns on how many sides those rows are to be tried.
  int settle_missing();

  void clear(Sums<Int>& sums) const;
  void add(const Entries& entries, std::span<const Item> items, Sums<Int>& sums) const;
  void assign(const Int* stats, Sums<Int>& sums) const;
  // Set `running` to all known rows but these.
  void run_up_to(const Entries& entries, std::span<const Item> rest);

  // How many items `fill_from_items` takes at a time.
  size_t capacity() const { return capacity_; }
  // Add the items to `running`, with a cut after each that is marked.
  void fill_from_items(const Entries& entries, std::span<const Item> items, const uint8_t* is_cut);
  // One cut, at `running` as it stands.
  void fill_from_running();
  // A cut after each of these bins of a histogram.
  void fill_from_edges(const Int* histogram, std::span<const uint32_t> bins);
  void send_missing_left();

  // For cuts in no order and of several columns, whose left sides the caller fills in.
  struct Statistic {
    // As `Entries::read_amounts` takes it.
    size_t place;
    Int total;
    Int* left;
  };
  std::vector<Statistic> statistics;
  void begin_lanes(size_t n_cuts);
  // Those that break a limit get minus infinity.
  void score_allowed(double* scores) const;

  Int left_weight(size_t cut) const { return weight_[cut]; }
  // Score the cuts, free of any limit. Returns whether any reaches `floor`.
  bool score(double* scores, double floor) const;
  // Give minus infinity to the cuts that break a limit.
  void forbid(double* scores) const;
  // Bound the allowed cuts between each filled one and the next, given their free scores.
  void bound(const double* scores, double* bounds) const;

 private:
  Int* left(size_t sum) { return &left_[sum * capacity_]; }
  const Int* left(size_t sum) const { return &left_[sum * capacity_]; }
  Int* left_of_cut(size_t cut) { return &left_[cut * present.size()]; }
  const Int* left_of_cut(size_t cut) const { return &left_[cut * present.size()]; }
  const Int* left_rows() const { return layout_.counted ? rows_.data() : weight_.data(); }
  void assign_total();
  void fill_two_classes(const Entries& entries, std::span<const Item> items, const uint8_t* is_cut);
  void fill_classes(const Entries& entries, std::span<const Item> items, const uint8_t* is_cut);
  void fill_targets(const Entries& entries, std::span<const Item> items, const uint8_t* is_cut);
  void fill_many_targets(const Entries& entries, std::span<const Item> items,
                         const uint8_t* is_cut);
  template <class Formulas>
  bool score_by(double* scores, double floor) const;
  template <class Formulas>
  void bound_by(const double* scores, double* bounds) const;

  const Problem* problem_ = nullptr;
  const Node* node_ = nullptr;
  Layout layout_;
  int direction_ = 0;
  size_t capacity_ = 0;
  // A row for each present sum; or, transposed, for each cut.
  Buffer<Int> left_;
  bool is_transposed_ = false;
  std::array<Int, MOST_CUTS> weight_, rows_, spread_;
};

}  // namespace jaxtree
