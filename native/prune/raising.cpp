// To prune a split: *settle* its rows into its children, prune those, send the other children's
// rows down the heaviest child as a *trial*, and *decide*. A split that is raised is pruned again.
// That recursion is a stack of tasks here, so that a tree of any depth is safe.
#include <cmath>
#include <numeric>

#include "prune/flow.hpp"

namespace jaxtree {
namespace {

// C4.5 prefers the simpler tree unless it is charged this many more errors.
constexpr double MARGIN = 0.1 + C45_EPSILON;

// A node of the tree as it changes. Its sums are filled in as the rows come down.
struct Node : ClassSums {
  // As in `RaisedTree`.
  uint32_t source = 0;
  uint32_t code = 0;
  bool saw_missing = false;
  std::vector<uint32_t> children;
  // The errors that the subtree is charged, and would be for its complete rows alone.
  double charge = 0;
  double complete_charge = 0;
  // Where its own parts lie among those of its parent.
  Stretch own;
};

enum class Step : uint8_t { SETTLE, START_TRIAL, TRIAL, DECIDE };

struct Job {
  Step step;
  uint32_t node;
  Stretch parts;
  // All the parts from here on are free.
  size_t top;
  // The node also has a share of these, which are copied out only when its turn comes.
  Stretch shared{};
  double share = 0;
};

class Pruner {
 public:
  Pruner(const Tree& tree, const TrainingRows& rows, Confidence confidence)
      : tree_(tree), confidence_(confidence), flow_(tree, rows), nodes_(tree.size()) {
    for (uint32_t at = 0; at < tree.size(); ++at) {
      const auto children = tree.children(tree[at]);
      nodes_[at].reset(rows.class_weights.size());
      nodes_[at].source = at;
      nodes_[at].children.assign(children.begin(), children.end());
      for (uint32_t branch = 0; branch < children.size(); ++branch)
        nodes_[children[branch]].code = branch;
      for (const auto [code, branch] : tree.categories(tree[at]))
        nodes_[children[branch]].code = code;
    }
    nodes_[0].weights.assign(rows.class_weights.begin(), rows.class_weights.end());
    for (const Part part : flow_.parts) ++nodes_[0].counts[rows.labels[part.row]];
    if (tree.size() > 1)
      jobs_.push_back({Step::SETTLE, 0, {0, flow_.parts.size()}, flow_.parts.size()});
  }

  void run(const Worker& worker) {
    while (!jobs_.empty()) {
      worker.check();
      Job job = jobs_.back();
      jobs_.pop_back();
      if (job.share > 0) {
        const size_t stop = flow_.copy(job.shared, job.share, flow_.copy(job.parts, 1, job.top));
        job = {job.step, job.node, {job.top, stop}, stop};
      }
      const auto then = [&](Step step) { jobs_.push_back({step, job.node, job.parts, job.top}); };
      switch (job.step) {
        case Step::SETTLE:
          then(Step::START_TRIAL);
          settle(job);
          break;
        case Step::START_TRIAL:
          then(Step::DECIDE);
          start_trial(job);
          break;
        case Step::TRIAL:
          try_out(job);
          break;
        case Step::DECIDE:
          if (decide(nodes_[job.node])) then(Step::SETTLE);
      }
    }
  }

  RaisedTree result() const {
    RaisedTree raised;
    raised.parent.push_back(-1);
    std::vector<uint32_t> order{0};
    for (size_t at = 0; at < order.size(); ++at) {
      const Node& node = nodes_[order[at]];
      raised.source.push_back(node.source);
      raised.code.push_back(node.code);
      raised.saw_missing.push_back(node.saw_missing);
      raised.weights.insert(raised.weights.end(), node.weights.begin(), node.weights.end());
      raised.counts.insert(raised.counts.end(), node.counts.begin(), node.counts.end());
      std::vector<uint32_t> children = node.children;
      std::sort(children.begin(), children.end(),
                [&](uint32_t a, uint32_t b) { return nodes_[a].code < nodes_[b].code; });
      for (const uint32_t child : children) {
        const std::vector<int32_t>& counts = nodes_[child].counts;
        if (*std::max_element(counts.begin(), counts.end()) == 0) continue;
        order.push_back(child);
        raised.parent.push_back(static_cast<int64_t>(at));
      }
    }
    return raised;
  }

 private:
  double charge_of(std::span<const double> weights) const {
    const double weight = std::accumulate(weights.begin(), weights.end(), 0.0);
    return charge(weight, weight - *std::max_element(weights.begin(), weights.end()), confidence_);
  }

  void charge_as_leaf(Node& node) const {
    node.charge = node.complete_charge = charge_of(node.weights);
    const double complete =
        std::accumulate(node.complete_weights.begin(), node.complete_weights.end(), 0.0);
    if (complete != node.weight()) node.complete_charge = charge_of(node.complete_weights);
  }

  void divide(const Job& job) {
    const Node& node = nodes_[job.node];
    flow_.begin();
    for (const uint32_t child : node.children) flow_.open(child, nodes_[child].code);
    flow_.divide(tree_[node.source], job.parts);
  }

  void send_down(Step step, const Branch& branch, size_t top) {
    jobs_.push_back({step, branch.child, branch.parts, top, flow_.missing().parts, branch.share});
  }

