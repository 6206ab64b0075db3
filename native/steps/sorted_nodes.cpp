#include "steps/sorted_nodes.hpp"

#include <mutex>

#include "steps/stored_cells.hpp"
#include "support/processor.hpp"

namespace jaxtree {
namespace {

// Rough nanoseconds for an item.
constexpr double SORT_COST = 12;
constexpr double SCAN_COST = 2;
constexpr double DIVIDE_COST = 1;
constexpr double COLUMN_COST = 30;
// From one zero in so many values, leaving them out repays the second pass over the others.
constexpr size_t MANY_ZEROS = 3;
// So many fit the second cache.
constexpr size_t CACHED_ITEMS = 1 << 16;
constexpr size_t ROWS_PER_CHECK = 1 << 12;

bool is_constant(const SortedColumn& column, size_t node_size) {
  if (column.size == 0) return true;
  return column.size == node_size &&
         column.items[0].key / 2 == column.items[column.size - 1].key / 2;
}

// Short columns lie far apart, and the processor would not guess where the next ones are.
void prefetch_ahead(const SortedOrder& order, size_t at) {
  constexpr size_t AHEAD = 4, ITEMS_PER_LINE = 8, MOST_LINES = 16;
  if (order.storage->size() < CACHED_ITEMS || at + AHEAD >= order.columns.size()) return;
  const SortedColumn& later = order.columns[at + AHEAD];
  const size_t stop = std::min<size_t>(later.size, MOST_LINES * ITEMS_PER_LINE);
  for (size_t item = 0; item < stop; item += ITEMS_PER_LINE) prefetch(later.items + item);
}

size_t count_items(const SortedOrder& order) {
  size_t count = 0;
  for (const SortedColumn& column : order.columns) count += column.size;
  return count;
}

// Write the column's items, from so many values and places in the sorter.
void sort_column(const Worker& worker, Sorter& sorter, size_t count, bool drops_zeros,
                 double min_gap, SortedColumn& column) {
  Item* items = column.items;
  size_t n_known = count, n_missing = 0, n_zeros = 0;
  for (size_t at = 0; at < count; ++at) {
    n_missing += is_missing(sorter.value[at]);
    n_zeros += sorter.value[at] == 0;
  }
  drops_zeros |= MANY_ZEROS * n_zeros >= count;
  if (n_missing > 0 || drops_zeros) {
    Item* missing = items + count - n_missing - (drops_zeros ? n_zeros : 0);
    n_known = 0;
    for (size_t at = 0; at < count; ++at) {
      const double value = sorter.value[n_known] = sorter.value[at];
      const uint32_t place = sorter.place[n_known] = sorter.place[at];
      if (is_missing(value)) *missing++ = {MISSING_KEY, place};
      n_known += drops_zeros ? std::abs(value) > 0 : !is_missing(value);
    }
  }
  sorter.sort(worker, n_known);

  const double* values = sorter.value.data();
  uint32_t rank = 0, is_near = 0;
  for (size_t at = 0; at < n_known; ++at) {
    const double below = values[at - (at > 0)];
    rank += below < values[at];
    if (min_gap > 0 && below < values[at]) is_near = !(below + min_gap < values[at]);
    items[at] = {2 * rank + is_near, sorter.place[at]};
  }
  column.size = static_cast<uint32_t>(n_known + n_missing);
  if (!drops_zeros) return;
  const size_t n_negative = std::lower_bound(values, values + n_known, 0.0) - values;
  column.zero_key = n_negative > 0 ? items[n_negative - 1].key / 2 * 2 + 2 : 0;
}

void sort_dense(Worker& worker, Growth& growth, Range node, Columns columns, SortedOrder& order) {
  order.storage = std::make_shared<Buffer<Item>>(node.size * columns.size());
  order.columns.resize(columns.size());
  const double cost = SORT_COST * static_cast<double>(order.storage->size());
  worker.for_ranges(columns.size(), cost, [&](Worker& own, size_t first, size_t stop) {
    Sorter& sorter = growth.scratch[own].sorter;
    sorter.reserve(node.size);
    for (size_t at = first; at < stop; ++at) {
      const uint32_t column = columns[at];
      growth.table.matrix.read_column(column, growth.entries.rows(node), sorter.value.data());
      std::iota(sorter.place.data(), sorter.place.data() + node.size, 0);
      order.columns[at] = {order.storage->data() + at * node.size, 0, column, 0};
      sort_column(own, sorter, node.size, false, growth.problem.min_gap[column], order.columns[at]);
    }
  });
}

// At a cost that follows the node's stored cells, and not the table's width.
void sort_sparse(Worker& worker, Growth& growth, Range node, Columns columns, SortedOrder& order) {
  const Matrix& matrix = growth.table.matrix;
  // For each wanted column, 1 more than its count; later, than where its next cell goes.
  std::vector<size_t>& cursor = growth.scratch[worker].by_column;
  cursor.resize(matrix.n_columns);
  const bool wants_all = columns.size() == matrix.n_columns;
  if (!wants_all) {
    for (const uint32_t column : columns) cursor[column] = 1;
  }
  const auto for_cells = [&](const auto& visit) {
    if (reads_by_column(growth.table, node, columns.size())) {
      for_cells_by_column(
          growth, growth.scratch[worker], node, columns,
          [&](size_t at, uint32_t place, double value) { visit(place, columns[at], value); });
      return;
    }
    for (uint32_t place = 0; place < node.size; ++place) {
      if (place % ROWS_PER_CHECK == ROWS_PER_CHECK - 1) worker.check();
      matrix.for_stored(growth.entries.row[node.start + place], [&](uint32_t column, double value) {
        if (wants_all || cursor[column] > 0) visit(place, column, value);
      });
    }
  };

  std::vector<uint32_t> occurring;
  size_t count = 0;
  for_cells([&](uint32_t, uint32_t column, double) {
    if (cursor[column] <= 1) occurring.push_back(column);
    cursor[column] = std::max<size_t>(cursor[column], 1) + 1;
    ++count;
  });
  std::sort(occurring.begin(), occurring.end());
  order.storage = std::make_shared<Buffer<Item>>(count);
  Item* items = order.storage->data();
  size_t placed = 0;
  for (const uint32_t column : occurring) {
    const size_t size = std::exchange(cursor[column], placed + 1) - 1;
    order.columns.push_back({items + placed, static_cast<uint32_t>(size), column, 0});
    placed += size;
  }
  Buffer<double> values(count);
  for_cells([&](uint32_t place, uint32_t column, double value) {
    const size_t at = cursor[column]++ - 1;
    items[at].place = place;
    values[at] = value;
  });
  for (const uint32_t column : wants_all ? occurring : columns) cursor[column] = 0;

  const double cost = SORT_COST * static_cast<double>(count);
  worker.for_ranges(order.columns.size(), cost, [&](Worker& own, size_t first, size_t stop) {
    Sorter& sorter = growth.scratch[own].sorter;
    for (SortedColumn& column : std::span(order.columns).subspan(first, stop - first)) {
      sorter.reserve(column.size);
      std::copy_n(&values[column.items - items], column.size, sorter.value.data());
      for (size_t at = 0; at < column.size; ++at) sorter.place[at] = column.items[at].place;
      sort_column(own, sorter, column.size, true, growth.problem.min_gap[column.column], column);
    }
  });
}

template <class Int>
void scan_column(Scratch& scratch, const Growth& growth, const Node& node,
                 const SortedColumn& column, Candidates& candidates) {
  ColumnScan<Int>& scan = scratch.scan<Int>();
  CutBlock<Int>& block = scan.block;
  Item* items = column.items;
  size_t n_known = column.size;
  while (n_known > 0 && items[n_known - 1].key == MISSING_KEY) --n_known;
  block.begin_column(column.column);
  if (n_known < column.size) {
    block.add(growth.entries, {items + n_known, column.size - n_known}, block.missing);
  }
  scan.begin_cuts(column.column, candidates);

  uint8_t* is_cut = scratch.is_cut.reserve(n_known + 1);
  for (size_t at = 1; at < n_known; ++at) is_cut[at - 1] = (items[at - 1].key ^ items[at].key) > 1;
  if (n_known > 0) is_cut[n_known - 1] = 1;
  const double min_gap = growth.problem.min_gap[column.column];
  const auto value = [&](size_t at) {
    return growth.table.matrix.at(growth.entries.row[node.start + items[at].place], column.column);
  };
  for (size_t at = 1; at < n_known && min_gap > 0; ++at) {
    if (!(is_cut[at - 1] & items[at].key)) continue;
    // Gaps only widen as rows leave, so one that is wide enough need not be measured again.
    is_cut[at - 1] = value(at - 1) + min_gap < value(at);
    items[at].key -= is_cut[at - 1];
  }

  size_t done = 0;
  if (column.size < node.size) {
    while (done < n_known && items[done].key < column.zero_key) ++done;
    if (done > 0) is_cut[done - 1] = min_gap == 0 || value(done - 1) + min_gap < 0;
    scan.scan({items, done}, is_cut);
    block.run_up_to(growth.entries, {items + done, n_known - done});
    if (min_gap == 0 || done == n_known || min_gap < value(done)) scan.try_cut(0);
  }
  const std::span<const Item> rest(items + done, n_known - done);
  // With one value left and none missing, the only cut has nothing on its right.
  const bool has_cuts =
      !rest.empty() && (rest.front().key / 2 != rest.back().key / 2 || n_known < column.size);
  if (has_cuts) scan.scan(rest, is_cut + done);
  scan.finish(growth.table.matrix, candidates);
}

// `moved` holds twice each entry's place in its child, plus the child's number.
void halve_column(const SortedColumn& column, const uint32_t* moved, Item* spare,
                  SortedColumn& left, SortedColumn& right) {
  Item* items = column.items;
  size_t n_left = 0, n_right = 0;
  for (size_t at = 0, size = column.size; at < size; ++at) {
    const uint32_t to = moved[items[at].place];
    const Item item{items[at].key, to / 2};
    items[n_left] = spare[n_right] = item;
    n_left += 1 - to % 2;
    n_right += to % 2;
  }
  std::copy_n(spare, n_right, items + n_left);
  left = {items, static_cast<uint32_t>(n_left), column.column, column.zero_key};
  right = {items + n_left, static_cast<uint32_t>(n_right), column.column, column.zero_key};
}

// Here `moved` holds only the place. `at` is the column's place among the parent's.
void deal_column(const SortedColumn& column, const uint32_t* part, const uint32_t* moved,
                 Item* spare, std::span<Node* const> children, size_t at) {
  std::vector<uint32_t> next(children.size());
  std::copy_n(column.items, column.size, spare);
  for (const Item item : std::span(spare, column.size)) ++next[part[item.place]];
  uint32_t dealt = 0;
  for (size_t child = 0; child < children.size(); ++child) {
    children[child]->order.columns[at] = {column.items + dealt, next[child], column.column,
                                          column.zero_key};
    dealt += std::exchange(next[child], dealt);
  }
  for (const Item item : std::span(spare, column.size)) {
    column.items[next[part[item.place]]++] = {item.key, moved[item.place]};
  }
}

}  // namespace

SortedOrder sort_node(Worker& worker, Growth& growth, Range node, Columns columns) {
  const Stopwatch stopwatch = growth.time(worker, Stage::SORTED_NODES);
  SortedOrder order;
  (growth.table.matrix.is_sparse() ? sort_sparse : sort_dense)(worker, growth, node, columns,
                                                               order);
  std::erase_if(order.columns, [&](const auto& column) { return is_constant(column, node.size); });
  return order;
}

std::vector<Split> search_sorted(Worker& worker, Growth& growth, const Node& node,
                                 const SortedOrder& order, bool every_column) {
  const Stopwatch stopwatch = growth.time(worker, Stage::SORTED_NODES);
  ++growth.scratch[worker].profile.n_sorted_nodes;
  const Layout& layout = growth.problem.layout;
  const size_t count = order.columns.size();
  const size_t n_sums =
      every_column ? layout.n_sums() : std::min(layout.n_sums(), 8 * layout.n_outputs);
  const double cost = SCAN_COST * static_cast<double>(count_items(order) * n_sums) +
                      COLUMN_COST * static_cast<double>(count);
  Candidates all(growth.problem, node, every_column);
  std::mutex mutex;
  worker.for_ranges(count, cost, [&](Worker& own, size_t first, size_t stop) {
    Scratch& scratch = growth.scratch[own];
    const auto scan_into = [&](Candidates& found) {
      growth.with_integers([&]<class Int>(Int) {
        scratch.scan<Int>().begin_node(own, growth.problem, growth.entries, node);
        for (size_t at = first; at < stop; ++at) {
          prefetch_ahead(order, at);
          scan_column<Int>(scratch, growth, node, order.columns[at], found);
        }
      });
    };
    if (stop - first == count) {
      scan_into(all);
      return;
    }
    std::unique_lock lock(mutex);
    Candidates found(growth.problem, node, every_column, all.floor());
    lock.unlock();
    scan_into(found);
    lock.lock();
    for (Split& split : found.splits) all.add(std::move(split));
  });
  return std::move(all.splits);
}

void divide_order(Worker& worker, Growth& growth, const Node& parent,
                  std::span<Node* const> children) {
  const SortedOrder& order = parent.order;
  const size_t count = order.columns.size(), n_items = count_items(order);
  // Very many children, each with few of a sparse table's columns, are quicker sorted afresh.
  if (children.size() > 2 && children.size() * count > 2 * n_items) return;
  const Stopwatch stopwatch = growth.time(worker, Stage::SORTED_NODES);
  const uint32_t* part = &growth.entries.part[parent.start];
  uint32_t* moved = &growth.entries.spare_row[parent.start];
  if (children.size() == 2) {
    uint32_t n_right = 0;
    for (uint32_t place = 0; place < parent.size; ++place) {
      moved[place] = part[place] ? 2 * n_right + 1 : 2 * (place - n_right);
      n_right += part[place];
    }
  } else {
    std::vector<uint32_t> next(children.size());
    for (size_t place = 0; place < parent.size; ++place) moved[place] = next[part[place]]++;
  }

  for (Node* child : children) child->order = {order.storage, std::vector<SortedColumn>(count)};
  const double cost = DIVIDE_COST * static_cast<double>(n_items + 10 * count);
  worker.for_ranges(count, cost, [&](Worker& own, size_t first, size_t stop) {
    Item* spare = growth.scratch[own].items.reserve(parent.size);
    for (size_t at = first; at < stop; ++at) {
      prefetch_ahead(order, at);
      if (children.size() == 2) {
        halve_column(order.columns[at], moved, spare, children[0]->order.columns[at],
                     children[1]->order.columns[at]);
      } else {
        deal_column(order.columns[at], part, moved, spare, children, at);
      }
    }
  });
  for (Node* child : children) {
    std::vector<SortedColumn>& columns = child->order.columns;
    std::erase_if(columns, [&](const auto& column) { return is_constant(column, child->size); });
    if (4 * columns.size() < count) columns.shrink_to_fit();
  }
}

}  // namespace jaxtree
