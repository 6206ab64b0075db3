// Between NumPy's arrays and ours. Only this folder knows Python, and it checks all that comes in.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <stdexcept>
#include <vector>

#include "support/matrix.hpp"
#include "support/threads.hpp"

namespace jaxtree {

namespace nb = nanobind;

inline void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

// A read-only view in C order, which keeps its array alive. Any other array is copied first.
template <class T>
class Array {
 public:
  Array() = default;
  explicit Array(nb::handle object) {
    if (object.is_none()) return;
    require(nb::try_cast(object, array_), "An array is not of numbers.");
    require(reinterpret_cast<uintptr_t>(array_.data()) % alignof(T) == 0 || array_.size() == 0,
            "An array is not aligned.");
  }
  Array(nb::handle object, size_t size) : Array(object) {
    require(this->size() == size, "An array has the wrong length.");
  }

  size_t size() const { return array_.is_valid() ? array_.size() : 0; }
  const T* data() const { return array_.data(); }
  const T& operator[](size_t at) const { return data()[at]; }
  std::span<const T> span() const { return {data(), size()}; }
  std::vector<T> copy() const { return {data(), data() + size()}; }

 private:
  nb::ndarray<const T, nb::c_contig, nb::device::cpu> array_;
};

template <class T>
using Writable = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

// Indices below `stop`.
std::vector<uint32_t> read_indices(nb::handle object, size_t stop);

// NumPy takes over the memory. `As` is the type that it sees.
template <class T, class As = T>
nb::object to_numpy(std::vector<T> items) {
  items.reserve(1);
  auto owned = std::make_unique<std::vector<T>>(std::move(items));
  const nb::capsule owner(owned.get(),
                          [](void* own) noexcept { delete static_cast<std::vector<T>*>(own); });
  std::vector<T>& kept = *owned.release();
  return nb::ndarray<nb::numpy, As>(kept.data(), {kept.size()}, owner).cast();
}

inline nb::object to_mask(std::vector<uint8_t> flags) {
  return to_numpy<uint8_t, bool>(std::move(flags));
}

// An aligned, contiguous array of floats, or a `SparseMatrix`.
class HeldMatrix {
 public:
  explicit HeldMatrix(nb::handle object);
  const Matrix& operator*() const { return matrix_; }
  const Matrix* operator->() const { return &matrix_; }

 private:
  void read_compressed_rows(nb::handle object);

  Matrix matrix_;
  nb::ndarray<nb::ro, nb::device::cpu> cells_;
  Array<int64_t> row_start_;
  Array<int32_t> stored_column_;
};

// Run the task without the GIL. Ctrl-C stops it, and `report` is called now and then with the GIL.
void run_released(Pool& pool, const Task& task, const std::function<void()>& report = nullptr);

void bind_table(nb::module_& module);
void bind_steps(nb::module_& module);
void bind_trees(nb::module_& module);
void bind_forests(nb::module_& module);
void bind_probes(nb::module_& module);

}  // namespace jaxtree
