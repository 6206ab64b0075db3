// What is done with a fitted tree: prediction, Shapley values and subtree raising.
#include "bindings/arrays.hpp"
#include "predict/blend.hpp"
#include "predict/shapley.hpp"
#include "predict/walk.hpp"
#include "prune/raising.hpp"

namespace jaxtree {
namespace {

// It copies the arrays, so that nothing can change them once they are checked.
Tree read_tree(nb::handle tree) {
  const auto integers = [&](const char* name) { return Array<int64_t>(tree.attr(name)); };
  const auto floats = [&](const char* name) { return Array<double>(tree.attr(name)); };
  return Tree({
      .n_features = nb::cast<uint32_t>(tree.attr("n_features")),
      .parent = integers("_parent").span(),
      .feature = integers("feature").span(),
      .missing_branch = integers("_missing_branch").span(),
      .unseen_branch = integers("_unseen_branch").span(),
      .threshold = floats("threshold").span(),
      .weight = floats("weighted_n_node_samples").span(),
      .category_node = integers("_category_node").span(),
      .category_code = integers("_category_code").span(),
      .category_branch = integers("_category_branch").span(),
  });
}

void run_on(size_t n_threads, const Task& task) {
  Pool pool(n_threads);
  run_released(pool, task);
}

class CheckedTree {
 public:
  explicit CheckedTree(nb::handle tree) : tree_(read_tree(tree)), walker_(tree_) {}
  CheckedTree(const CheckedTree&) = delete;
  CheckedTree& operator=(const CheckedTree&) = delete;

  size_t depth() const { return tree_.depth(); }

  // Both arrays are bytes.
  void look_up(nb::handle matrix, nb::handle by_node, const Writable<uint8_t>& by_row,
               size_t n_threads) const {
    const HeldMatrix rows = read_rows(matrix);
    const Array<uint8_t> items(by_node);
    const size_t item_bytes = width(items.size());
    require(by_row.size() == rows->n_rows * item_bytes, "The result does not match the rows.");
    const LookUp wanted{std::as_bytes(items.span()).data(),
                        reinterpret_cast<std::byte*>(by_row.data()), item_bytes};
    run_on(n_threads, [&](Worker& worker) { walker_.look_up(worker, *rows, wanted); });
  }

  nb::tuple parts(nb::handle matrix, bool on_the_way, size_t first_row, size_t most) const {
    const HeldMatrix rows = read_rows(matrix);
    Parts found;
    run_on(1, [&](Worker& worker) {
      found = list_parts(worker, tree_, *rows, on_the_way, first_row, most);
    });
    return nb::make_tuple(to_numpy(std::move(found.row)), to_numpy(std::move(found.node)),
                          to_numpy(std::move(found.weight)));
  }

  void blend(nb::handle matrix, nb::handle by_node, const Writable<double>& by_row,
             size_t n_threads) const {
    const HeldMatrix rows = read_rows(matrix);
    const Array<double> values(by_node);
    const size_t n_values = width(values.size());
    require(by_row.size() == rows->n_rows * n_values, "The result does not match the rows.");
    run_on(n_threads, [&](Worker& worker) {
      add_blended(worker, tree_, *rows, values.data(), n_values, by_row.data());
    });
  }

  void shapley(nb::handle matrix, nb::handle by_node, nb::handle quadrature,
               const Writable<double>& result) const {
    const HeldMatrix rows = read_rows(matrix);
    const Array<double> values(by_node), points(quadrature[0]),
        weights(quadrature[1], points.size());
    const ShapleyInput input{values.data(), width(values.size()), points.span(), weights.span()};
    require(points.size() > 0, "The quadrature has no points.");
    require(result.size() == rows->n_rows * rows->n_columns * input.n_values,
            "The result does not match the rows.");
    run_on(1, [&](Worker& worker) { shapley_values(worker, tree_, *rows, input, result.data()); });
  }

  nb::tuple raise(nb::handle matrix, nb::handle y, nb::handle weight, nb::handle class_weights,
                  nb::handle confidence) const {
    const HeldMatrix table = read_rows(matrix);
    require(table->n_rows < INT32_MAX, "The table has too many rows.");
    const Array<int32_t> labels(y, table->n_rows);
    const Array<double> weights(weight, weight.is_none() ? 0 : table->n_rows),
        of_root(class_weights);
    require(of_root.size() > 0, "The tree has no classes.");
    const TrainingRows rows{*table, labels.span(), weights.span(), of_root.span()};
    const Confidence limit{nb::cast<double>(confidence[0]), nb::cast<double>(confidence[1])};
    RaisedTree raised;
    run_on(1, [&](Worker& worker) { raised = prune_with_raising(worker, tree_, rows, limit); });
    return nb::make_tuple(to_numpy(std::move(raised.parent)), to_numpy(std::move(raised.source)),
                          to_numpy(std::move(raised.code)), to_mask(std::move(raised.saw_missing)),
                          to_numpy(std::move(raised.weights)), to_numpy(std::move(raised.counts)));
  }

 private:
  HeldMatrix read_rows(nb::handle matrix) const {
    HeldMatrix rows(matrix);
    require(rows->n_columns == tree_.n_features(), "The table's columns are not the tree's.");
    return rows;
  }

  // Of an array with equally many items for each node.
  size_t width(size_t size) const {
    require(size > 0 && size % tree_.size() == 0,
            "The tree is damaged: its values do not match its nodes.");
    return size / tree_.size();
  }

  Tree tree_;
  Walker walker_;
};

}  // namespace

void bind_trees(nb::module_& module) {
  using nb::arg;
  nb::class_<CheckedTree>(module, "Tree")
      .def(nb::init<nb::handle>())
      .def_prop_ro("depth", &CheckedTree::depth)
      .def("look_up", &CheckedTree::look_up, arg("matrix"), arg("by_node"),
           arg("by_row").noconvert(), arg("n_threads"))
      .def("parts", &CheckedTree::parts, arg("matrix"), arg("on_the_way"), arg("first_row"),
           arg("most"))
      .def("add_blended", &CheckedTree::blend, arg("matrix"), arg("by_node"),
           arg("by_row").noconvert(), arg("n_threads"))
      .def("shapley_values", &CheckedTree::shapley, arg("matrix"), arg("by_node"),
           arg("quadrature"), arg("result").noconvert())
      .def("prune_with_raising", &CheckedTree::raise, arg("matrix"), arg("y"), arg("weight").none(),
           arg("class_weights"), arg("confidence"));
}

}  // namespace jaxtree
