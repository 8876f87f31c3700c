#include "kernels/thread_pool.hpp"

#include <hwy/cache_control.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>

#include "core/cpu_quota.hpp"

namespace onnxkit {
namespace {

/// Longer than the gaps within a run, and too short to notice after one.
constexpr std::chrono::microseconds kSpinTime{500};
/// Handing work to another core costs about as much as touching this many floats.
constexpr int64_t kSmallestShare = 8192;

/// Returns false if `done` is still false after the spin time.
bool spin_until(FunctionRef<bool()> done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int turn = 1; !done(); ++turn) {
    hwy::Pause();
    // Reading the clock at each turn would delay the answer.
    if (turn % 64 == 0 && std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

/// While this lives, its thread does not run on that core, unless it has no other.
class AwayFrom {
 public:
  explicit AwayFrom(int core) {
    if (sched_getaffinity(0, sizeof(allowed_), &allowed_) != 0) return;
    cpu_set_t others = allowed_;
    CPU_CLR(core, &others);
    is_away_ = sched_setaffinity(0, sizeof(others), &others) == 0;
  }
  AwayFrom(const AwayFrom&) = delete;
  AwayFrom& operator=(const AwayFrom&) = delete;
  ~AwayFrom() {
    if (is_away_) sched_setaffinity(0, sizeof(allowed_), &allowed_);
  }

 private:
  cpu_set_t allowed_{};
  bool is_away_ = false;
};

unsigned forks_so_far() {
  static std::atomic<unsigned> forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

void dismiss(std::vector<std::thread>& workers, std::atomic<bool>& stopping,
             std::atomic<std::uint32_t>& generation) {
  stopping = true;
  // An even step wakes them without opening a job.
  generation += 2;
  generation.notify_all();
  for (std::thread& worker : workers) worker.join();
}

}  // namespace

int available_cores() {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : static_cast<int>(std::thread::hardware_concurrency());
  cores = std::min(cores, cores_by_quota().value_or(cores));
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

ThreadPool::ThreadPool(int threads) : shares_(threads), size_(threads) {
  try {
    start_workers();
    size_ = static_cast<int>(workers_.size()) + 1;
    if (size_ < threads) warn("the system allows only {} of the {} threads", size_, threads);
  } catch (...) {
    // The warning's handler may throw. No destructor runs then, and a thread left running aborts.
    dismiss(workers_, stopping_, generation_);
    throw;
  }
}

ThreadPool::~ThreadPool() {
  if (forks_ != forks_so_far()) forget_workers();
  dismiss(workers_, stopping_, generation_);
}

void ThreadPool::start_workers() {
  forks_ = forks_so_far();
  callers_core_ = sched_getcpu();
  for (int thread = 1; thread < size_; ++thread) {
    try {
      workers_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::system_error&) {
      // The others help with the share of a worker that is missing.
      return;
    }
  }
}

/// Their handles are the parent's. Joining or detaching one could hit a new thread of the child's.
void ThreadPool::forget_workers() {
  for (std::thread& worker : workers_) std::construct_at(&worker);
  workers_.clear();
  helping_ = 0;
}

ThreadPool& ThreadPool::serial() {
  static ThreadPool pool(1);
  return pool;
}

void ThreadPool::run_in_series(int64_t count, FunctionRef<void(int64_t, bool)> task) {
  if (count <= 1 || size_ == 1 || busy_.exchange(true)) {
    for (int64_t index = 0; index < count; ++index) task(index, index > 0);
    return;
  }
  if (forks_ != forks_so_far()) {
    forget_workers();
    start_workers();
  }
  for (int thread = 0; thread < size(); ++thread) {
    Share& share = shares_[thread];
    const int64_t end = count * (thread + 1) / size();
    share.first = count * thread / size();
    share.end.store(end, std::memory_order_relaxed);
    share.left.store(end - share.first, std::memory_order_relaxed);
  }
  task_ = task;
  callers_core_.store(sched_getcpu(), std::memory_order_relaxed);
  ++generation_;
  generation_.notify_all();
  work(0);
  // Closing the job means that a worker that is slow to wake holds nobody up.
  ++generation_;
  while (!spin_until([&] { return helping_ == 0; })) std::this_thread::yield();

  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  busy_ = false;
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::split(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> task) {
  const int64_t smallest = ceil_div(kSmallestShare, std::max<int64_t>(cost, 1));
  // Four parts each let the quick threads make up for a slow one.
  const int64_t parts =
      size() == 1 ? 1 : std::clamp<int64_t>(count / smallest, 1, int64_t{4} * size());
  if (count == 0) return;
  run(parts, [&](int64_t part) { task(count * part / parts, count * (part + 1) / parts); });
}

void ThreadPool::serve(int thread) {
  for (std::uint32_t seen = 0; !stopping_;) {
    if (sched_getcpu() == callers_core_ || !spin_until([&] { return generation_ != seen; })) {
      // In a virtual machine an idle core counts as taken, and so Linux would often wake a worker
      // on the caller's core, and leave it there for milliseconds.
      const AwayFrom away(callers_core_);
      generation_.wait(seen);
    }
    seen = generation_;
    if (seen % 2 == 0) continue;
    __builtin_prefetch(&shares_[thread], 1);
    ++helping_;
    if (generation_ == seen) work(thread);
    --helping_;
  }
}

void ThreadPool::work(int thread) {
  try {
    Share& own = shares_[thread];
    for (int64_t index = own.first; own.left-- > 0; ++index) (*task_)(index, index > own.first);
    for (int offset = 1; offset < size(); ++offset) {
      Share& share = shares_[(thread + offset) % size()];
      while (share.left-- > 0) (*task_)(--share.end, false);
    }
  } catch (...) {
    const std::scoped_lock lock(failure_mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace onnxkit
