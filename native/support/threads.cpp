#include "support/threads.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace jaxtree {
namespace {

using Clock = std::chrono::steady_clock;
// Polling takes the GIL, for which another Python thread can make it wait 5 ms.
constexpr std::chrono::milliseconds POLL_INTERVAL{100};
// Work is cut this short even while all threads are busy, as one may soon be free.
constexpr double LONGEST_TASK = 2'000'000;
// Enough that the last task to finish leaves the other threads idle only briefly.
constexpr size_t TASKS_PER_THREAD = 8;

// Unwinds a thread after an exception elsewhere.
struct Stopped : std::exception {};

}  // namespace

struct Pool::State {
  struct Queued {
    TaskGroup* group;
    Task task;
  };

  size_t size = 1;
  double least_task = LEAST_TASK;
  // Threads that could take any task, started or not, less the tasks that wait for one.
  std::atomic<std::ptrdiff_t> spare_threads = 0;
  std::atomic<bool> stopping = false;

  // Only thread 0 reads these.
  const std::function<void()>* poll = nullptr;
  Clock::time_point next_poll;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Queued> queue;
  std::vector<std::thread> threads;
  std::exception_ptr error;
  bool closing = false;

  template <class Work>
  void guarded(const Work& work) {
    try {
      work();
    } catch (const Stopped&) {
      stopping = true;
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!error) error = std::current_exception();
      stopping = true;
    }
  }

  void poll_if_due() {
    if (Clock::now() < next_poll) return;
    (*poll)();
    next_poll = Clock::now() + POLL_INTERVAL;
  }

  // Run tasks until the group is done; with no group, until the pool closes.
  void work(size_t index, const TaskGroup* group) {
    const int depth = group ? group->depth_ : 0;
    const bool is_long = group && group->is_long_;
    const auto may_take = [&](const Queued& queued) {
      return queued.group == group || queued.group->depth_ > depth ||
             (is_long && queued.group->is_long_);
    };
    // The owner of an inner loop waits only briefly.
    const int is_spare = depth <= 1 || is_long;
    std::unique_lock lock(mutex);
    if (group) spare_threads += is_spare;
    while (group ? group->unfinished_ > 0 : !closing) {
      const auto found = std::find_if(queue.begin(), queue.end(), may_take);
      if (found != queue.end()) {
        Queued next = std::move(*found);
        queue.erase(found);
        spare_threads += 1 - is_spare;
        lock.unlock();
        Worker worker(*this, index, next.group->depth_);
        if (!stopping) guarded([&] { next.task(worker); });
        next.task = nullptr;
        lock.lock();
        spare_threads += is_spare;
        if (--next.group->unfinished_ == 0) changed.notify_all();
      } else if (index > 0 || stopping) {
        changed.wait(lock);
      } else if (changed.wait_until(lock, next_poll) == std::cv_status::timeout) {
        lock.unlock();
        guarded([&] { poll_if_due(); });
        lock.lock();
      }
    }
    spare_threads -= is_spare;
  }

  // The caller holds the mutex.
  void start_thread() {
    const size_t index = threads.size() + 1;
    if (index >= size) return;
    try {
      threads.emplace_back([this, index] { work(index, nullptr); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads to give, and those at hand do the work.
    }
  }
};

Pool::Pool(size_t n_threads, double least_task) : state_(std::make_unique<State>()) {
  state_->size = std::max<size_t>(n_threads, 1);
  state_->least_task = least_task;
  state_->spare_threads = static_cast<std::ptrdiff_t>(state_->size) - 1;
}

Pool::~Pool() {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->closing = true;
  }
  state_->changed.notify_all();
  for (std::thread& thread : state_->threads) thread.join();
}

size_t Pool::size() const { return state_->size; }

void Pool::run(const std::function<void()>& poll, const Task& task) {
  state_->poll = &poll;
  state_->next_poll = Clock::now() + POLL_INTERVAL;
  state_->stopping = false;
  Worker worker(*state_, 0, 0);
  state_->guarded([&] { task(worker); });
  if (const std::exception_ptr error = state_->error) {
    state_->error = nullptr;
    std::rethrow_exception(error);
  }
}

size_t Worker::n_threads() const { return pool_.size; }

void Worker::check() const {
  if (pool_.stopping.load(std::memory_order_relaxed)) throw Stopped();
  if (index_ == 0) pool_.poll_if_due();
}

bool Worker::can_give_away(double cost) const {
  return cost >= pool_.least_task && pool_.spare_threads.load(std::memory_order_relaxed) > 0;
}

size_t Worker::tasks_for(double cost) const {
  const auto at_least = static_cast<size_t>(cost / LONGEST_TASK) + 1;
  if (!can_give_away(cost)) return at_least;
  const auto worthwhile = static_cast<size_t>(cost / pool_.least_task);
  return std::max(at_least, std::min(worthwhile, TASKS_PER_THREAD * pool_.size));
}

void Worker::share_out(size_t n_tasks, const std::function<void(Worker&, size_t)>& body) {
  std::atomic<size_t> next = 0;
  const auto drain = [&](Worker& worker) {
    for (size_t task = next++; task < n_tasks; task = next++) {
      worker.check();
      body(worker, task);
    }
  };
  TaskGroup helpers(*this, false);
  for (size_t count = std::min(n_tasks, pool_.size); count > 1; --count) helpers.add(drain);
  Worker inner(pool_, index_, depth_ + 1);
  drain(inner);
  helpers.finish();
}

TaskGroup::~TaskGroup() {
  if (std::uncaught_exceptions() == 0) return;
  owner_.pool_.stopping = true;
  owner_.pool_.work(owner_.index_, this);
}

void TaskGroup::add(Task task) {
  Pool::State& pool = owner_.pool_;
  {
    const std::scoped_lock lock(pool.mutex);
    pool.start_thread();
    pool.queue.push_back({this, std::move(task)});
    ++unfinished_;
    --pool.spare_threads;
  }
  pool.changed.notify_all();
}

void TaskGroup::finish() {
  owner_.pool_.work(owner_.index_, this);
  owner_.check();
}

}  // namespace jaxtree
