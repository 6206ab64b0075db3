#include "bindings/problem.hpp"

#include <string_view>

namespace jaxtree {
namespace {

constexpr size_t MAX_CLASSES = UINT16_MAX;

template <class T>
T field(nb::handle owner, const char* name) {
  return nb::cast<T>(owner.attr(name));
}

bool flag(nb::handle owner, const char* name) {
  return static_cast<bool>(nb::bool_(owner.attr(name)));
}

// No count of rows or levels comes near the limit, which stands for anything larger, or for None.
size_t count_field(nb::handle owner, const char* name) {
  constexpr size_t LIMIT = UINT32_MAX;
  const nb::object value = owner.attr(name);
  return value.is_none() || value > nb::int_(LIMIT) ? LIMIT : nb::cast<size_t>(value);
}

bool is_text(const nb::object& value, std::string_view text) {
  return nb::str(value).c_str() == text;
}

}  // namespace

Layout read_layout(nb::handle layout) {
  const Layout read{field<size_t>(layout, "n_outputs"), field<size_t>(layout, "n_classes"),
                    flag(layout, "weighted"), flag(layout, "fractional"), flag(layout, "counted")};
  require(read.n_outputs > 0 && read.n_classes <= MAX_CLASSES, "The layout is out of range.");
  return read;
}

Criterion read_criterion(nb::handle criterion) {
  const nb::object name = criterion.attr("impurity_name");
  const bool has_classes = read_layout(criterion.attr("layout")).n_classes > 0;
  if (has_classes && is_text(name, "gini")) return Gini();
  if (has_classes && is_text(name, "entropy")) return Entropy();
  if (!has_classes && is_text(name, "squared_error")) return SquaredError();
  if (!has_classes && is_text(name, "poisson")) return Poisson();
  if (!has_classes && is_text(name, "absolute_error")) return AbsoluteError();
  throw std::invalid_argument("The native core has no such criterion for these targets.");
}

Problem read_problem(nb::handle problem, size_t n_columns, size_t small_node) {
  const nb::object rules = problem.attr("rules");
  return {
      .layout = read_layout(problem.attr("layout")),
      .criterion = read_criterion(problem.attr("criterion")),
      .y_shift = field<int>(problem, "y_shift"),
      .weight_shift = field<int>(problem, "weight_shift"),
      .direction = Array<int8_t>(problem.attr("directions"), n_columns).copy(),
      .min_gap = Array<double>(problem.attr("min_gaps"), n_columns).copy(),
      .min_category_rows = Array<int64_t>(problem.attr("min_category_rows"), n_columns).copy(),
      .missing_apart = flag(rules, "missing_apart"),
      .side_share = field<double>(rules, "side_share"),
      .side_cap = field<double>(rules, "side_cap"),
      .is_limited = flag(problem, "is_limited"),
      .multiway = flag(problem.attr("options"), "multiway"),
      .draws_ties = flag(problem.attr("options"), "draws_ties"),
      .has_plain_cuts = !flag(rules, "missing_apart") && !flag(rules, "monotonic") &&
                        !is_text(problem.attr("criterion").attr("impurity_name"), "absolute_error"),
      .small_node = small_node,
  };
}

Options read_options(nb::handle options) {
  return {
      .max_depth = count_field(options, "max_depth"),
      .min_samples_split = count_field(options, "min_samples_split"),
      .min_samples_leaf = count_field(options, "min_samples_leaf"),
      .min_weight_fraction_leaf = field<double>(options, "min_weight_fraction_leaf"),
      .min_impurity_decrease = field<double>(options, "min_impurity_decrease"),
      .max_features =
          options.attr("max_features").is_none() ? 0 : count_field(options, "max_features"),
      .draws_splits = is_text(options.attr("splitter"), "random"),
      .is_monotonic = !options.attr("monotonic").is_none(),
  };
}

std::vector<Node> read_ranges(nb::handle start, nb::handle size, size_t stop) {
  const Array<int64_t> starts(start), sizes(size, starts.size());
  std::vector<Node> nodes(starts.size());
  for (size_t at = 0; at < nodes.size(); ++at) {
    Node& node = nodes[at];
    node.start = starts[at];
    node.size = sizes[at];
    require(node.start <= stop && node.size <= stop - node.start, "A node is out of range.");
  }
  return nodes;
}

void read_scales(nb::handle scale, const Layout& layout, std::span<Node> nodes) {
  const size_t count = nodes.size(), n_targets = layout.n_classes ? 0 : layout.n_outputs;
  const Array<double> unit(scale.attr("unit"), count), factor(scale.attr("factor"), count);
  const Array<double> span(scale.attr("span"), count),
      centre(scale.attr("centre"), count * n_targets);
  for (size_t at = 0; at < count; ++at) {
    Scale& own = nodes[at].scale;
    own = {unit[at], ByOutput(n_targets), factor[at], span[at]};
    for (size_t output = 0; output < n_targets; ++output)
      own.centre[output] = centre[output * count + at];
  }
}

std::vector<Node> read_query(nb::handle query, const Growth& growth) {
  const Layout& layout = growth.problem.layout;
  std::vector<Node> nodes =
      read_ranges(query.attr("start"), query.attr("size"), growth.entries.size());
  read_scales(query.attr("scale"), layout, nodes);
  const size_t count = nodes.size();
  const nb::object limits = query.attr("limits");
  const Array<int64_t> total(query.attr("total"), layout.width() * count);
  const Array<int64_t> min_rows(limits.attr("min_rows"), count);
  const Array<double> min_weight(limits.attr("min_weight"), count),
      unit(limits.attr("unit"), count);
  const Array<double> lower(limits.attr("lower"), count), upper(limits.attr("upper"), count);
  const Array<double> tie_scale(query.attr("tie_scale"), count);
  for (size_t at = 0; at < count; ++at) {
    Node& node = nodes[at];
    node.total = Stats(layout.width());
    for (size_t stat = 0; stat < layout.width(); ++stat)
      node.total[stat] = total[stat * count + at];
    node.limits = {min_rows[at], min_weight[at], unit[at], lower[at], upper[at]};
    node.tie_scale = tie_scale[at];
  }
  return nodes;
}

HeldRoots::HeldRoots(nb::handle sequence, size_t n_rows) {
  for (const nb::handle root : sequence) {
    const auto own_rows = rows.emplace_back(root.attr("rows")).span();
    const auto factor = factors.emplace_back(root.attr("factor")).span();
    require(root.attr("rows").is_none() || !own_rows.empty(), "A root has no rows.");
    require(factor.empty() || factor.size() == (own_rows.empty() ? n_rows : own_rows.size()),
            "A root's factors do not match its rows.");
    roots.push_back({own_rows, factor});
  }
}

nb::object stats_to_numpy(const Layout& layout, size_t count,
                          const std::function<const int64_t*(size_t)>& of_record) {
  const size_t width = layout.width();
  const auto transposed = [&]<class Int>(Int) {
    std::vector<Int> table(width * count);
    for (size_t at = 0; at < count; ++at) {
      const int64_t* stats = of_record(at);
      for (size_t stat = 0; stat < width && stats; ++stat)
        table[stat * count + at] = Int(stats[stat]);
    }
    return to_numpy(std::move(table)).attr("reshape")(width, count);
  };
  return layout.fits_32_bits() ? transposed(int32_t{}) : transposed(int64_t{});
}

}  // namespace jaxtree
