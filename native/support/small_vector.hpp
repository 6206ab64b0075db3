// A vector that holds a few items in itself. Most nodes of a tree are tiny, and allocating their
// statistics would cost more than finding their splits.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <vector>

namespace jaxtree {

template <class T, size_t Few>
class SmallVector {
 public:
  SmallVector() = default;
  explicit SmallVector(size_t size, const T& item = T()) {
    if (size > Few) {
      many_.assign(size, item);
    } else {
      few_.fill(item);
      n_few_ = size;
    }
  }
  SmallVector(const T* first, const T* stop) : SmallVector(static_cast<size_t>(stop - first)) {
    std::copy(first, stop, begin());
  }

  size_t size() const { return many_.empty() ? n_few_ : many_.size(); }
  bool empty() const { return size() == 0; }
  T* data() { return many_.empty() ? few_.data() : many_.data(); }
  const T* data() const { return many_.empty() ? few_.data() : many_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  T& operator[](size_t at) {
    assert(at < size());
    return data()[at];
  }
  const T& operator[](size_t at) const {
    assert(at < size());
    return data()[at];
  }
  T& back() { return (*this)[size() - 1]; }
  const T& back() const { return (*this)[size() - 1]; }

  // Keep the first so many items.
  void shorten(size_t size) {
    if (many_.empty()) {
      n_few_ = size;
    } else {
      many_.resize(size);
    }
  }

  bool operator==(const SmallVector& other) const { return std::ranges::equal(*this, other); }

 private:
  size_t n_few_ = 0;
  std::array<T, Few> few_{};
  std::vector<T> many_;
};

}  // namespace jaxtree
