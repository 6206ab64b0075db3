// The steps of the level loop, for many nodes at once. `backend.py` says what each means.
#include <iterator>
#include <unordered_map>

#include "bindings/table.hpp"
#include "grow/search.hpp"
#include "medians/medians.hpp"
#include "steps/partition.hpp"
#include "steps/sides.hpp"
#include "steps/tally.hpp"

namespace jaxtree {
namespace {

// Rough nanoseconds for a cell: to search it, and to pass over it.
constexpr double SEARCH_COST = 5;
constexpr double PASS_COST = 3;
// Nodes with fewer rows than this are quicker sorted afresh than kept from step to step.
constexpr size_t FEW_ROWS = 24;

// A step's nodes by their first entry, with what they can hand down; after its partition, their
// children with what they have inherited.
struct Carry {
  std::unordered_map<size_t, Node> nodes;

  Carry() = default;
  Carry(const Carry&) = delete;
  Carry& operator=(const Carry&) = delete;

  void give_to(Node& node) {
    const auto found = nodes.find(node.start);
    if (found == nodes.end() || found->second.size != node.size) return;
    node.order = std::exchange(found->second.order, {});
    if (found->second.scale == node.scale)
      node.histograms = std::exchange(found->second.histograms, {});
  }

  void keep(Node& node) {
    if (node.order.storage || node.histograms.index() != 0) nodes[node.start] = std::move(node);
  }
};

// Columns of nodes, sorted by node.
struct Pairs {
  std::vector<uint32_t> node, column;

  // The first and the end of a node's.
  Range of(size_t own) const {
    const auto [first, stop] = std::equal_range(node.begin(), node.end(), own);
    return {static_cast<size_t>(first - node.begin()), static_cast<size_t>(stop - first)};
  }
  Columns columns(Range pairs) const { return Columns(column).subspan(pairs.start, pairs.size); }
};

template <class T>
std::span<const T> part_of(const Array<T>& array, Range range) {
  return array.span().subspan(range.start, range.size);
}

// An array of one field of the records.
template <class T, class Records, class Read>
std::vector<T> column_of(const Records& records, const Read& read) {
  std::vector<T> items;
  items.reserve(records.size());
  for (const auto& record : records) items.push_back(static_cast<T>(std::invoke(read, record)));
  return items;
}

// A field that has `width` items in each record, as items x records.
template <class Items, class Record>
nb::object table_of(const std::vector<Record>& records, Items Record::* field, size_t width) {
  std::vector<std::ranges::range_value_t<Items>> items(width * records.size());
  for (size_t at = 0; at < records.size(); ++at) {
    for (size_t item = 0; item < width; ++item)
      items[item * records.size() + at] = (records[at].*field)[item];
  }
  return to_numpy(std::move(items)).attr("reshape")(width, records.size());
}

class Steps {
 public:
  Steps(OpenTable& table, nb::handle problem, nb::handle roots, size_t small_node)
      : table_(table), problem_(table.read(problem, small_node)), layout_(problem_.layout) {
    const HeldRoots held(roots, table.table().matrix.n_rows);
    const bool blends = nb::cast<bool>(problem.attr("blends"));
    table.run([&](Worker& worker) {
      growth_ = std::make_unique<Growth>(worker, table.table(), problem_, table.scratch(),
                                         held.roots, blends);
    });
  }

  nb::tuple node_stats(nb::handle start, nb::handle size, nb::handle scale) {
    std::vector<Node> nodes = read_ranges(start, size, growth_->entries.size());
    read_scales(scale, layout_, nodes);
    std::vector<NodeStats> stats(nodes.size());
    for_nodes(nodes, PASS_COST, [&](Worker& worker, size_t at) {
      stats[at] = growth_->entries.add_up(worker, problem_, nodes[at], nodes[at].scale);
    });
    return to_python(stats);
  }

