#include "scan/sorting.hpp"

#include <array>
#include <bit>

#include "criteria/numerics.hpp"
#include "support/processor.hpp"

namespace jaxtree {
namespace {

// Up to here, comparing all pairs as vectors beats dealing.
constexpr size_t FEW = 48;
constexpr size_t AT_ONCE = 8;
// Insertion sorts this many values as fast as another deal.
constexpr size_t SHORT = 16;
// Their counters stay in the first cache.
constexpr size_t MAX_BUCKETS = 1 << 12;

double position_by_bits(double value) {
  const auto bits = std::bit_cast<int64_t>(value + 0.0);
  return real(bits < 0 ? bits ^ std::numeric_limits<int64_t>::max() : bits);
}

// The least and the greatest, four at a time so that no comparison waits for the last.
std::pair<double, double> range_of(const double* values, size_t count) {
  std::array<double, 4> least{}, greatest{};
  least.fill(values[0]);
  greatest.fill(values[0]);
  for (size_t first = 0; first < count; first += 4) {
    const double* four = values + std::min(first, count - 4);
    for (size_t at = 0; at < 4; ++at) {
      least[at] = smaller(least[at], four[at]);
      greatest[at] = larger(greatest[at], four[at]);
    }
  }
  return {*std::min_element(least.begin(), least.end()),
          *std::max_element(greatest.begin(), greatest.end())};
}

}  // namespace

void Sorter::reserve(size_t count) {
  count = std::max(count, FEW);
  if (count <= value.size()) return;
  value.reserve(count);
  place.reserve(count);
  spare_value_.reserve(count);
  spare_place_.reserve(count);
  bucket_.reserve(count);
}

void Sorter::sort(const Worker& worker, size_t count) {
  if (count <= FEW) {
    if (count > 1) sort_few(count);
    return;
  }
  long_buckets_.assign(1, {0, count, false});
  while (!long_buckets_.empty()) {
    const Bucket next = long_buckets_.back();
    long_buckets_.pop_back();
    if (next.size > MAX_BUCKETS / 4) worker.check();
    deal(next);
  }
  double* values = value.data();
  uint32_t* places = place.data();
  for (size_t at = 1; at < count; ++at) {
    const double own_value = values[at];
    if (!(values[at - 1] > own_value)) continue;
    const uint32_t own_place = places[at];
    size_t to = at;
    for (; to > 0 && values[to - 1] > own_value; --to) {
      values[to] = values[to - 1];
      places[to] = places[to - 1];
    }
    values[to] = own_value;
    places[to] = own_place;
  }
}

// A value's rank is the number of smaller ones, and equal ones follow each other.
void Sorter::sort_few(size_t count) {
  double* values = value.data();
  std::fill(values + count, values + (count + AT_ONCE - 1) / AT_ONCE * AT_ONCE, 0.0);
  std::array<int64_t, FEW> rank;
  vectorised([&rank, values, count] {
    for (size_t first = 0; first < count; first += AT_ONCE) {
      std::array<int64_t, AT_ONCE> below{};
      for (size_t other = 0; other < count; ++other) {
#pragma omp simd
        for (size_t at = 0; at < AT_ONCE; ++at) below[at] += values[other] < values[first + at];
      }
      std::copy(below.begin(), below.end(), &rank[first]);
    }
  });
  std::array<uint8_t, FEW> n_equal{};
  for (size_t at = 0; at < count; ++at) {
    const size_t to = std::min<size_t>(rank[at] + n_equal[rank[at]]++, count - 1);
    spare_value_[to] = values[at];
    spare_place_[to] = place[at];
  }
  std::swap(value, spare_value_);
  std::swap(place, spare_place_);
}

void Sorter::deal(Bucket from) {
  double* values = &value[from.first];
  uint32_t* places = &place[from.first];
  const size_t size = from.size;
  const auto range = range_of(values, size);
  const double least = range.first, greatest = range.second;
  if (!(least < greatest)) return;

  // The greatest value has the last bucket to itself, so every deal makes progress.
  const size_t n_buckets = std::min(2 * size, MAX_BUCKETS);
  uint32_t* bucket = bucket_.data();
  const auto assign = [=](auto position) {
    const double last = static_cast<double>(n_buckets) - 1, origin = position(least);
    const double per_unit = last / (position(greatest) - origin);
    for (size_t at = 0; at < size; ++at) {
      const double own = smaller(larger(0, (position(values[at]) - origin) * per_unit), last - 1);
      bucket[at] = static_cast<int32_t>(values[at] == greatest ? last : own);
    }
  };
  if (from.by_bits) {
    assign(position_by_bits);
  } else {
    vectorised([=] { assign([](double own) { return own; }); });
  }

  std::array<uint32_t, MAX_BUCKETS> next;
  std::fill_n(next.begin(), n_buckets, 0);
  for (size_t at = 0; at < size; ++at) ++next[bucket[at]];
  uint32_t dealt = 0;
  for (size_t own = 0; own < n_buckets; ++own) {
    const size_t count = std::exchange(next[own], dealt);
    if (count > SHORT) {
      long_buckets_.push_back({from.first + dealt, count, 4 * count > size && !from.by_bits});
    }
    dealt += static_cast<uint32_t>(count);
  }
  std::copy_n(values, size, spare_value_.data());
  std::copy_n(places, size, spare_place_.data());
  for (size_t at = 0; at < size; ++at) {
    const uint32_t to = next[bucket[at]]++;
    values[to] = spare_value_[at];
    places[to] = spare_place_[at];
  }
}

}  // namespace jaxtree