  // Make the branches the node's children, and have those pruned whose rows may have changed.
  void settle(const Job& job) {
    divide(job);
    flow_.share_out();
    std::vector<uint32_t> new_children;
    for (Branch& branch : flow_.branches()) {
      if (branch.child == NO_NODE) {
        new_children.push_back(branch.child = static_cast<uint32_t>(nodes_.size()));
        nodes_.emplace_back().code = branch.code;
      }
      Node& child = nodes_[branch.child];
      // A subtree never loses a complete row, so their number tells whether they changed.
      const bool has_changed = branch.holds_incomplete || child.counts != branch.counts;
      static_cast<ClassSums&>(child) = static_cast<const ClassSums&>(branch);
      child.own = branch.parts;
      if (has_changed && child.children.empty()) charge_as_leaf(child);
      if (has_changed && !child.children.empty()) send_down(Step::SETTLE, branch, job.top);
    }
    Node& node = nodes_[job.node];
    node.children.insert(node.children.begin(), new_children.rbegin(), new_children.rend());
    node.saw_missing = flow_.missing().parts.size() > 0;
  }

  // The heaviest child's complete rows stay where they are, so only the others are sent down.
  void start_trial(const Job& job) {
    const uint32_t heaviest = heaviest_child(nodes_[job.node]);
    const Node& child = nodes_[heaviest];
    // To raise a leaf is to make a leaf.
    trial_charge_ = child.children.empty() ? INFINITE : child.complete_charge;
    if (child.children.empty()) return;
    size_t stop = flow_.copy({job.parts.start, child.own.start}, 1, job.top);
    stop = flow_.copy({child.own.stop, job.parts.stop}, 1, stop);
    for (size_t at = child.own.start; at < child.own.stop; ++at) {
      if (!flow_.is_complete(flow_.parts[at])) stop = flow_.copy({at, at + 1}, 1, stop);
    }
    jobs_.push_back({Step::TRIAL, heaviest, {job.top, stop}, stop});
  }

  // Pass the parts on, on top of the complete rows that are there. No node changes.
  void try_out(const Job& job) {
    divide(job);
    const bool has_missing = flow_.missing().parts.size() > 0;
    for (Branch& branch : flow_.branches()) {
      if (branch.child == NO_NODE || (!has_missing && branch.parts.size() == 0)) continue;
      for (size_t label = 0; label < branch.weights.size(); ++label) {
        branch.weights[label] += nodes_[branch.child].complete_weights[label];
      }
    }
    flow_.share_out();
    for (const Branch& branch : flow_.branches()) {
      if (branch.parts.size() == 0 && branch.share == 0) continue;
      if (branch.child == NO_NODE) {
        trial_charge_ += charge_of(branch.weights);
      } else if (nodes_[branch.child].children.empty()) {
        trial_charge_ += charge_of(branch.weights) - nodes_[branch.child].complete_charge;
      } else {
        send_down(Step::TRIAL, branch, job.top);
      }
    }
  }

  // Keep the split, make it a leaf, or raise its heaviest child. Tells whether it was raised.
  bool decide(Node& node) {
    double as_tree = 0, complete_as_tree = 0;
    for (const uint32_t child : node.children) {
      as_tree += nodes_[child].charge;
      complete_as_tree += nodes_[child].complete_charge;
    }
    if (charge_of(node.weights) < std::min(as_tree, trial_charge_) + MARGIN) {
      node.children.clear();
      charge_as_leaf(node);
      return false;
    }
    if (trial_charge_ < as_tree + MARGIN) {
      Node& raised = nodes_[heaviest_child(node)];
      node.source = raised.source;
      node.children = std::move(raised.children);
      return true;
    }
    node.charge = as_tree;
    node.complete_charge = complete_as_tree;
    return false;
  }

  // Of equals, the one with the last code.
  uint32_t heaviest_child(const Node& node) const {
    double most = 0;
    for (const uint32_t child : node.children) most = std::max(most, nodes_[child].weight());
    const auto rank = [&](uint32_t child) {
      return std::pair(most - nodes_[child].weight() < C45_EPSILON, nodes_[child].code);
    };
    return *std::max_element(node.children.begin(), node.children.end(),
                             [&](uint32_t a, uint32_t b) { return rank(a) < rank(b); });
  }

  const Tree& tree_;
  Confidence confidence_;
  Flow flow_;
  std::vector<Node> nodes_;
  std::vector<Job> jobs_;
  // Of the subtree on trial. A trial ends before the next begins.
  double trial_charge_ = 0;
};

}  // namespace

double charge(double weight, double errors, Confidence confidence) {
  if (weight < C45_EPSILON) return 0;
  const double n = weight, z = confidence.z, at_least_one = std::max(errors, 1.0);
  // Wilson's upper limit, with a correction for continuity.
  const double p = std::min((at_least_one + 0.5) / n, 1.0);
  const double spread = std::sqrt(n * p * (1 - p) + z * z / 4);
  const double wilson = (n * p + z * z / 2 + z * spread) / (1 + z * z / n);
  const double limit = p < 1 ? wilson : std::max(n, at_least_one);
  if (errors >= 1) return limit;
  // The normal approximation fails under one error: interpolate from the exact limit at none.
  const double faultless = n * (1 - std::pow(confidence.level, 1 / n));
  return faultless + errors * (limit - faultless);
}

RaisedTree prune_with_raising(const Worker& worker, const Tree& tree, const TrainingRows& rows,
                              Confidence confidence) {
  Pruner pruner(tree, rows, confidence);
  pruner.run(worker);
  return pruner.result();
}

}  // namespace jaxtree
