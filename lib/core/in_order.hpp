#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/at_exit.hpp"

namespace onnxkit {

/// Calls `make(index)` for each index below `count` on `workers` threads, and `use(index, result)`
/// on the caller's, in order, until that returns false. The result is a future that is ready.
/// Workers stay only a few items ahead, so memory does not grow with `count`.
template <class Make, class Use>
void in_order(std::size_t count, int workers, const Make& make, const Use& use) {
  using Item = decltype(make(count));
  std::vector<std::future<Item>> ring(2 * static_cast<std::size_t>(workers));
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t begun = 0;
  std::size_t used = 0;

  const auto work = [&] {
    for (std::unique_lock lock(mutex);;) {
      changed.wait(lock, [&] { return begun == count || begun < used + ring.size(); });
      if (begun == count) return;
      const std::size_t index = begun++;
      lock.unlock();
      std::packaged_task<Item()> task([&] { return make(index); });
      task();
      lock.lock();
      ring[index % ring.size()] = task.get_future();
      changed.notify_all();
    }
  };
  std::vector<std::jthread> threads;
  const AtExit stops_them([&] {
    const std::scoped_lock lock(mutex);
    begun = count;
    changed.notify_all();
  });
  for (int i = 0; i < workers; ++i) threads.emplace_back(work);

  for (std::size_t index = 0; index < count; ++index) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return ring[index % ring.size()].valid(); });
    std::future<Item> result = std::move(ring[index % ring.size()]);
    ++used;
    changed.notify_all();
    lock.unlock();
    if (!use(index, result)) return;
  }
}

}  // namespace onnxkit
