// What the steps of a growth work on.
#pragma once

#include <chrono>

#include "scan/scan.hpp"
#include "scan/sorting.hpp"

namespace jaxtree {

enum class Stage : uint8_t {
  BINS,
  HISTOGRAMS,
  BOUNDS,
  OPEN_BINS,
  SORTED_NODES,
  TINY_NODES,
  CATEGORIES,
  PARTITION
};
constexpr std::array STAGE_NAMES{"bins",         "histograms", "edges and bounds", "open bins",
                                 "sorted nodes", "tiny nodes", "categories",       "partition"};

// What one thread has done, for tests and benchmarks.
struct Profile {
  bool is_timed = false;
  std::array<double, STAGE_NAMES.size()> seconds{};
  size_t n_bins = 0;
  size_t n_open_bins = 0;
  size_t n_sorted_nodes = 0;
};

// Adds its lifetime to a stage.
class Stopwatch {
 public:
  Stopwatch(Profile& profile, Stage stage)
      : seconds_(profile.is_timed ? &profile.seconds[static_cast<size_t>(stage)] : nullptr) {
    if (seconds_) start_ = std::chrono::steady_clock::now();
  }
  ~Stopwatch() {
    if (!seconds_) return;
    *seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  double* seconds_;
  std::chrono::steady_clock::time_point start_;
};

// One thread's arrays. They only grow.
struct Scratch {
  Sorter sorter;
  Buffer<Item> items;
  Buffer<uint8_t> is_cut;
  Buffer<uint32_t> by_entry;
  Buffer<uint32_t> by_code;
  // All zeros between uses.
  std::vector<uint64_t> seen_codes;
  std::vector<size_t> by_column;
  std::vector<uint32_t> by_row;
  Profile profile;

  template <class Int>
  ColumnScan<Int>& scan() {
    return std::get<ColumnScan<Int>>(scans);
  }
  template <class Real>
  Buffer<Real>& cells() {
    return std::get<Buffer<Real>>(gathered);
  }
  std::pair<ColumnScan<int32_t>, ColumnScan<int64_t>> scans;
  std::pair<Buffer<float>, Buffer<double>> gathered;
};

// A scratch for each thread of a pool, made when that thread first needs it.
class Scratches {
 public:
  Scratches(size_t n_threads, bool is_timed) : all_(n_threads), is_timed_(is_timed) {}

  Scratch& operator[](const Worker& worker) {
    std::unique_ptr<Scratch>& own = all_[worker.index()];
    if (!own) {
      own = std::make_unique<Scratch>();
      own->profile.is_timed = is_timed_;
    }
    return *own;
  }
  const std::vector<std::unique_ptr<Scratch>>& all() const { return all_; }

 private:
  std::vector<std::unique_ptr<Scratch>> all_;
  bool is_timed_;
};

// For absolute error: each node's entries by target, as outputs x entries. See `medians.hpp`.
struct Ranks {
  Buffer<double> target;
  Buffer<uint32_t> rank;
  Buffer<uint32_t> place_of_rank;
  // At the node's first entry: how many ranks its lower half has.
  Buffer<uint32_t> n_lower;
};

struct Growth {
  Growth(Worker& worker, const Table& table, const Problem& problem, Scratches& scratch,
         std::span<const Root> roots, bool has_factors)
      : table(table),
        problem(problem),
        scratch(scratch),
        entries(worker, table, problem.layout, roots, has_factors) {
    if (!problem.uses_medians()) return;
    const size_t size = entries.size() * problem.layout.n_outputs;
    ranks = {Buffer<double>(size), Buffer<uint32_t>(size), Buffer<uint32_t>(size),
             Buffer<uint32_t>(size)};
  }

  const Table& table;
  const Problem& problem;
  Scratches& scratch;
  Entries entries;
  Ranks ranks;

  Stopwatch time(const Worker& worker, Stage stage) { return {scratch[worker].profile, stage}; }
  bool is_large(Range node) const { return !table.bins.empty() && node.size > problem.small_node; }

  // Call `use` with a zero of the narrowest integer that holds the sums.
  template <class Use>
  auto with_integers(const Use& use) const {
    return problem.layout.fits_32_bits() ? use(int32_t{}) : use(int64_t{});
  }
};

}  // namespace jaxtree
