#include "grow/column_draws.hpp"

#include "support/processor.hpp"

namespace jaxtree {
namespace {

// Up to this many keys, counting each one's rank as vectors beats selecting.
constexpr size_t FEW_KEYS = 64;
constexpr size_t AT_ONCE = 8;
// Of very many columns, most blocks of this size have none that is drawn.
constexpr size_t BLOCK = 32;

}  // namespace

// Keep the columns whose keys are at most the limit, and count them.
size_t ColumnDraws::keep_below(uint64_t path, size_t n_columns, uint64_t limit) {
  uint64_t* keys = keys_.reserve(n_columns + AT_ONCE);
  uint32_t* columns = columns_.reserve(n_columns);
  size_t count = 0;
  std::array<uint64_t, BLOCK> block;
  for (size_t first = 0; first < n_columns; first += BLOCK) {
    const size_t size = std::min(BLOCK, n_columns - first);
    const bool has_any = vectorised([&block, path, first, size, limit] {
      uint64_t n_below = 0;
      for (size_t at = 0; at < size; ++at) {
        block[at] = draw_key(path, first + at);
        n_below += block[at] <= limit;
      }
      return n_below > 0;
    });
    for (size_t at = 0; at < size && has_any; ++at) {
      keys[count] = block[at];
      columns[count] = static_cast<uint32_t>(first + at);
      count += block[at] <= limit;
    }
  }
  return count;
}

Columns ColumnDraws::draw(uint64_t path, size_t n_columns, size_t first, size_t stop) {
  // Keys are spread evenly, so this share of them seldom holds too few.
  const double share = (double(stop) + 2 * std::sqrt(double(stop)) + 1) / double(n_columns);
  size_t count = share < 1 ? keep_below(path, n_columns, static_cast<uint64_t>(share * 0x1p64)) : 0;
  if (count < stop) count = keep_below(path, n_columns, UINT64_MAX);

  uint64_t* keys = keys_.data();
  uint32_t* columns = columns_.data();
  size_t n_drawn = 0;
  if (count <= FEW_KEYS) {
    std::array<int64_t, FEW_KEYS> rank;
    std::fill_n(keys + count, AT_ONCE, 0);
    vectorised([&rank, keys, count] {
      for (size_t at = 0; at < count; at += AT_ONCE) {
        std::array<int64_t, AT_ONCE> below{};
        for (size_t other = 0; other < count; ++other) {
#pragma omp simd
          for (size_t own = 0; own < AT_ONCE; ++own) below[own] += keys[other] < keys[at + own];
        }
        std::copy(below.begin(), below.end(), &rank[at]);
      }
    });
    for (size_t at = 0; at < count; ++at) {
      columns[n_drawn] = columns[at];
      n_drawn += static_cast<size_t>(rank[at]) - first < stop - first;
    }
    return {columns, n_drawn};
  }
  uint64_t* ordered = ordered_.reserve(count);
  std::copy_n(keys, count, ordered);
  std::nth_element(ordered, ordered + stop - 1, ordered + count);
  const uint64_t highest = ordered[stop - 1];
  std::nth_element(ordered, ordered + first, ordered + stop);
  for (size_t at = 0; at < count; ++at) {
    if (ordered[first] <= keys[at] && keys[at] <= highest) columns[n_drawn++] = columns[at];
  }
  return {columns, n_drawn};
}

}  // namespace jaxtree
