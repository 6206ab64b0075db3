#include "steps/lanes.hpp"

#include <mutex>

#include "scan/contenders.hpp"
#include "support/processor.hpp"

namespace jaxtree {
namespace {

constexpr size_t VECTOR_BYTES = 32;
// A tiny node's cuts fill one block, with eight lanes or more.
constexpr size_t TINY_ROWS = 32;
constexpr size_t MOST_CUTS = 8 * TINY_ROWS;
constexpr size_t MOST_LANES = 32;
// Beyond this many columns it pays to keep a node sorted, and to drop its constant ones.
constexpr size_t FEW_COLUMNS = 64;
// Each sum takes a pass over the rows.
constexpr size_t MOST_SUMS = 32;
// A node with more cells than this is gathered in stretches, and so twice.
constexpr size_t GATHERED_CELLS = 1 << 21;
// Rows whose cells stay in the first cache while each sum takes its turn.
constexpr size_t TILE = 128;
constexpr size_t AHEAD = 16;
constexpr double CELL_COST = 1.5;

// The largest number that is at most the value.
template <class Real>
Real floor_to(double value) {
  constexpr Real LARGEST = std::numeric_limits<Real>::max();
  if (std::isinf(value)) return static_cast<Real>(value);
  const auto nearest = static_cast<Real>(std::clamp<double>(value, -LARGEST, LARGEST));
  return nearest > value ? std::nextafter(nearest, -std::numeric_limits<Real>::infinity())
                         : nearest;
}

// Some columns of one node. Cells, cuts and scores all lie as rows x lanes.
template <class Real, class Int>
class Lanes {
 public:
  Lanes(Scratch& scratch, const Growth& growth, const Node& node, const Real* table)
      : scratch_(scratch),
        growth_(growth),
        node_(node),
        table_(table),
        block_(scratch.scan<Int>().block) {
    block_.begin_node(growth.problem, node);
  }

  void search_all_pairs(Columns columns, Contenders& found) {
    begin(columns, node_.size);
    gather(node_);
    const bool has_missing = vectorised([&] {
      int n_missing = 0;
      for (size_t at = 0; at < node_.size * width_; ++at) n_missing += is_missing(cells_[at]);
      return n_missing > 0;
    });
    add_up(node_, cells_, has_missing);
    judge(cells_, has_missing, found, [&](size_t cut) { return cells_[cut]; });
  }

  void search_pivots(const Worker& worker, Columns columns, size_t first_place,
                     const PivotOf& pivot_of, Contenders& found) {
    begin(columns, 1);
    const size_t stretch = GATHERED_CELLS / width_;
    const auto for_stretches = [&](const auto& visit) {
      for (size_t first = node_.start; first < node_.stop(); first += stretch) {
        if (node_.size > stretch) worker.check();
        visit(Range{first, std::min(stretch, node_.stop() - first)});
      }
    };
    std::array<Real, MOST_LANES> least, greatest, pivots;
    least.fill(std::numeric_limits<Real>::infinity());
    greatest.fill(-std::numeric_limits<Real>::infinity());
    bool has_missing = false;
    for_stretches([&](Range range) {
      gather(range);
      has_missing |= vectorised([&] { return widen(range.size, least.data(), greatest.data()); });
    });

    std::array<double, MOST_LANES> exact;
    pivots.fill(std::numeric_limits<Real>::quiet_NaN());
    for (size_t lane = 0; lane < columns.size(); ++lane) {
      if (least[lane] > greatest[lane]) continue;
      exact[lane] = pivot_of(first_place + lane, {least[lane], greatest[lane]});
      pivots[lane] = floor_to<Real>(exact[lane]);
    }
    for_stretches([&](Range range) {
      if (node_.size > stretch) gather(range);
      add_up(range, pivots.data(), has_missing);
    });
    judge(pivots.data(), has_missing, found, [&](size_t lane) { return exact[lane]; });
  }

 private:
  static constexpr size_t AT_ONCE = VECTOR_BYTES / sizeof(Real);

  void begin(Columns columns, size_t cuts_per_lane) {
    columns_ = columns;
    width_ = (columns.size() + AT_ONCE - 1) / AT_ONCE * AT_ONCE;
    block_.begin_lanes(cuts_per_lane * width_);
    for (const auto& statistic : block_.statistics) std::fill_n(statistic.left, block_.size, 0);
    std::fill_n(known_.begin(), block_.statistics.size() * width_, 0);
    cells_ = scratch_.cells<Real>().reserve(std::min(node_.size * width_, GATHERED_CELLS));
  }