  // `drawn` is nodes x columns, or None.
  nb::tuple find_cuts(nb::handle query, nb::handle drawn, Carry* parents, bool every_column) {
    std::vector<Node> nodes = read_query(query, *growth_);
    const Table& table = growth_->table;
    const std::vector<uint32_t> columns = read_indices(drawn, table.matrix.n_columns);
    const size_t n_drawn = columns.size() / std::max<size_t>(nodes.size(), 1);
    for (size_t at = 0; parents && at < nodes.size(); ++at) parents->give_to(nodes[at]);
    std::vector<std::vector<Split>> found(nodes.size());
    const auto n_searched = static_cast<double>(n_drawn ? n_drawn : table.numeric.size());
    for_nodes(nodes, SEARCH_COST * n_searched, [&](Worker& worker, size_t at) {
      std::vector<uint32_t> numeric;
      for (const uint32_t column : Columns(columns).subspan(at * n_drawn, n_drawn)) {
        if (table.n_codes[column] == 0) numeric.push_back(column);
      }
      const Request request{n_drawn ? numeric : table.numeric, n_drawn > 0, every_column};
      found[at] = jaxtree::find_cuts(worker, *growth_, nodes[at], request);
      if (nodes[at].size < FEW_ROWS) nodes[at].order = {};
    });
    auto carry = std::make_unique<Carry>();
    for (Node& node : nodes) carry->keep(node);
    return nb::make_tuple(to_python(found),
                          nb::cast(carry.release(), nb::rv_policy::take_ownership));
  }

  nb::tuple draw_cuts(nb::handle query, nb::handle asked, nb::handle draw_keys) {
    const std::vector<Node> nodes = read_query(query, *growth_);
    const Pairs pairs = read_pairs(asked, nodes.size(), false);
    const Array<uint64_t> keys(draw_keys, pairs.node.size());
    std::vector<std::vector<Split>> found(nodes.size());
    for_pairs_by_node(nodes, pairs, [&](Worker& worker, size_t at, Range own) {
      const Request request{pairs.columns(own), true, true};
      found[at] = jaxtree::draw_cuts(worker, *growth_, nodes[at], request,
                                     [&](size_t place) { return keys[own.start + place]; });
    });
    return to_python(found);
  }

  nb::tuple tally_categories(nb::handle query, nb::handle asked) {
    const auto nodes =
        read_ranges(query.attr("start"), query.attr("size"), growth_->entries.size());
    const Pairs pairs = read_pairs(asked, nodes.size(), true);
    std::vector<Tally> tallies(pairs.node.size());
    for_pairs(nodes, pairs, [&](Worker& worker, size_t at) {
      const Stopwatch stopwatch = growth_->time(worker, Stage::CATEGORIES);
      tallies[at] =
          jaxtree::tally_categories(worker, *growth_, nodes[pairs.node[at]], pairs.column[at]);
    });
    std::vector<int64_t> lengths, codes;
    std::vector<const int64_t*> stats;
    for (const Tally& tally : tallies) {
      lengths.push_back(static_cast<int64_t>(tally.codes.size()));
      codes.insert(codes.end(), tally.codes.begin(), tally.codes.end());
      for (size_t at = 0; at < tally.stats.size(); at += layout_.width())
        stats.push_back(&tally.stats[at]);
    }
    return nb::make_tuple(
        to_numpy(std::move(lengths)), to_numpy(std::move(codes)),
        stats_to_numpy(layout_, stats.size(), [&](size_t at) { return stats[at]; }));
  }

  // Each pair's score, and the branches of the categories that its tally lists.
  nb::tuple split_categories(nb::handle query, nb::handle asked, nb::handle draw_keys) {
    const std::vector<Node> nodes = read_query(query, *growth_);
    const Pairs pairs = read_pairs(asked, nodes.size(), true);
    const Array<uint64_t> keys(draw_keys, draw_keys.is_none() ? 0 : pairs.node.size());
    std::vector<Split> splits(pairs.node.size());
    for_pairs(nodes, pairs, [&](Worker& worker, size_t at) {
      const auto key = keys.size() > 0 ? std::optional(keys[at]) : std::nullopt;
      splits[at] =
          jaxtree::split_categories(worker, *growth_, nodes[pairs.node[at]], pairs.column[at], key);
    });
    std::vector<int64_t> branches;
    for (const Split& split : splits)
      branches.insert(branches.end(), split.branches.begin(), split.branches.end());
    return nb::make_tuple(to_numpy(column_of<double>(splits, &Split::score)),
                          to_numpy(std::move(branches)));
  }

