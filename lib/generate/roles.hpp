// What each input and output of a language model is for. Exporters agree on little but words.
#pragma once

#include "generate/model_config.hpp"
#include "graph/graph.hpp"

namespace onnxkit {

enum class Role : std::uint8_t {
  Tokens,
  /// A one for each token so far.
  Mask,
  Positions,
  LogitsToKeep,
  /// Picks the branch of a merged decoder.
  UsesCache,
  EncoderStates,
  EncoderMask,
  /// Keys or values of the encoder's states, which stay the same for a whole generation.
  EncoderProjection,
  /// A cache, if an output continues it.
  Other,
};

/// In step with the graph's inputs.
std::vector<Role> roles_of(const Graph& graph, const ModelConfig& config);

/// The first input with that role, or null.
Edge* input_for(Role role, const Graph& graph, const ModelConfig& config);

/// The place of the output with that name or, if there is none, 0.
size_t output_or_first(const Graph& graph, std::string_view name);

/// What the names of a cache's input and output share: "0.key" of both "past_key_values.0.key" and
/// "present.0.key".
std::string cache_stem(const std::string& name);

bool names_encoder_projection(const std::string& name);

}  // namespace onnxkit