  // Spare lanes are zero.
  void gather(Range range) {
    const Matrix& matrix = growth_.table.matrix;
    const uint32_t* rows = &growth_.entries.row[range.start];
    const size_t count = columns_.size(), stride = matrix.row_stride;
    std::array<size_t, MOST_LANES> offset;
    for (size_t lane = 0; lane < count; ++lane)
      offset[lane] = columns_[lane] * matrix.column_stride;
    const bool is_run = offset[count - 1] - offset[0] == count - 1;
    for (size_t at = 0; at < range.size; ++at) {
      if (at + AHEAD < range.size) {
        const Real* later = table_ + rows[at + AHEAD] * stride;
        for (const size_t lane : {size_t{0}, count / 2, count - 1}) prefetch(later + offset[lane]);
      }
      const Real* row = table_ + rows[at] * stride;
      Real* cells = cells_ + at * width_;
      std::fill_n(cells + width_ - AT_ONCE, AT_ONCE, 0);
      if (is_run) {
        std::copy_n(row + offset[0], count, cells);
        continue;
      }
      for (size_t lane = 0; lane < count; ++lane) cells[lane] = row[offset[lane]];
    }
  }

  // Widen the lanes' ranges by the gathered rows. Returns whether a value is missing.
  bool widen(size_t n_rows, Real* least, Real* greatest) const {
    std::array<Real, AT_ONCE> missing{};
    for (size_t tile = 0; tile < n_rows; tile += TILE) {
      for (size_t first = 0; first < width_; first += AT_ONCE) {
        std::array<Real, AT_ONCE> low, high;
        std::copy_n(least + first, AT_ONCE, low.begin());
        std::copy_n(greatest + first, AT_ONCE, high.begin());
        for (size_t row = tile; row < std::min(tile + TILE, n_rows); ++row) {
          const Real* cells = cells_ + row * width_ + first;
#pragma omp simd
          for (size_t lane = 0; lane < AT_ONCE; ++lane) {
            low[lane] = cells[lane] < low[lane] ? cells[lane] : low[lane];
            high[lane] = cells[lane] > high[lane] ? cells[lane] : high[lane];
            missing[lane] = is_missing(cells[lane]) ? 1 : missing[lane];
          }
        }
        std::copy_n(low.begin(), AT_ONCE, least + first);
        std::copy_n(high.begin(), AT_ONCE, greatest + first);
      }
    }
    return std::accumulate(missing.begin(), missing.end(), Real{0}) > 0;
  }

  // Add the gathered rows to the left sides of the cuts that they do not exceed.
  void add_up(Range range, const Real* cuts, bool has_missing) {
    std::array<Real, MOST_LANES> highest;
    if (has_missing) highest.fill(std::numeric_limits<Real>::infinity());
    std::array<Int, TILE> amounts;
    vectorised([&] {
      for (size_t first = 0; first < range.size; first += TILE) {
        const Range tile{range.start + first, std::min(TILE, range.size - first)};
        const std::span<const Int> own(amounts.data(), tile.size);
        Int* known = known_.data();
        for (const auto& statistic : block_.statistics) {
          growth_.entries.read_amounts(tile, statistic.place, amounts.data());
          add_left(cells_ + first * width_, own, {cuts, block_.size}, statistic.left);
          if (has_missing) add_left(cells_ + first * width_, own, {highest.data(), width_}, known);
          known += width_;
        }
      }
    });
  }

  void add_left(const Real* rows, std::span<const Int> amounts, std::span<const Real> cuts,
                Int* left) const {
    const size_t width = width_;
    for (size_t first = 0, in_row = 0; first < cuts.size(); first += AT_ONCE) {
      std::array<Int, AT_ONCE> sums{};
      const Real* cells = rows + in_row;
      for (const Int amount : amounts) {
#pragma omp simd
        for (size_t lane = 0; lane < AT_ONCE; ++lane) {
          sums[lane] += amount & -Int{cells[lane] <= cuts[first + lane]};
        }
        cells += width;
      }
#pragma omp simd
      for (size_t lane = 0; lane < AT_ONCE; ++lane) left[first + lane] += sums[lane];
      in_row = in_row + AT_ONCE < width ? in_row + AT_ONCE : 0;
    }
  }

