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
  /// Whether products round their operands to bfloat16. The processor must have that type.
  bool bfloat16 = false;
  /// Whether products with the integer weights of a .okm file round their activations to 8 bits.
  bool generating = false;

  /// Whether Winograd's methods may spare multiplications, at some cost in preparation and
  /// rounding.
  bool may_rearrange() const { return repeated && !exact; }
};

/// Gives quantised layers their integer kernels. It comes before the module is simplified, which
/// would widen their weights.
void lower_quantised(Module& module, const LoweringOptions& options, ThreadPool& pool);

/// Gives nodes their `kernel`, and each heavy one that gets none a `why_slow`. The result holds
/// while the graph's guards do.
void lower(Graph& top, const LoweringOptions& options, ThreadPool& pool);

}  // namespace onnxkit
