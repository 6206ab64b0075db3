#include "steps/partition.hpp"

#include "steps/histograms.hpp"
#include "steps/lanes.hpp"
#include "steps/sorted_nodes.hpp"
#include "steps/stored_cells.hpp"

namespace jaxtree {
namespace {

constexpr double ROUTE_COST = 2;
constexpr double MOVE_COST = 1;
// With fewer rows than this, most would be read from the table anyway, in search of `high`.
constexpr size_t FEW_ROWS = 32;
constexpr size_t TILE = 256;

// A large node is routed in pieces, so that all threads work at the root too.
struct Piece : Range {
  double high = NO_VALUE;
  bool saw_missing = false;
  // By part: how many entries it has, and later where the next goes.
  SmallVector<size_t, 4> next;

  void note_above(double value) { high = high < value ? high : value; }
};

using Pieces = SmallVector<Piece, 1>;

void route_by_values(Growth& growth, const Routing& routing, Piece& piece) {
  std::array<double, TILE> values;
  double high = INFINITE;
  size_t n_above = 0, n_missing = 0;
  for (size_t start = piece.start; start < piece.stop(); start += TILE) {
    const Range tile{start, std::min(TILE, piece.stop() - start)};
    growth.table.matrix.read_column(routing.column, growth.entries.rows(tile), values.data());
    for (size_t at = 0; at < tile.size; ++at) {
      const std::array<double, 2> unless_left{INFINITE, values[at]};
      const uint32_t is_above = values[at] > routing.low, is_absent = is_missing(values[at]);
      high = smaller(high, unless_left[is_above]);
      growth.entries.part[start + at] = is_above + is_absent * routing.missing_part;
      n_above += is_above;
      n_missing += is_absent;
    }
  }
  piece.high = n_above > 0 ? high : NO_VALUE;
  piece.saw_missing = n_missing > 0;
}

// The same, reading the table only for bins that the cut divides or that may hold `high`.
void route_by_bins(Growth& growth, const Routing& routing, size_t node_size, Piece& piece) {
  const ColumnBins& column = growth.table.bins.column(routing.column);
  const BinsOfRows bins = growth.table.bins.of_column(routing.column, node_size);
  const uint32_t* rows = growth.entries.row.data();
  uint32_t* part = growth.entries.part.data();
  const size_t stop = piece.stop();
  // A loop with no branch, so that many rows are on their way from memory at once.
  for (size_t entry = piece.start; entry < stop; ++entry) part[entry] = uint32_t(bins[rows[entry]]);

  auto first_unsure = static_cast<uint32_t>(column.bin_of(routing.low));
  first_unsure += column.single[first_unsure] <= routing.low;
  auto n_unsure = static_cast<uint32_t>(MAX_BINS);
  const uint32_t missing_part = routing.missing_part;
  uint32_t n_missing = 0;
  for (size_t entry = piece.start; entry < stop; ++entry) {
    const uint32_t bin = part[entry];
    uint32_t is_above = bin >= first_unsure;
    // One comparison, which seldom holds: two would branch on the side as well.
    if (bin - first_unsure < n_unsure) {
      const double value = growth.table.matrix.at(rows[entry], routing.column);
      is_above = value > routing.low;
      if (is_above) {
        piece.note_above(value);
        n_unsure = bin - first_unsure + (column.is_single(bin) ? 0 : 1);
      }
    }
    const uint32_t is_absent = bin == MISSING_BIN;
    part[entry] = is_absent ? missing_part : is_above;
    n_missing += is_absent;
  }
  piece.saw_missing = n_missing > 0;
}

// The same for a sparse column, whose zeros all go one way.
void route_by_stored(const Worker& worker, Growth& growth, const Routing& routing, Piece& piece) {
  uint32_t* part = &growth.entries.part[piece.start];
  std::fill_n(part, piece.size, routing.low < 0);
  size_t n_stored = 0;
  const auto route = [&](size_t, uint32_t place, double value) {
    ++n_stored;
    part[place] = is_missing(value) ? routing.missing_part : value > routing.low;
    piece.saw_missing |= is_missing(value);
    if (value > routing.low) piece.note_above(value);
  };
  for_cells_by_column(growth, growth.scratch[worker], piece, {&routing.column, 1}, route);
  if (n_stored < piece.size && routing.low < 0) piece.note_above(0);
}

void route_by_codes(Growth& growth, uint32_t column, const uint32_t* part_of_code, Range piece) {
  const uint32_t* codes = growth.table.codes[column].data();
  for (size_t entry = piece.start; entry < piece.stop(); ++entry) {
    growth.entries.part[entry] = part_of_code[codes[growth.entries.row[entry]]];
  }
}

void count_parts(const Entries& entries, size_t n_parts, Piece& piece) {
  const std::span parts(entries.part.data() + piece.start, piece.size);
  piece.next = SmallVector<size_t, 4>(n_parts);
  if (n_parts == 2) {
    piece.next[1] = std::accumulate(parts.begin(), parts.end(), uint32_t{0});
    piece.next[0] = piece.size - piece.next[1];
  } else {
    for (const uint32_t part : parts) ++piece.next[part];
  }
}

template <class T>
void scatter(const Entries& entries, const Piece& piece, const T* from, T* to) {
  const uint32_t* part = entries.part.data();
  const size_t stop = piece.stop();
  if (piece.next.size() == 2) {
    // The usual case, with its counters in registers.
    size_t left = piece.next[0], right = piece.next[1];
    for (size_t entry = piece.start; entry < stop; ++entry) {
      const size_t side = part[entry];
      to[left + ((right - left) & (0 - side))] = from[entry];
      left += 1 - side;
      right += side;
    }
    return;
  }
  auto next = piece.next;
  for (size_t entry = piece.start; entry < stop; ++entry) to[next[part[entry]]++] = from[entry];
}

Pieces route(Worker& worker, Growth& growth, Range node, const Routing& routing) {
  const size_t n_codes = growth.table.n_codes[routing.column];
  const size_t n_tasks = worker.tasks_for(ROUTE_COST * static_cast<double>(node.size));
  Pieces pieces(std::min(n_tasks, node.size / routing.n_parts + 1));
  uint32_t* part_of_code = growth.scratch[worker].by_code.reserve(n_codes);
  for (size_t at = 0; at < routing.codes.size(); ++at) {
    part_of_code[routing.codes[at]] = routing.parts[at];
  }
  worker.for_each(pieces.size(), [&](Worker& own, size_t at) {
    Piece& piece = pieces[at];
    piece.start = node.start + node.size * at / pieces.size();
    piece.size = node.start + node.size * (at + 1) / pieces.size() - piece.start;
    if (n_codes > 0) {
      route_by_codes(growth, routing.column, part_of_code, piece);
    } else if (growth.is_large(node) && piece.size > FEW_ROWS) {
      route_by_bins(growth, routing, node.size, piece);
    } else if (reads_by_column(growth.table, piece, 1)) {
      route_by_stored(own, growth, routing, piece);
    } else {
      route_by_values(growth, routing, piece);
    }
    count_parts(growth.entries, routing.n_parts, piece);
  });
  return pieces;
}

}  // namespace

Partition partition(Worker& worker, Growth& growth, const Node& node, const Routing& routing) {
  const Stopwatch stopwatch = growth.time(worker, Stage::PARTITION);
  Entries& entries = growth.entries;
  Pieces pieces = route(worker, growth, node, routing);
  Partition result{SmallVector<Range, 2>(routing.n_parts),
                   SmallVector<NodeStats, 2>(routing.n_parts)};
  for (const Piece& piece : pieces) {
    result.high = std::fmin(result.high, piece.high);
    result.saw_missing |= piece.saw_missing;
  }
  for (size_t part = 0, placed = node.start; part < routing.n_parts; ++part) {
    const size_t start = placed;
    for (Piece& piece : pieces) placed += std::exchange(piece.next[part], placed);
    result.parts[part] = {start, placed - start};
  }

  const bool has_factors = !entries.factor.empty();
  worker.for_each(pieces.size(), [&](Worker&, size_t at) {
    scatter(entries, pieces[at], entries.row.data(), entries.spare_row.data());
    if (has_factors)
      scatter(entries, pieces[at], entries.factor.data(), entries.spare_factor.data());
  });
  const double cost = MOVE_COST * static_cast<double>(node.size) / 4;
  worker.for_ranges(node.size, cost, [&](Worker&, size_t first, size_t stop) {
    const size_t start = node.start + first;
    std::copy_n(&entries.spare_row[start], stop - first, &entries.row[start]);
    if (has_factors)
      std::copy_n(&entries.spare_factor[start], stop - first, &entries.factor[start]);
  });
  for (size_t part = 0; part < routing.n_parts; ++part) {
    result.stats[part] = entries.add_up(worker, growth.problem, result.parts[part], node.scale);
  }
  return result;
}

void hand_down(Worker& worker, Growth& growth, Node& parent, std::span<Node* const> children,
               bool subtracts) {
  const auto needs_order = [&](const Node* child) {
    return !is_tiny(growth, child->size, {growth.table.numeric}) || !suits_lanes(growth, parent);
  };
  if (parent.order.storage && std::ranges::any_of(children, needs_order)) {
    divide_order(worker, growth, parent, children);
  }
  if (parent.histograms.index() != 0 && subtracts && children.size() == 2) {
    const size_t second_is_larger = children[1]->size >= children[0]->size;
    Node &larger = *children[second_is_larger], &smaller = *children[1 - second_is_larger];
    if (growth.is_large(larger)) {
      Histograms counted =
          count_histograms(worker, growth, smaller, growth.table.numeric, &parent.histograms);
      if (growth.is_large(smaller)) smaller.histograms = std::move(counted);
      larger.histograms = std::move(parent.histograms);
    }
  }
  parent.order = {};
  parent.histograms = {};
}

}  // namespace jaxtree
