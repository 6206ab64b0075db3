// What is done with a fitted forest: prediction.
#include "bindings/arrays.hpp"
#include "predict/forest.hpp"

namespace jaxtree {
namespace {

// `trees` yields pairs of a `PackedTree` and its leaves' values. All is copied as it is checked.
void read_forest(Forest* forest, nb::handle trees, size_t n_features, size_t width,
                 size_t n_nodes) {
  Forest read(n_features, width, n_nodes);
  for (const nb::handle pair : trees) {
    const nb::object tree = pair[0];
    const auto integers = [&](const char* name) { return Array<int64_t>(tree.attr(name)); };
    read.add({
        .feature = integers("feature").span(),
        .threshold = Array<double>(tree.attr("threshold")).span(),
        .missing_branch = integers("missing_branch").span(),
        .unseen_branch = integers("unseen_branch").span(),
        .n_listed = integers("n_listed").span(),
        .category_code = integers("category_code").span(),
        .category_branch = integers("category_branch").span(),
        .value = Array<double>(pair[1]).span(),
    });
  }
  new (forest) Forest(std::move(read));
}

// `listed` is None for all rows.
void add_values(const Forest& forest, nb::handle matrix, nb::handle listed,
                const Writable<double>& total, size_t n_threads) {
  const HeldMatrix table(matrix);
  require(table->n_columns == forest.n_features(), "The table's columns are not the forest's.");
  require(total.size() == table->n_rows * forest.width(), "The result does not match the rows.");
  const std::vector<uint32_t> rows = read_indices(listed, table->n_rows);
  if (rows.empty() && !listed.is_none()) return;
  Pool pool(n_threads);
  run_released(pool,
               [&](Worker& worker) { forest.add_values(worker, *table, rows, total.data()); });
}

}  // namespace

void bind_forests(nb::module_& module) {
  using nb::arg;
  nb::class_<Forest>(module, "Forest")
      .def("__init__", &read_forest)
      .def("add_values", &add_values, arg("matrix"), arg("rows").none(), arg("total").noconvert(),
           arg("n_threads"));
}

}  // namespace jaxtree
