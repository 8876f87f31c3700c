// Finding what a decoder carries from one run to the next.
#pragma once

#include "generate/model_config.hpp"
#include "graph/graph.hpp"

namespace onnxkit {

/// Keys, values, both stacked, or a recurrent layer's state.
struct Cache {
  /// Places among the graph's inputs and outputs.
  size_t input, output;
  /// Before the first token: of length 0 or, if it does not grow, zeros.
  Tensor initial{};
};

/// Pairs each input that has no role with the output that continues it: by their names, and where
/// those say nothing, by the graph. Refuses an input for which there is no such output.
std::vector<Cache> pair_caches(const Graph& graph, const ModelConfig& config, size_t logits);

}  // namespace onnxkit
