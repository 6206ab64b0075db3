#include "bindings/table.hpp"

namespace jaxtree {
namespace {

nb::dict to_dict(FlatTree tree) {
  nb::dict fields;
  fields["parent"] = to_numpy(std::move(tree.parent));
  fields["n_rows"] = to_numpy(std::move(tree.n_rows));
  fields["weight"] = to_numpy(std::move(tree.weight));
  fields["impurity"] = to_numpy(std::move(tree.impurity));
  fields["raw"] = to_numpy(std::move(tree.raw));
  fields["counts"] = to_numpy(std::move(tree.counts));
  fields["bounds"] = to_numpy(std::move(tree.bounds));
  fields["node"] = to_numpy(std::move(tree.split_node));
  fields["column"] = to_numpy(std::move(tree.column));
  fields["low"] = to_numpy(std::move(tree.low));
  fields["high"] = to_numpy(std::move(tree.high));
  fields["saw_missing"] = to_mask(std::move(tree.saw_missing));
  fields["missing_part"] = to_numpy(std::move(tree.missing_part));
  fields["heavier"] = to_numpy(std::move(tree.heavier));
  fields["category_node"] = to_numpy(std::move(tree.category_node));
  fields["category_code"] = to_numpy(std::move(tree.category_code));
  fields["category_branch"] = to_numpy(std::move(tree.category_branch));
  return fields;
}

}  // namespace

OpenTable::OpenTable(nb::handle problem, nb::handle matrix, nb::handle y, nb::handle weight,
                     nb::handle tuning)
    : layout_(read_layout(problem.attr("layout"))),
      matrix_(matrix),
      weight_(weight),
      pool_(std::in_place, nb::cast<size_t>(tuning.attr("n_threads")),
            nb::cast<double>(tuning.attr("least_task"))),
      scratch_(pool_->size(), nb::cast<bool>(tuning.attr("is_timed"))) {
  const size_t n_rows = matrix_->n_rows, most_bins = nb::cast<size_t>(tuning.attr("n_bins"));
  require(n_rows > 0 && n_rows < INT32_MAX, "The table has no rows, or too many.");
  require(weight.is_none() || weight_.size() == n_rows, "The weights do not match the rows.");
  require(most_bins == 0 || (most_bins > 2 && most_bins <= MAX_BINS), "The bins are out of range.");
  require(most_bins == 0 || layout_.n_sums() <= MOST_BINNED_SUMS, "Bins take fewer sums.");
  if (layout_.n_classes) {
    classes_ = Array<int32_t>(y, n_rows * layout_.n_outputs);
  } else {
    targets_ = Array<double>(y, n_rows * layout_.n_outputs);
  }
  Dataset data{*matrix_, classes_.span(), targets_.span(), weight_.span(),
               read_indices(problem.attr("n_codes"), MAX_CATEGORIES + 2)};
  require(data.n_codes.size() == matrix_->n_columns, "The schema does not match the table.");
  const bool draws_columns = !problem.attr("options").attr("max_features").is_none();
  run([&](Worker& worker) {
    const Stopwatch stopwatch(scratch_[worker].profile, Stage::BINS);
    table_ = std::make_unique<Table>(worker, std::move(data), layout_, most_bins, draws_columns);
  });
}

Problem OpenTable::read(nb::handle problem, size_t small_node) const {
  Problem own = read_problem(problem, matrix_->n_columns, small_node);
  require(own.layout.n_outputs == layout_.n_outputs && own.layout.n_classes == layout_.n_classes,
          "The problem's targets are not the table's.");
  return own;
}

void OpenTable::run(const Task& task, const std::function<void()>& report) {
  if (!pool_) throw std::invalid_argument("The table is closed.");
  run_released(*pool_, task, report);
}

nb::list OpenTable::grow_trees(nb::handle problem, nb::handle roots, nb::handle paths,
                               size_t small_node, nb::handle report) {
  const Problem own = read(problem, small_node);
  const Options options = read_options(problem.attr("options"));
  const HeldRoots held(roots, matrix_->n_rows);
  const Array<uint64_t> path(paths, held.roots.size());
  std::vector<std::optional<Problem>> problems;
  for (const nb::handle root : roots) {
    const nb::object pooled = root.attr("min_samples_category");
    std::optional<Problem>& its_own = problems.emplace_back();
    if (pooled.is_none()) continue;
    require(nb::len(pooled) == matrix_->n_columns, "A root's limits do not match the columns.");
    auto rows = its_own.emplace(own).min_category_rows.begin();
    for (const nb::handle least : pooled) *rows++ = nb::cast<int64_t>(least);
  }
  std::vector<FlatTree> trees(held.roots.size());
  Progress progress;
  Progress* watched = report.is_none() ? nullptr : &progress;
  const auto tell = [&] {
    if (watched) report(progress.n_settled.load(), progress.deepest.load());
  };
  const auto grow = [&](Worker& worker, size_t root) {
    Growth growth(worker, table(), problems[root] ? *problems[root] : own, scratch_,
                  {&held.roots[root], 1}, false);
    trees[root] = grow_tree(worker, growth, options, path[root], watched);
  };
  run([&](Worker& worker) { worker.for_each(trees.size(), grow); }, tell);
  nb::list grown;
  for (FlatTree& tree : trees) grown.append(to_dict(std::move(tree)));
  return grown;
}

nb::dict OpenTable::profile() const {
  Profile all;
  for (const auto& scratch : scratch_.all()) {
    if (!scratch) continue;
    const Profile& own = scratch->profile;
    for (size_t at = 0; at < all.seconds.size(); ++at) all.seconds[at] += own.seconds[at];
    all.n_bins += own.n_bins;
    all.n_open_bins += own.n_open_bins;
    all.n_sorted_nodes += own.n_sorted_nodes;
  }
  nb::dict seconds, fields;
  for (size_t at = 0; at < all.seconds.size(); ++at) seconds[STAGE_NAMES[at]] = all.seconds[at];
  fields["seconds"] = seconds;
  fields["n_bins"] = all.n_bins;
  fields["n_open_bins"] = all.n_open_bins;
  fields["n_sorted_nodes"] = all.n_sorted_nodes;
  return fields;
}

void bind_table(nb::module_& module) {
  using nb::arg;
  nb::class_<OpenTable>(module, "Table")
      .def(nb::init<nb::handle, nb::handle, nb::handle, nb::handle, nb::handle>(), arg("problem"),
           arg("matrix"), arg("y"), arg("weight").none(), arg("tuning"))
      .def("close", &OpenTable::close)
      .def("grow_trees", &OpenTable::grow_trees, arg("problem"), arg("roots"), arg("paths"),
           arg("small_node"), arg("report").none())
      .def("profile", &OpenTable::profile);
}

}  // namespace jaxtree
