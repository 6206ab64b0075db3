#include "steps/bounds.hpp"

namespace jaxtree {
namespace {

// Where bins are many, groups of them first rule out most columns. The groups' edges fill whole
// vectors, and cost an eighth of those of all bins.
constexpr size_t N_GROUPS = 31;
constexpr size_t LEAST_GROUPED = 3 * N_GROUPS;

// The share of the bins up to each group's end. Groups are narrowest at the ends of a column,
// where a bound is loosest.
const std::array<double, N_GROUPS + 1>& group_ends() {
  static const auto ends = [] {
    std::array<double, N_GROUPS + 1> shares{};
    for (size_t group = 0; group <= N_GROUPS; ++group) {
      shares[group] = (1 - std::cos(std::numbers::pi * static_cast<double>(group) / N_GROUPS)) / 2;
    }
    return shares;
  }();
  return ends;
}

// Bounds the stretches between some edges of a column. Edge b follows bin b, and 0 precedes all.
template <class Int>
class Bounder {
 public:
  std::array<uint32_t, MAX_BINS> edges;
  size_t n_edges = 0;
  // Of the cuts after each edge, up to and including the next.
  std::array<double, MAX_BINS> bounds;

  Bounder(Scratch& scratch, const Growth& growth, const Node& node)
      : block_(scratch.scan<Int>().block), growth_(growth), node_(node) {
    block_.begin_node(growth.problem, node);
  }

  void choose_all_edges(uint32_t first, uint32_t last) {
    n_edges = last - first + 1;
    std::iota(edges.begin(), edges.begin() + n_edges, first);
  }

  void choose_group_edges(size_t n_bins) {
    if (grouped_bins_ == n_bins) return;
    grouped_bins_ = n_bins;
    n_edges = N_GROUPS + 1;
    for (size_t group = 0; group < n_edges; ++group) {
      const double spare_bins = static_cast<double>(n_bins - 1 - N_GROUPS);
      edges[group] = static_cast<uint32_t>(group + size_t(group_ends()[group] * spare_bins));
    }
    edges[N_GROUPS] = static_cast<uint32_t>(n_bins - 1);
  }

  // Fill `bounds`, and return the best edge's score.
  double bound(size_t place, uint32_t column) {
    const size_t stride = growth_.table.bins.n_bins() * growth_.problem.layout.width();
    const Int* histogram = &std::get<Buffer<Int>>(node_.histograms)[place * stride];
    const ColumnBins& bins = growth_.table.bins.column(column);
    block_.begin_column(column);
    block_.assign(histogram, block_.missing);
    const int n_sides = block_.settle_missing();
    block_.fill_from_edges(histogram, {edges.data(), n_edges});

    std::array<double, MAX_BINS> scores, inside;
    double best = -INFINITE;
    std::fill_n(bounds.begin(), n_edges, -INFINITE);
    for (int side = 0; side < n_sides; ++side) {
      if (side == 1) block_.send_missing_left();
      block_.score(scores.data(), LOWEST);
      block_.bound(scores.data(), inside.data());
      block_.forbid(scores.data());
      for (size_t at = 1; at < n_edges; ++at) {
        const bool holds_rows = block_.left_weight(at) > block_.left_weight(at - 1);
        const bool is_single = edges[at] == edges[at - 1] + 1 && bins.is_single(edges[at]);
        const double edge = holds_rows ? scores[at] : -INFINITE;
        const double within = holds_rows && !is_single ? inside[at - 1] : -INFINITE;
        bounds[at - 1] = larger(bounds[at - 1], larger(edge, within));
        best = larger(best, edge);
      }
    }
    return best;
  }

