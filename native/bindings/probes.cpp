// Inner parts on their own, so that tests can hold them against brute force and their twins.
#include "bindings/problem.hpp"
#include "prune/raising.hpp"
#include "support/processor.hpp"

namespace jaxtree {
namespace {

// `through` is cuts x statistics: what lies left of each, ascending. Returns the cuts' scores, and
// the bounds between each and the next.
nb::tuple score_and_bound(nb::handle criterion, nb::handle through, nb::handle total, double span) {
  Problem problem;
  problem.layout = read_layout(criterion.attr("layout"));
  problem.criterion = read_criterion(criterion);
  problem.direction = {0};
  const size_t width = problem.layout.width();
  const Array<int64_t> left(through);
  const size_t n_cuts = left.size() / width;
  Node node;
  const Array<int64_t> whole(total, width);
  node.total = Stats(whole.data(), whole.data() + width);
  node.size = static_cast<size_t>(problem.layout.rows(node.total.data()));
  node.scale.span = span;

  std::vector<double> scores(n_cuts), bounds(n_cuts);
  const auto judge = [&]<class Int>(Int) {
    // The first bin of a histogram is that of missing values.
    std::vector<Int> histogram(width);
    for (const int64_t stat : left.span()) histogram.push_back(static_cast<Int>(stat));
    std::vector<uint32_t> edges(n_cuts);
    std::iota(edges.begin(), edges.end(), 1);
    CutBlock<Int> block;
    block.begin_node(problem, node);
    require(n_cuts > 0 && n_cuts <= block.capacity(), "There are no cuts, or too many.");
    block.begin_column(0);
    block.fill_from_edges(histogram.data(), edges);
    block.score(scores.data(), LOWEST);
    block.bound(scores.data(), bounds.data());
  };
  problem.layout.fits_32_bits() ? judge(int32_t{}) : judge(int64_t{});
  bounds.pop_back();
  return nb::make_tuple(to_numpy(std::move(scores)), to_numpy(std::move(bounds)));
}

nb::object argsort(nb::handle given) {
  const Array<double> values(given);
  const size_t count = values.size();
  Sorter sorter;
  sorter.reserve(count);
  std::copy_n(values.data(), count, sorter.value.data());
  std::iota(sorter.place.data(), sorter.place.data() + count, 0);
  Pool pool(1);
  run_released(pool, [&](Worker& worker) { sorter.sort(worker, count); });
  return to_numpy(std::vector<uint32_t>(sorter.place.data(), sorter.place.data() + count));
}

}  // namespace

void bind_probes(nb::module_& module) {
  module.def("score_and_bound", &score_and_bound);
  module.def("argsort", &argsort);
  module.def("charge", [](double weight, double errors, double level, double z) {
    return charge(weight, errors, {level, z});
  });
  module.def("instruction_set", [] { return uses_avx2 ? "AVX2" : "portable"; });
  module.def("allow_avx2", [](bool is_allowed) { uses_avx2 = is_allowed && has_avx2(); });
}

}  // namespace jaxtree
