#include "bindings/arrays.hpp"

#include "support/processor.hpp"

namespace jaxtree {

std::vector<uint32_t> read_indices(nb::handle object, size_t stop) {
  const Array<int64_t> given(object);
  std::vector<uint32_t> indices(given.size());
  for (size_t at = 0; at < indices.size(); ++at) {
    require(static_cast<size_t>(given[at]) < stop, "An index is out of range.");
    indices[at] = static_cast<uint32_t>(given[at]);
  }
  return indices;
}

HeldMatrix::HeldMatrix(nb::handle object) {
  const bool is_sparse = nb::hasattr(object, "indptr");
  const nb::object cells = is_sparse ? object.attr("data") : nb::borrow(object);
  require(nb::try_cast(cells, cells_, false), "The table is no array of floats.");
  const bool is_wide = cells_.dtype() == nb::dtype<double>();
  require(is_wide || cells_.dtype() == nb::dtype<float>(), "The table is no array of floats.");
  require(reinterpret_cast<uintptr_t>(cells_.data()) % cells_.itemsize() == 0 || cells_.size() == 0,
          "The table is not aligned.");
  if (is_wide) {
    matrix_.wide = static_cast<const double*>(cells_.data());
  } else {
    matrix_.narrow = static_cast<const float*>(cells_.data());
  }
  if (is_sparse) {
    read_compressed_rows(object);
  } else {
    require(cells_.ndim() == 2, "The table has not two axes.");
    const auto stride = [&](size_t axis) {
      const int64_t own = cells_.shape(axis) > 1 ? cells_.stride(axis) : 0;
      require(own >= 0, "The table runs backwards.");
      return static_cast<size_t>(own);
    };
    matrix_.n_rows = cells_.shape(0);
    matrix_.n_columns = cells_.shape(1);
    matrix_.row_stride = stride(0);
    matrix_.column_stride = stride(1);
  }
  require(matrix_.n_columns > 0, "The table has no columns.");
}

void HeldMatrix::read_compressed_rows(nb::handle object) {
  const size_t n_stored = cells_.size();
  require(cells_.ndim() == 1 && (n_stored < 2 || cells_.stride(0) == 1),
          "A sparse table's values are not contiguous.");
  const nb::object shape = object.attr("shape");
  matrix_.n_rows = nb::cast<uint32_t>(shape[0]);
  matrix_.n_columns = nb::cast<uint32_t>(shape[1]);
  row_start_ = Array<int64_t>(object.attr("indptr"), matrix_.n_rows + 1);
  stored_column_ = Array<int32_t>(object.attr("indices"), n_stored);
  const auto starts = row_start_.span();
  require(starts.front() == 0 && static_cast<size_t>(starts.back()) == n_stored &&
              std::is_sorted(starts.begin(), starts.end()),
          "A sparse table's rows are out of range.");
  const uint32_t highest = vectorised([columns = stored_column_.span()] {
    uint32_t so_far = 0;
    for (const int32_t column : columns) so_far = std::max(so_far, static_cast<uint32_t>(column));
    return so_far;
  });
  require(highest < matrix_.n_columns, "A sparse table's columns are out of range.");
  matrix_.row_start = row_start_.data();
  matrix_.stored_column = stored_column_.data();
}

void run_released(Pool& pool, const Task& task, const std::function<void()>& report) {
  const auto poll = [&] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (report) report();
  };
  {
    const nb::gil_scoped_release released;
    pool.run(poll, task);
  }
  // Left pending, Ctrl-C may next meet JAX's callback in the garbage collector, which loses it.
  poll();
}

}  // namespace jaxtree
