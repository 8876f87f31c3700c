#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>

#include "graph/graph.hpp"

namespace onnxkit {

/// What lasts from one node to the next, besides values.
struct RunState {
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> deadline{};
  /// Makes every random operator draw the same numbers, so that two graphs can be compared.
  bool same_noise = false;
  /// How often each random node has drawn, and all of them together.
  std::unordered_map<const Node*, std::uint64_t> draws{};
  std::uint64_t total_draws = 0;
  /// The interpreter calls this after each node, with its inputs and outputs.
  std::function<void(const Node&, std::span<const Value>, std::span<const Value>)> observe{};

  void set_time_limit(double seconds) {
    deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                  std::chrono::duration<double>(std::min(seconds, 1e9)));
  }
  void check_deadline() const {
    require(!deadline || Clock::now() < *deadline, "the run timed out");
  }
};

}  // namespace onnxkit
