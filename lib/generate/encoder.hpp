// What an encoder-decoder computes once for each prompt.
#pragma once

#include "generate/feeder.hpp"
#include "runtime/executor.hpp"

namespace onnxkit {

/// Whether the graph is the second half of an encoder-decoder.
bool needs_encoder(const Graph& decoder, const ModelConfig& config);

class Encoder {
 public:
  Encoder(Module module, const ModelConfig& config, const Execution& execution);

  Tensor states_for(std::span<const int64_t> prompt);

 private:
  std::vector<FedInput> feeds_;
  Executor executor_;
};

/// A merged decoder has two branches. One reads the first token, and projects the encoder's states
/// to keys and values; the other reads each further token. This is the first branch with nothing
/// but the projections. The other can then read all tokens, and no weight is held twice.
class Projector {
 public:
  Projector(Module merged_decoder, const ModelConfig& config, const Execution& execution);

  void add_projections(Encoded& encoded, int64_t start_token);

 private:
  std::vector<FedInput> feeds_;
  Executor executor_;
};

}  // namespace onnxkit
