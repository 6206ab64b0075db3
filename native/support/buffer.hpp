// Arrays that are written before they are read, and so need no zeros.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace jaxtree {

using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::size_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

// Rows are read in no order, and with small pages most reads of a large array would miss the TLB.
void prefer_huge_pages(void* memory, size_t bytes);

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : items_(new T[size]), size_(size) {
    prefer_huge_pages(items_.get(), size * sizeof(T));
  }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    items_ = std::move(other.items_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  // Room for so many items. What it held may be lost.
  T* reserve(size_t size) {
    if (size > size_) *this = Buffer(size + size_ / 2);
    return data();
  }

  T* data() { return items_.get(); }
  const T* data() const { return items_.get(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t at) {
    assert(at < size_);
    return items_[at];
  }
  const T& operator[](size_t at) const {
    assert(at < size_);
    return items_[at];
  }

 private:
  std::unique_ptr<T[]> items_;
  size_t size_ = 0;
};

}  // namespace jaxtree
