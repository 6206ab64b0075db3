// Sharing work among threads. Loops nest: a thread with nothing to do helps with an inner one.
//
//   subtrees     thread 0: a large node        thread 1: a small subtree, then idle
//     columns    thread 0: columns 0-3, 8-11   thread 1: columns 4-7
//
// A thread that waits for a group runs only tasks of that group or of deeper ones. So a task may
// use its thread's scratch arrays freely, unless it keeps them across a loop that uses them too.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>

namespace jaxtree {

// Costs are rough nanoseconds. Less than this does not repay waking a thread.
constexpr double LEAST_TASK = 60'000;

class Worker;
using Task = std::function<void(Worker&)>;

// Its threads start when there is work for them, and end with it. None outlives a fit, so a
// process may fork between fits.
class Pool {
 public:
  explicit Pool(size_t n_threads, double least_task = LEAST_TASK);
  ~Pool();

  size_t size() const;
  // Run the task on this thread, which also calls `poll` many times a second. An exception in
  // either, or on any other thread, stops all work and is thrown here.
  void run(const std::function<void()>& poll, const Task& task);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

// A thread's handle on its pool.
class Worker {
 public:
  Worker(Pool::State& pool, size_t index, int depth) : pool_(pool), index_(index), depth_(depth) {}

  // Below the pool's size.
  size_t index() const { return index_; }
  size_t n_threads() const;
  // Throws if the work is to stop. Long loops call it every few milliseconds.
  void check() const;
  // Whether a task of this cost is worth giving to a thread that has nothing to do.
  bool can_give_away(double cost) const;
  // How many tasks to make of work that costs so much.
  size_t tasks_for(double cost) const;

  // Call `body(worker, task)` for each task.
  template <class Body>
  void for_each(size_t n_tasks, const Body& body) {
    if (n_tasks > 1) {
      share_out(n_tasks, std::cref(body));
    } else if (n_tasks == 1) {
      Worker inner(pool_, index_, depth_ + 1);
      body(inner, 0);
    }
  }

  // Call `body(worker, first, stop)` for ranges that cover the items, whose cost is `cost` in all.
  template <class Body>
  void for_ranges(size_t count, double cost, const Body& body) {
    const size_t n_tasks = std::min(count, tasks_for(cost));
    for_each(n_tasks, [&](Worker& worker, size_t task) {
      body(worker, count * task / n_tasks, count * (task + 1) / n_tasks);
    });
  }

 private:
  friend class TaskGroup;
  void share_out(size_t n_tasks, const std::function<void(Worker&, size_t)>& body);

  Pool::State& pool_;
  size_t index_;
  int depth_;
};

// Tasks that may add further tasks.
class TaskGroup {
 public:
  // The owner of a long group also helps with other groups of its depth, while it waits.
  TaskGroup(Worker& owner, bool is_long)
      : owner_(owner), depth_(owner.depth_ + 1), is_long_(is_long) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  // Tasks refer to their owner's variables, so an exception waits here until they have stopped.
  ~TaskGroup();

  void add(Task task);
  // Work until all tasks are done.
  void finish();

 private:
  friend struct Pool::State;
  Worker& owner_;
  int depth_;
  bool is_long_;
  size_t unfinished_ = 0;
};

}  // namespace jaxtree
