// A simplified graph in, a graph of fast steps out.
#pragma once

#include "graph/module.hpp"
#include "kernels/thread_pool.hpp"

namespace onnxkit {

struct LoweringOptions {
  /// Whether preparation that takes longer than it saves in one run is worth it.
  bool repeated = false;
  /// Whether every product must be computed as the graph spells it.
  bool exact = false;
};

/// Gives quantised layers their integer kernels. It comes before the module is simplified, which
/// would widen their weights.
void lower_quantised(Module& module, const LoweringOptions& options, ThreadPool& pool);

/// Gives nodes their `kernel`, and each heavy one that gets none a `why_slow`. The result holds
/// while the graph's guards do.
void lower(Graph& top, const LoweringOptions& options, ThreadPool& pool);

}  // namespace onnxkit
