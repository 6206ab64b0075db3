// Sorting values with their places, stably and in about linear time.
//
// Values are dealt into buckets by where they lie in their range; a long bucket is dealt again,
// and one insertion sort finishes the short ones. Where most fall into one bucket, as under heavy
// tails, the next deal goes by the floats' bits, which is about by their logarithm.
#pragma once

#include <vector>

#include "support/buffer.hpp"
#include "support/threads.hpp"

namespace jaxtree {

class Sorter {
 public:
  // The caller fills these. No value is NaN.
  Buffer<double> value;
  Buffer<uint32_t> place;

  void reserve(size_t count);
  void sort(const Worker& worker, size_t count);

 private:
  struct Bucket {
    size_t first;
    size_t size;
    bool by_bits;
  };

  void sort_few(size_t count);
  void deal(Bucket from);

  Buffer<double> spare_value_;
  Buffer<uint32_t> spare_place_;
  Buffer<uint32_t> bucket_;
  std::vector<Bucket> long_buckets_;
};

}  // namespace jaxtree