  // Score the cuts, and offer each lane's lowest one that ties with its best.
  template <class ValueOf>
  void judge(const Real* cuts, bool has_missing, Contenders& found, const ValueOf& value_of) {
    const size_t count = block_.size, width = width_;
    std::array<double, MOST_CUTS> missing_right, either;
    block_.score_allowed(missing_right.data());
    const double* scores = missing_right.data();
    if (has_missing) {
      const Int* known = known_.data();
      for (const auto& statistic : block_.statistics) {
        for (size_t first = 0; first < count; first += width) {
          for (size_t lane = 0; lane < width; ++lane) {
            statistic.left[first + lane] += statistic.total - known[lane];
          }
        }
        known += width;
      }
      block_.score_allowed(either.data());
      for (size_t cut = 0; cut < count; ++cut) {
        either[cut] = is_missing(cuts[cut]) ? -INFINITE : larger(either[cut], missing_right[cut]);
      }
      scores = either.data();
    }

    std::array<double, MOST_LANES> best;
    vectorised([&] {
      for (size_t first = 0; first < width; first += AT_ONCE) {
        std::array<double, AT_ONCE> own;
        own.fill(-INFINITE);
        for (size_t at = first; at < count; at += width) {
#pragma omp simd
          for (size_t lane = 0; lane < AT_ONCE; ++lane) {
            own[lane] = larger(own[lane], scores[at + lane]);
          }
        }
        std::copy(own.begin(), own.end(), &best[first]);
      }
    });
    found.offer(columns_, best.data(), [&](size_t lane, Split& split) {
      const double floor = growth_.problem.tie_floor(best[lane], node_.tie_scale);
      size_t lowest = count;
      for (size_t cut = lane; cut < count; cut += width) {
        if (scores[cut] >= floor && (lowest == count || cuts[cut] < cuts[lowest])) lowest = cut;
      }
      split.low = value_of(lowest);
      split.missing_left = missing_right[lowest] < floor;
    });
  }

  Scratch& scratch_;
  const Growth& growth_;
  const Node& node_;
  const Real* table_;
  CutBlock<Int>& block_;
  Columns columns_;
  // The lanes, with some to spare up to whole vectors.
  size_t width_ = 0;
  Real* cells_ = nullptr;
  // For each statistic and lane, what the rows with a value add up to.
  std::array<Int, (MOST_SUMS + 2) * MOST_LANES> known_;
};

template <class Search>
void with_lanes(Worker& worker, Growth& growth, const Node& node, const Search& search) {
  growth.table.matrix.with_cells([&]<class Real>(const Real* table) {
    growth.with_integers([&]<class Int>(Int) {
      Lanes<Real, Int> lanes(growth.scratch[worker], growth, node, table);
      search(lanes);
    });
  });
}

}  // namespace

bool suits_lanes(const Growth& growth, const Node& node) {
  const Problem& problem = growth.problem;
  if (growth.table.matrix.is_sparse() || !problem.has_plain_cuts) return false;
  const size_t n_sums = problem.layout.n_sums();
  if (n_sums <= MOST_SUMS) return true;
  // The level loop partitions nodes without their totals.
  if (problem.layout.n_classes <= 2 || node.total.empty()) return false;
  return n_sums - std::count(node.total.data(), node.total.data() + n_sums, 0) <= MOST_SUMS;
}

bool is_tiny(const Growth& growth, size_t n_rows, const Request& request) {
  const bool is_narrow = request.is_drawn || request.columns.size() <= FEW_COLUMNS;
  const Layout& layout = growth.problem.layout;
  const size_t most =
      (layout.fits_32_bits() ? TINY_ROWS : TINY_ROWS / 2) / (layout.n_sums() > 16 ? 2 : 1);
  // Only the level loop, which knows no paths, reads the details of every column's cut.
  return n_rows <= most && is_narrow && (!request.every_column || request.path);
}

std::vector<Split> search_all_pairs(Worker& worker, Growth& growth, const Node& node,
                                    const Request& request) {
  const Stopwatch stopwatch = growth.time(worker, Stage::TINY_NODES);
  const size_t n_lanes = std::min(MOST_CUTS / node.size / 8 * 8, MOST_LANES);
  Contenders found(growth.problem, node, request);
  with_lanes(worker, growth, node, [&](auto& lanes) {
    for (Columns rest = request.columns; !rest.empty();) {
      const size_t count = std::min(n_lanes, rest.size());
      lanes.search_all_pairs(rest.first(count), found);
      rest = rest.subspan(count);
    }
  });
  return std::move(found.splits);
}

std::vector<Split> search_pivots(Worker& worker, Growth& growth, const Node& node,
                                 const Request& request, const PivotOf& pivot_of) {
  const Columns columns = request.columns;
  const size_t n_groups = (columns.size() + MOST_LANES - 1) / MOST_LANES;
  std::vector<Split> splits;
  std::mutex mutex;
  const double cost = CELL_COST * static_cast<double>(node.size * columns.size());
  worker.for_ranges(n_groups, cost, [&](Worker& own, size_t first, size_t stop) {
    Contenders found(growth.problem, node, request);
    with_lanes(own, growth, node, [&](auto& lanes) {
      for (size_t place = first * MOST_LANES; place < stop * MOST_LANES; place += MOST_LANES) {
        const Columns group = columns.subspan(place, std::min(MOST_LANES, columns.size() - place));
        lanes.search_pivots(own, group, place, pivot_of, found);
      }
    });
    if (stop - first == n_groups) {
      splits = std::move(found.splits);
      return;
    }
    const std::scoped_lock lock(mutex);
    std::ranges::move(found.splits, std::back_inserter(splits));
  });
  return splits;
}

}  // namespace jaxtree
