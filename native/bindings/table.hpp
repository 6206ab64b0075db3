// A binned table with its threads, and the growth of whole trees on it.
#pragma once

#include "bindings/problem.hpp"

namespace jaxtree {

class OpenTable {
 public:
  // `tuning` is a `native_backend.table.Tuning`.
  OpenTable(nb::handle problem, nb::handle matrix, nb::handle y, nb::handle weight,
            nb::handle tuning);

  const Table& table() const { return *table_; }
  Scratches& scratch() { return scratch_; }
  // One of this table's layout.
  Problem read(nb::handle problem, size_t small_node) const;
  void run(const Task& task, const std::function<void()>& report = nullptr);
  // End the threads.
  void close() { pool_.reset(); }

  // `report(entries in leaves, depth)` may be None.
  nb::list grow_trees(nb::handle problem, nb::handle roots, nb::handle paths, size_t small_node,
                      nb::handle report);
  nb::dict profile() const;

 private:
  Layout layout_;
  HeldMatrix matrix_;
  Array<int32_t> classes_;
  Array<double> targets_, weight_;
  std::optional<Pool> pool_;
  Scratches scratch_;
  std::unique_ptr<Table> table_;
};

}  // namespace jaxtree