  nb::tuple partition(nb::handle routings, nb::handle groupings, nb::handle scale, Carry* carry) {
    std::vector<Node> nodes =
        read_ranges(routings.attr("start"), routings.attr("size"), growth_->entries.size());
    read_scales(scale, layout_, nodes);
    const Pairs listed{read_indices(groupings.attr("split"), nodes.size()),
                       read_indices(groupings.attr("code"), MAX_CATEGORIES + 1)};
    const std::vector<uint32_t> parts = read_indices(groupings.attr("branch"), MAX_CATEGORIES + 2);
    const std::vector<Routing> routes = read_routings(routings, nodes.size(), listed, parts);
    for (size_t at = 0; carry && at < nodes.size(); ++at) carry->give_to(nodes[at]);

    std::vector<Partition> found(nodes.size());
    std::vector<std::vector<Node>> children(nodes.size());
    for_nodes(nodes, 4 * PASS_COST, [&](Worker& worker, size_t at) {
      found[at] = jaxtree::partition(worker, *growth_, nodes[at], routes[at]);
      children[at] = heirs(worker, nodes[at], found[at].parts);
    });
    if (carry) carry->nodes.clear();
    std::vector<int64_t> sizes;
    std::vector<NodeStats> stats;
    for (size_t at = 0; at < nodes.size(); ++at) {
      for (const Range part : found[at].parts) sizes.push_back(static_cast<int64_t>(part.size));
      std::move(found[at].stats.begin(), found[at].stats.end(), std::back_inserter(stats));
      for (size_t child = 0; carry && child < children[at].size(); ++child)
        carry->keep(children[at][child]);
    }
    return nb::make_tuple(to_numpy(std::move(sizes)), to_python(stats),
                          to_numpy(column_of<double>(found, &Partition::high)),
                          to_mask(column_of<uint8_t>(found, &Partition::saw_missing)));
  }

  nb::tuple value_ranges(nb::handle query, nb::handle asked, nb::handle above) {
    const auto nodes =
        read_ranges(query.attr("start"), query.attr("size"), growth_->entries.size());
    const Pairs pairs = read_pairs(asked, nodes.size(), false);
    const Array<double> pivots(above, pairs.node.size());
    std::vector<ValueRange> ranges(pairs.node.size());
    for_pairs_by_node(nodes, pairs, [&](Worker& worker, size_t at, Range own) {
      const auto found = jaxtree::value_ranges(worker, *growth_, nodes[at], pairs.columns(own),
                                               part_of(pivots, own));
      std::copy(found.begin(), found.end(), &ranges[own.start]);
    });
    return nb::make_tuple(to_numpy(column_of<double>(ranges, &ValueRange::least)),
                          to_numpy(column_of<double>(ranges, &ValueRange::greatest)));
  }

  nb::tuple left_totals(nb::handle query, nb::handle asked, nb::handle low) {
    const std::vector<Node> nodes = read_query(query, *growth_);
    const Pairs pairs = read_pairs(asked, nodes.size(), false);
    const Array<double> pivots(low, pairs.node.size());
    std::vector<LeftTotals> totals(pairs.node.size());
    for_pairs_by_node(nodes, pairs, [&](Worker& worker, size_t at, Range own) {
      auto found = jaxtree::left_totals(worker, *growth_, nodes[at], pairs.columns(own),
                                        part_of(pivots, own));
      std::move(found.begin(), found.end(), &totals[own.start]);
    });
    return nb::make_tuple(
        stats_to_numpy(layout_, totals.size(), [&](size_t at) { return totals[at].left.data(); }),
        stats_to_numpy(layout_, totals.size(),
                       [&](size_t at) { return totals[at].missing.data(); }));
  }

  void copy_entries(nb::handle start, nb::handle size, nb::handle share, size_t top) {
    Entries& entries = growth_->entries;
    require(!entries.factor.empty() && top <= entries.size(), "These entries cannot be shared.");
    const std::vector<Node> ranges = read_ranges(start, size, top);
    const Array<double> shares(share, ranges.size());
    for (size_t at = 0; at < ranges.size(); ++at) {
      entries.copy(ranges[at], shares[at], top);
      top += ranges[at].size;
    }
  }

