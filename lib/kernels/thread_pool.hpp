#pragma once

#include <atomic>
#include <concepts>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/function_ref.hpp"
#include "core/integer.hpp"

namespace onnxkit {

/// The cores that the process may use, by its affinity and its control groups' quotas.
int available_cores();

/// Workers that spin briefly between jobs, which come microseconds apart in a run, and then sleep.
class ThreadPool {
 public:
  /// `threads` counts the caller, who works too.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// A pool that runs everything on the caller.
  static ThreadPool& serial();

  int size() const { return size_; }

  /// Whether so many equal tasks keep all threads busy, or are at least `plenty` for each, so that
  /// an odd one out matters little.
  bool shares_evenly(int64_t tasks, int64_t plenty = 4) const {
    return tasks % size_ == 0 || tasks >= plenty * size_;
  }

  /// Calls `task` once for each index below `count`. While the pool is busy, as in a nested or a
  /// concurrent call, the caller does all the work alone.
  void run(int64_t count, const std::invocable<int64_t> auto& task) {
    run_in_series(count, [&](int64_t index, bool /*follows*/) { task(index); });
  }

  /// The same for tasks that can go on from what the one before has left in its thread's memory.
  /// `follows` tells whether this thread has just done that one.
  void run_in_series(int64_t count, FunctionRef<void(int64_t index, bool follows)> task);

  /// Covers [0, count) with ranges, and uses other threads only if that pays: `cost` is roughly the
  /// number of floats that one index touches.
  void split(int64_t count, int64_t cost, FunctionRef<void(int64_t first, int64_t last)> task);

 private:
  /// Each thread starts on a share of its own, so that it meets the same data from one layer to
  /// the next. It then helps with the others' from their ends, where it is least in the way.
  struct alignas(64) Share {
    int64_t first = 0;
    std::atomic<int64_t> end = 0;
    /// Tasks that no thread has claimed. A thread claims one before it picks which.
    std::atomic<int64_t> left = 0;
  };

  void start_workers();
  void forget_workers();
  void serve(int thread);
  void work(int thread);

  /// Odd while a job is open to join. All that a worker needs for that is on this cache line.
  alignas(64) std::atomic<std::uint32_t> generation_ = 0;
  std::atomic<int> callers_core_ = 0;
  std::atomic<bool> stopping_ = false;
  std::optional<FunctionRef<void(int64_t, bool)>> task_;
  std::vector<Share> shares_;
  int size_;
  alignas(64) std::atomic<int> helping_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  alignas(64) std::atomic<bool> busy_ = false;
  std::vector<std::thread> workers_;
  /// How many forks lay behind this process when the workers started. A child has none of them.
  unsigned forks_ = 0;
};

}  // namespace onnxkit
