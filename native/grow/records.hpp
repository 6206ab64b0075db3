// The nodes and splits of a growing tree, and their numbering. See `grown.py`.
#pragma once

#include <deque>
#include <mutex>

#include "grow/summaries.hpp"

namespace jaxtree {

// The lowest and highest value that monotonic constraints leave.
using ValueBounds = std::array<double, 2>;

struct SplitRecord {
  uint32_t column;
  // For numbers: the values on either side of the cut, and what became of missing ones.
  double low;
  double high;
  bool saw_missing;
  bool missing_left;
};

// A tree numbered depth-first, with an array for each field.
struct FlatTree {
  std::vector<int64_t> parent, n_rows;
  std::vector<double> weight, impurity, raw, bounds;
  std::vector<int32_t> counts;

  std::vector<int64_t> split_node, column, missing_part, heavier;
  std::vector<double> low, high;
  std::vector<uint8_t> saw_missing;

  std::vector<int64_t> category_node, category_code, category_branch;
};

// What one thread has grown of a tree, in the order in which it went.
class Chapter {
 public:
  // A node stays in the chapter that added it, though another may split it.
  struct NodeId {
    const Chapter* chapter;
    size_t index;
  };

  explicit Chapter(size_t number) : number_(number) {}

  NodeId add_node(size_t n_rows, const Summary& summary, const ValueBounds* bounds);
  // The node's two children are the last that were added.
  void add_split(NodeId node, const SplitRecord& record, const Split& split);

 private:
  friend class Records;
  struct NodeRecord {
    size_t n_rows;
    double weight;
    double impurity;
  };
  struct Branching : SplitRecord {
    NodeId node;
    size_t first_child;
    Range categories;
  };

  size_t number_;
  std::vector<NodeRecord> nodes_;
  std::vector<double> raw_, bounds_;
  std::vector<int32_t> counts_;
  std::vector<Branching> splits_;
  std::vector<uint32_t> codes_;
  std::vector<uint8_t> branches_;
};

class Records {
 public:
  // The root is the first node of the first.
  Chapter& open_chapter();
  FlatTree flatten() const;

 private:
  std::mutex mutex_;
  std::deque<Chapter> chapters_;
};

}  // namespace jaxtree