  nb::tuple medians(nb::handle start, nb::handle size) {
    require(problem_.uses_medians(), "Only absolute error has medians.");
    const std::vector<Node> nodes = read_ranges(start, size, growth_->entries.size());
    for (const Node& node : nodes) require(node.size > 0, "An empty node has no median.");
    std::vector<Medians> found(nodes.size());
    for_nodes(nodes, 5 * PASS_COST, [&](Worker& worker, size_t at) {
      found[at] = rank_node(worker, *growth_, nodes[at]);
    });
    return nb::make_tuple(table_of(found, &Medians::median, layout_.n_outputs),
                          table_of(found, &Medians::mean_deviation, layout_.n_outputs));
  }

 private:
  using Body = std::function<void(Worker&, size_t)>;

  // Call `body(worker, item)` for each item, in ranges of about equal cost.
  void share_out(std::vector<double> costs, const Body& body) {
    std::partial_sum(costs.begin(), costs.end(), costs.begin());
    if (costs.empty()) return;
    table_.run([&](Worker& worker) {
      const size_t n_tasks = std::min(worker.tasks_for(costs.back()), costs.size());
      const auto first_of = [&](size_t task) -> size_t {
        if (task == n_tasks) return costs.size();
        const double before =
            costs.back() * static_cast<double>(task) / static_cast<double>(n_tasks);
        return std::lower_bound(costs.begin(), costs.end(), before) - costs.begin();
      };
      worker.for_each(n_tasks, [&](Worker& own, size_t task) {
        for (size_t at = first_of(task), stop = first_of(task + 1); at < stop; ++at) body(own, at);
      });
    });
  }

  void for_nodes(const std::vector<Node>& nodes, double entry_cost, const Body& body) {
    share_out(column_of<double>(
                  nodes, [=](const Node& node) { return entry_cost * double(node.size + 20); }),
              body);
  }

  void for_pairs(const std::vector<Node>& nodes, const Pairs& pairs, const Body& body) {
    share_out(column_of<double>(pairs.node,
                                [&](size_t at) { return PASS_COST * double(nodes[at].size + 50); }),
              body);
  }

  void for_pairs_by_node(const std::vector<Node>& nodes, const Pairs& pairs,
                         const std::function<void(Worker&, size_t, Range)>& body) {
    const double per_node = double(pairs.node.size()) / double(std::max<size_t>(nodes.size(), 1));
    for_nodes(nodes, PASS_COST * per_node, [&](Worker& worker, size_t at) {
      if (const Range own = pairs.of(at); own.size > 0) body(worker, at, own);
    });
  }

  Pairs read_pairs(nb::handle asked, size_t n_nodes, bool are_categorical) const {
    const Table& table = growth_->table;
    Pairs pairs{read_indices(asked.attr("node"), n_nodes),
                read_indices(asked.attr("column"), table.matrix.n_columns)};
    require(pairs.column.size() == pairs.node.size() &&
                std::is_sorted(pairs.node.begin(), pairs.node.end()),
            "The pairs are not in order.");
    for (const uint32_t column : pairs.column) {
      require((table.n_codes[column] > 0) == are_categorical, "A column is of the wrong kind.");
    }
    return pairs;
  }

  // `listed` has each split's codes, and `parts` their parts.
  std::vector<Routing> read_routings(nb::handle routings, size_t count, const Pairs& listed,
                                     std::span<const uint32_t> parts) const {
    const Table& table = growth_->table;
    const auto column = read_indices(routings.attr("column"), table.matrix.n_columns);
    const auto n_parts = read_indices(routings.attr("n_parts"), MAX_CATEGORIES + 3);
    const auto missing_part = read_indices(routings.attr("missing_part"), MAX_CATEGORIES + 3);
    const Array<double> low(routings.attr("low"), count);
    require(column.size() == count && n_parts.size() == count && missing_part.size() == count &&
                listed.column.size() == listed.node.size() && parts.size() == listed.node.size(),
            "An array has the wrong length.");
    std::vector<Routing> routes;
    for (size_t at = 0; at < count; ++at) {
      const Range own = listed.of(at);
      const Routing route{
          column[at],       n_parts[at],         low[at],
          missing_part[at], listed.columns(own), parts.subspan(own.start, own.size)};
      require(route.n_parts >= 2, "A split has too few parts.");
      for (size_t item = 0; item < own.size; ++item) {
        require(
            route.codes[item] < table.n_codes[route.column] && route.parts[item] < route.n_parts,
            "A category is out of range.");
      }
      routes.push_back(route);
    }
    return routes;
  }

