// The sorted scan: score every cut of a column in order, and keep the first of the best.
#pragma once

#include <optional>

#include "scan/cut_block.hpp"

namespace jaxtree {

// The splits that may yet win a node. Ties are not transitive, so it takes all columns to tell.
class Candidates {
 public:
  Candidates(const Problem& problem, const Node& node, bool every_column, double floor = LOWEST)
      : problem_(problem), tie_scale_(node.tie_scale), every_column_(every_column), floor_(floor) {}

  std::vector<Split> splits;

  bool every_column() const { return every_column_; }
  // A cut that scores less cannot matter.
  double floor() const { return floor_; }
  // False if a lower column has scored as much, and would win the tie.
  bool could_win(uint32_t column, double score) const {
    return every_column_ || problem_.draws_ties || splits.empty() ||
           splits.back().column > column || splits.back().score < score;
  }
  void add(Split split);

 private:
  const Problem& problem_;
  double tie_scale_;
  bool every_column_;
  double floor_;
};

template <class Int>
class ColumnScan {
 public:
  CutBlock<Int> block;

  void begin_node(const Worker& worker, const Problem& problem, const Entries& entries,
                  const Node& node);
  // Call once the block has the column's missing rows.
  void begin_cuts(uint32_t column, const Candidates& rivals);
  // Go on over these items, with a cut after each that is marked. It may clear marks.
  void scan(std::span<const Item> items, uint8_t* is_cut);
  // A cut at the block's running sums, with `low` for the largest value on its left.
  void try_cut(double low);
  // List the column's cut, unless it cannot win.
  void finish(const Matrix& matrix, Candidates& candidates);

 private:
  // A cut that beats all before it in the column.
  struct Record {
    double score;
    double with_missing_right;
    int64_t left_weight;
    // The last item on its left; with none, `low` is the largest value there.
    const Item* last;
    double low;
  };

  void judge(const Item* items, double low);
  template <class Formulas>
  void screen(std::span<const Item> items, uint8_t* is_cut);

  const Worker* worker_ = nullptr;
  const Problem* problem_ = nullptr;
  const Entries* entries_ = nullptr;
  const Node* node_ = nullptr;
  uint32_t column_ = 0;
  int n_sides_ = 1;
  bool counts_cuts_ = false;
  double floor_ = LOWEST;
  int64_t n_cuts_ = 0;
  std::vector<Record> records_;
  // With the missing rows on the right, and on the left.
  std::array<std::array<double, CutBlock<Int>::MOST_CUTS>, 2> scores_;

  // For `screen`.
  Sums<Int> through_;
  std::vector<int64_t> class_weight_;
  std::vector<double> class_term_;
  std::array<Buffer<double>, 2> rough_scores_;
};

}  // namespace jaxtree
