#include "grow/records.hpp"

namespace jaxtree {
namespace {

// Copy one node's items, of which every node has equally many.
template <class T>
void append(const std::vector<T>& from, size_t node, size_t width, std::vector<T>& to) {
  for (size_t at = node * width; at < (node + 1) * width; ++at) to.push_back(from[at]);
}

}  // namespace

Chapter::NodeId Chapter::add_node(size_t n_rows, const Summary& summary,
                                  const ValueBounds* bounds) {
  nodes_.push_back({n_rows, summary.weight, summary.impurity});
  raw_.insert(raw_.end(), summary.raw.begin(), summary.raw.end());
  counts_.insert(counts_.end(), summary.counts.begin(), summary.counts.end());
  if (bounds) bounds_.insert(bounds_.end(), bounds->begin(), bounds->end());
  return {this, nodes_.size() - 1};
}

void Chapter::add_split(NodeId node, const SplitRecord& record, const Split& split) {
  splits_.push_back({record, node, nodes_.size() - 2, {codes_.size(), split.codes.size()}});
  codes_.insert(codes_.end(), split.codes.begin(), split.codes.end());
  branches_.insert(branches_.end(), split.branches.begin(), split.branches.end());
}

Chapter& Records::open_chapter() {
  const std::scoped_lock lock(mutex_);
  return chapters_.emplace_back(chapters_.size());
}

FlatTree Records::flatten() const {
  struct SplitId {
    const Chapter* chapter = nullptr;
    const Chapter::Branching* split = nullptr;
  };
  // By chapter and node.
  std::vector<std::vector<SplitId>> split_of;
  size_t n_nodes = 0, n_listed = 0;
  for (const Chapter& chapter : chapters_) {
    split_of.emplace_back(chapter.nodes_.size());
    n_nodes += chapter.nodes_.size();
    n_listed += chapter.codes_.size();
  }
  for (const Chapter& chapter : chapters_) {
    for (const auto& split : chapter.splits_) {
      split_of[split.node.chapter->number_][split.node.index] = {&chapter, &split};
    }
  }

  const Chapter& first = chapters_.front();
  const size_t n_raw = first.raw_.size() / first.nodes_.size();
  const size_t n_counts = first.counts_.size() / first.nodes_.size();
  const size_t n_bounds = first.bounds_.size() / first.nodes_.size();
  FlatTree tree;
  const auto reserve = [](size_t size, auto&... arrays) { (arrays.reserve(size), ...); };
  reserve(n_nodes, tree.parent, tree.n_rows, tree.weight, tree.impurity);
  reserve(n_nodes * n_raw, tree.raw);
  reserve(n_nodes * n_counts, tree.counts);
  reserve(n_nodes / 2, tree.split_node, tree.column, tree.missing_part, tree.heavier, tree.low,
          tree.high, tree.saw_missing);
  reserve(n_listed, tree.category_node, tree.category_code, tree.category_branch);

  std::vector<std::pair<Chapter::NodeId, int64_t>> waiting{{{&first, 0}, -1}};
  while (!waiting.empty()) {
    const auto [node, parent] = waiting.back();
    waiting.pop_back();
    const auto number = static_cast<int64_t>(tree.parent.size());
    const auto& record = node.chapter->nodes_[node.index];
    tree.parent.push_back(parent);
    tree.n_rows.push_back(static_cast<int64_t>(record.n_rows));
    tree.weight.push_back(record.weight);
    tree.impurity.push_back(record.impurity);
    append(node.chapter->raw_, node.index, n_raw, tree.raw);
    append(node.chapter->counts_, node.index, n_counts, tree.counts);
    append(node.chapter->bounds_, node.index, n_bounds, tree.bounds);

    const auto [chapter, split] = split_of[node.chapter->number_][node.index];
    if (!split) continue;
    const size_t left = split->first_child, right = left + 1;
    tree.split_node.push_back(number);
    tree.column.push_back(split->column);
    tree.missing_part.push_back(split->missing_left ? 0 : 1);
    tree.heavier.push_back(chapter->nodes_[left].weight > chapter->nodes_[right].weight ? 0 : 1);
    tree.low.push_back(split->low);
    tree.high.push_back(split->high);
    tree.saw_missing.push_back(split->saw_missing);
    for (size_t at = split->categories.start; at < split->categories.stop(); ++at) {
      tree.category_node.push_back(number);
      tree.category_code.push_back(chapter->codes_[at]);
      tree.category_branch.push_back(chapter->branches_[at]);
    }
    waiting.push_back({{chapter, right}, number});
    waiting.push_back({{chapter, left}, number});
  }
  return tree;
}

}  // namespace jaxtree
