#include "steps/tally.hpp"

namespace jaxtree {
namespace {

// Codes are read this many at a time, in a loop of their own whose waits for memory overlap.
constexpr size_t TILE = 1024;

// With a row for each code, it is quickest to add up at the codes and then close the gaps.
Tally tally_at_codes(const Growth& growth, Range node, uint32_t column) {
  const Layout& layout = growth.problem.layout;
  const size_t width = layout.width(), n_codes = growth.table.n_codes[column];
  Tally tally{ByCategory<uint32_t>(n_codes), CategoryStats(n_codes * width)};
  int64_t* stats = tally.stats.data();
  const uint32_t* codes = growth.table.codes[column].data();
  const uint32_t* rows = &growth.entries.row[node.start];
  std::array<uint32_t, TILE> own;
  for (size_t first = 0; first < node.size; first += TILE) {
    const size_t size = std::min(TILE, node.size - first);
    for (size_t at = 0; at < size; ++at) own[at] = codes[rows[first + at]];
    growth.entries.add_each({node.start + first, size},
                            [&own, stats, width](size_t at) { return stats + own[at] * width; });
  }
  size_t count = 0;
  for (uint32_t code = 0; code < n_codes; ++code) {
    for (size_t stat = 0; stat < width; ++stat)
      stats[count * width + stat] = stats[code * width + stat];
    tally.codes[count] = code;
    count += layout.weight(stats + code * width) > 0;
  }
  tally.codes.shorten(count);
  tally.stats.shorten(count * width);
  return tally;
}

ByCategory<uint32_t> distinct(std::span<const uint32_t> codes, size_t n_codes,
                              std::vector<uint64_t>& seen) {
  ByCategory<uint32_t> listed(codes.data(), codes.data() + codes.size());
  const size_t n_words = n_codes / 64 + 1;
  if (n_words > 16 * codes.size()) {
    std::sort(listed.begin(), listed.end());
    listed.shorten(std::unique(listed.begin(), listed.end()) - listed.begin());
    return listed;
  }
  size_t count = 0;
  seen.resize(std::max(seen.size(), n_words));
  for (const uint32_t code : codes) seen[code / 64] |= uint64_t{1} << code % 64;
  for (uint32_t word = 0; word < n_words; ++word) {
    for (uint64_t bits = std::exchange(seen[word], 0); bits != 0; bits &= bits - 1) {
      listed[count++] = 64 * word + std::countr_zero(bits);
    }
  }
  listed.shorten(count);
  return listed;
}

}  // namespace

Tally tally_categories(Worker& worker, Growth& growth, Range node, uint32_t column) {
  const size_t n_codes = growth.table.n_codes[column], width = growth.problem.layout.width();
  if (node.size >= n_codes) return tally_at_codes(growth, node, column);

  Scratch& scratch = growth.scratch[worker];
  uint32_t* codes = scratch.by_entry.reserve(node.size);
  const auto rows = growth.entries.rows(node);
  for (size_t place = 0; place < node.size; ++place) {
    codes[place] = growth.table.codes[column][rows[place]];
  }
  Tally tally{distinct({codes, node.size}, n_codes, scratch.seen_codes), {}};
  uint32_t* listed_at = scratch.by_code.reserve(n_codes);
  for (uint32_t at = 0; at < tally.codes.size(); ++at) listed_at[tally.codes[at]] = at;
  tally.stats = CategoryStats(tally.codes.size() * width);
  int64_t* stats = tally.stats.data();
  growth.entries.add_each(node, [=](size_t at) { return stats + listed_at[codes[at]] * width; });
  return tally;
}

}  // namespace jaxtree
