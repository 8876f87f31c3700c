#include "generate/encoder.hpp"

#include "generate/specialise.hpp"

namespace onnxkit {
namespace {

std::vector<FedInput> prepare_encoder(Graph& graph, const ModelConfig& config) {
  require(input_for(Role::Tokens, graph, config) != nullptr,
          "it does not encode text: it has no input for tokens, such as 'input_ids'");
  require(!needs_encoder(graph, config), "it is a decoder, not an encoder");
  keep_outputs(graph, {output_or_first(graph, "last_hidden_state")});
  return prepare_feeds(graph, config);
}

std::vector<FedInput> prepare_projector(Module& module, const ModelConfig& config) {
  Graph& graph = *module.graph;
  take_branch(module, *input_for(Role::UsesCache, graph, config), false);
  std::vector<size_t> projections;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (names_encoder_projection(graph.outputs[i].name)) projections.push_back(i);
  }
  keep_outputs(graph, projections);
  drop_unread_inputs(graph);
  return prepare_feeds(graph, config);
}

}  // namespace

bool needs_encoder(const Graph& decoder, const ModelConfig& config) {
  return std::ranges::any_of(roles_of(decoder, config), [](Role role) {
    return role == Role::EncoderStates || role == Role::EncoderMask ||
           role == Role::EncoderProjection;
  });
}

Encoder::Encoder(Module module, const ModelConfig& config, const Execution& execution)
    : feeds_(prepare_encoder(*module.graph, config)), executor_(std::move(module), execution) {}

Tensor Encoder::states_for(std::span<const int64_t> prompt) {
  Feeder feeder(feeds_);
  feeder.advance(prompt, 0);
  Tensor states = executor_.run(feeder.inputs)[0].value.tensor();
  require(states.rank() == 3, "the encoder gives {}, not a state for each token", states);
  return states;
}

Projector::Projector(Module merged_decoder, const ModelConfig& config, const Execution& execution)
    : feeds_(prepare_projector(merged_decoder, config)),
      executor_(std::move(merged_decoder), execution) {}

void Projector::add_projections(Encoded& encoded, int64_t start_token) {
  Feeder feeder(feeds_, encoded);
  // The projections may take a size from the tokens, though no value.
  feeder.advance({&start_token, 1}, 0);
  for (const auto& [name, value] : executor_.run(feeder.inputs))
    encoded.projections[cache_stem(name)] = value.tensor();
}

}  // namespace onnxkit