 private:
  CutBlock<Int>& block_;
  const Growth& growth_;
  const Node& node_;
  size_t grouped_bins_ = 0;
};

// What a first look at a column shows.
struct Survey {
  double best_edge = -INFINITE;
  double bound = INFINITE;
  // The edges between which its open bins lie.
  uint32_t first = 0;
  uint32_t last = 0;
};

template <class Int>
OpenColumns find(Worker& worker, Growth& growth, const Node& node, Columns columns) {
  const Bins& bins = growth.table.bins;
  const auto floor_for = [&](double best) {
    return growth.problem.open_floor(best, node.tie_scale);
  };
  const auto edge_cost = static_cast<double>(3 * growth.problem.layout.width());
  std::vector<Survey> surveys(columns.size());
  const double survey_cost = edge_cost * static_cast<double>(columns.size() * N_GROUPS);
  worker.for_ranges(columns.size(), survey_cost, [&](Worker& own, size_t first, size_t stop) {
    Bounder<Int> bounder(growth.scratch[own], growth, node);
    double floor = LOWEST;
    for (size_t place = first; place < stop; ++place) {
      Survey& survey = surveys[place];
      survey.last = static_cast<uint32_t>(bins.column(columns[place]).n_bins - 1);
      if (survey.last < LEAST_GROUPED) continue;
      bounder.choose_group_edges(bins.n_bins());
      survey.best_edge = bounder.bound(place, columns[place]);
      if (survey.best_edge > floor) floor = larger(floor, floor_for(survey.best_edge));
      survey.bound = -INFINITE;
      for (size_t group = 0; group < N_GROUPS; ++group) {
        if (bounder.bounds[group] < floor) continue;
        if (survey.bound == -INFINITE) survey.first = bounder.edges[group];
        survey.last = bounder.edges[group + 1];
        survey.bound = larger(survey.bound, bounder.bounds[group]);
      }
    }
  });

  double incumbent = -INFINITE;
  for (const Survey& survey : surveys) incumbent = larger(incumbent, survey.best_edge);
  OpenColumns open{floor_for(incumbent), {}};
  size_t n_edges = 0;
  for (size_t place = 0; place < columns.size(); ++place) {
    if (surveys[place].bound < open.floor) continue;
    open.columns.push_back({place, -INFINITE, {}});
    n_edges += surveys[place].last - surveys[place].first;
  }
  const double cost = edge_cost * static_cast<double>(n_edges);
  worker.for_ranges(open.columns.size(), cost, [&](Worker& own, size_t first, size_t stop) {
    Bounder<Int> bounder(growth.scratch[own], growth, node);
    double floor = open.floor;
    for (OpenColumn& column : std::span(open.columns).subspan(first, stop - first)) {
      Survey& survey = surveys[column.place];
      bounder.choose_all_edges(survey.first, survey.last);
      survey.best_edge = bounder.bound(column.place, columns[column.place]);
      if (survey.best_edge > floor) floor = larger(floor, floor_for(survey.best_edge));
      for (size_t at = 1; at < bounder.n_edges; ++at) {
        if (bounder.bounds[at - 1] < floor) continue;
        column.bins.push_back({bounder.edges[at], bounder.bounds[at - 1]});
        column.bound = larger(column.bound, bounder.bounds[at - 1]);
      }
    }
  });

  for (const Survey& survey : surveys) incumbent = larger(incumbent, survey.best_edge);
  open.floor = floor_for(incumbent);
  std::erase_if(open.columns, [&](const OpenColumn& column) { return column.bound < open.floor; });
  std::sort(open.columns.begin(), open.columns.end(),
            [](const OpenColumn& a, const OpenColumn& b) { return a.bound > b.bound; });
  return open;
}

}  // namespace

OpenColumns find_open_bins(Worker& worker, Growth& growth, const Node& node, Columns columns) {
  const Stopwatch stopwatch = growth.time(worker, Stage::BOUNDS);
  growth.scratch[worker].profile.n_bins += columns.size() * growth.table.bins.n_bins();
  return growth.with_integers(
      [&]<class Int>(Int) { return find<Int>(worker, growth, node, columns); });
}

}  // namespace jaxtree
