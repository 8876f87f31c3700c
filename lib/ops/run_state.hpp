#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "core/progress.hpp"
#include "graph/graph.hpp"

namespace onnxkit {

/// Numbers the draws of random operators. Runs that overlap share one, so that none repeats
/// another.
class RandomStream {
 public:
  /// A node with a seed has a series of its own; null stands for all others.
  std::uint64_t next_draw(const Node* seeded) {
    const std::scoped_lock lock(mutex_);
    return draws_[seeded]++;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const Node*, std::uint64_t> draws_;
};

/// What lasts from one node to the next, besides values.
struct RunState {
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> deadline{};
  /// Makes every random operator draw the same numbers, so that two graphs can be compared.
  bool same_noise = false;
  std::shared_ptr<RandomStream> random = std::make_shared<RandomStream>();
  /// The sizes of the model's inputs, which guards and formulas are about.
  Sizes sizes{};
  /// Rises whenever those change.
  std::uint64_t sizes_version = 0;
  /// The interpreter calls this after each node, with its inputs and outputs.
  std::function<void(const Node&, std::span<const Value>, std::span<const Value>)> observe{};
  /// The interpreter advances it by each node of the main graph.
  Progress* progress = nullptr;

  void set_time_limit(double seconds) {
    deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                  std::chrono::duration<double>(std::min(seconds, 1e9)));
  }
  void stop_if_due() const {
    poll_for_interruption();
    if (deadline && Clock::now() >= *deadline)
      throw Error("the run timed out", "", ErrorKind::TimedOut);
  }
};

}  // namespace onnxkit