  // The parts that inherit. Under C4.5 none does if some rows are to be shared among them.
  std::vector<Node> heirs(Worker& worker, Node& parent, std::span<const Range> parts) {
    if (!parent.order.storage && parent.histograms.index() == 0) return {};
    if (problem_.missing_apart && !growth_->entries.factor.empty() && parts.size() > 2) {
      if (parts.back().size > 0) return {};
      parts = parts.first(parts.size() - 1);
    }
    if (parts.size() > 2 && parent.size < FEW_ROWS * parts.size()) return {};
    std::vector<Node> children(parts.size());
    std::vector<Node*> pointers;
    for (size_t at = 0; at < parts.size(); ++at) {
      static_cast<Range&>(children[at]) = parts[at];
      children[at].scale = parent.scale;
      pointers.push_back(&children[at]);
    }
    hand_down(worker, *growth_, parent, pointers, true);
    return children;
  }

  // The fields of `NodeStats`.
  nb::tuple to_python(const std::vector<NodeStats>& stats) const {
    const bool has_classes = layout_.n_classes > 0;
    return nb::make_tuple(
        stats_to_numpy(layout_, stats.size(), [&](size_t at) { return stats[at].total.data(); }),
        has_classes && layout_.weighted ? table_of(stats, &NodeStats::counts, layout_.n_sums())
                                        : nb::none(),
        has_classes ? nb::none() : table_of(stats, &NodeStats::lowest, layout_.n_outputs),
        has_classes ? nb::none() : table_of(stats, &NodeStats::highest, layout_.n_outputs),
        layout_.fractional ? to_numpy(column_of<double>(stats, &NodeStats::heaviest)) : nb::none());
  }

  // The fields of `Cuts`, and then those of `CutDetails`.
  nb::tuple to_python(const std::vector<std::vector<Split>>& by_node) const {
    std::vector<int64_t> nodes;
    std::vector<const Split*> cuts;
    for (size_t at = 0; at < by_node.size(); ++at) {
      for (const Split& split : by_node[at]) cuts.push_back(&split);
      nodes.resize(cuts.size(), static_cast<int64_t>(at));
    }
    const auto missing = [&](size_t at) {
      return cuts[at]->missing.empty() ? nullptr : cuts[at]->missing.data();
    };
    return nb::make_tuple(to_numpy(std::move(nodes)),
                          to_numpy(column_of<int64_t>(cuts, &Split::column)),
                          to_numpy(column_of<double>(cuts, &Split::score)),
                          to_numpy(column_of<double>(cuts, &Split::low)),
                          to_mask(column_of<uint8_t>(cuts, &Split::missing_left)),
                          to_numpy(column_of<int64_t>(cuts, &Split::left_weight)),
                          stats_to_numpy(layout_, cuts.size(), missing),
                          to_numpy(column_of<int64_t>(cuts, &Split::n_cuts)));
  }

  OpenTable& table_;
  Problem problem_;
  Layout layout_;
  std::unique_ptr<Growth> growth_;
};

}  // namespace

void bind_steps(nb::module_& module) {
  using nb::arg;
  const nb::class_<Carry> carry(module, "Carry");
  nb::class_<Steps>(module, "Steps")
      .def(nb::init<OpenTable&, nb::handle, nb::handle, size_t>(), nb::keep_alive<1, 2>())
      .def("node_stats", &Steps::node_stats)
      .def("find_cuts", &Steps::find_cuts, arg("query"), arg("drawn").none(), arg("parents").none(),
           arg("every_column"))
      .def("draw_cuts", &Steps::draw_cuts)
      .def("tally_categories", &Steps::tally_categories)
      .def("split_categories", &Steps::split_categories, arg("query"), arg("pairs"),
           arg("keys").none())
      .def("partition", &Steps::partition, arg("routings"), arg("groupings"), arg("scale"),
           arg("carry").none())
      .def("value_ranges", &Steps::value_ranges)
      .def("left_totals", &Steps::left_totals)
      .def("copy_entries", &Steps::copy_entries)
      .def("medians", &Steps::medians);
}

}  // namespace jaxtree
