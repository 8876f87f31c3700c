#include "generate/decoder.hpp"

#include <numeric>

#include "core/text.hpp"
#include "generate/encoder.hpp"
#include "generate/last_position.hpp"
#include "generate/specialise.hpp"
#include "ops/table.hpp"
#include "passes/facts.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"

namespace onnxkit {
namespace {

/// Enough rows for products to run at full speed, and few enough for small activations.
constexpr int64_t kSlice = 256;

void require_decoder(const Graph& graph, const ModelConfig& config) {
  const auto require_part = [](bool has_it, std::string_view part) {
    if (has_it) return;
    throw Error(str("it is not a decoder of text: it has no {}", part),
                "export a language model with its cache, as with optimum-cli export onnx --task "
                "text-generation-with-past");
  };
  require_part(input_for(Role::Tokens, graph, config) != nullptr,
               "input for tokens, such as 'input_ids'");
  // Hidden states in their place would give tokens too, and wrong ones.
  const std::string& scores = graph.outputs[output_or_first(graph, "logits")].name;
  require_part(lower_case(scores).find("hidden") == std::string::npos, "output 'logits'");
  require_part(input_for(Role::Other, graph, config) != nullptr && graph.outputs.size() > 1,
               "key-value cache");
}

/// Leaves the branch for later tokens; a `Projector` does what else the other one did.
void unmerge(Module& module, const ModelConfig& config) {
  Graph& graph = *module.graph;
  if (Edge* uses_cache = input_for(Role::UsesCache, graph, config)) {
    take_branch(module, *uses_cache, true);
  } else if (input_for(Role::EncoderProjection, graph, config) != nullptr) {
    throw Error("it is the part of a decoder that cannot read the first token",
                "use decoder_model_merged.onnx");
  }
}

void keep_logits_and_caches(Graph& graph, size_t logits, std::vector<Cache>& caches) {
  std::vector<size_t> kept = {logits};
  for (Cache& cache : caches) kept.push_back(std::exchange(cache.output, kept.size()));
  keep_outputs(graph, kept);
}

void cast_logits_to_float32(Graph& graph) {
  Edge& logits = *graph.results()[0];
  if (is_float32(logits)) return;
  Node& cast = graph.add_node("Cast", *newest_opset(""), {&logits});
  cast.attributes = {{"to", static_cast<int64_t>(DType::Float32)}};
  std::vector<size_t> kept(graph.outputs.size());
  std::iota(kept.begin(), kept.end(), 0);
  kept[0] = graph.outputs.size();
  graph.add_output(cast.add_output("logits"), {"logits"});
  keep_outputs(graph, kept);
}

/// The rows of the shortest table that these positions are looked up in.
std::optional<int64_t> table_limit(const Edge& positions, std::optional<int64_t> limit) {
  for (const Node* reader : positions.readers) {
    const Operator* op = find_operator(*reader);
    if (op != nullptr && (op->is(View) || op->name == "Cast") && reader->input(0) == &positions)
      limit = table_limit(reader->output(), limit);
    if (reader->op != "Gather" || reader->integer("axis", 0) != 0) continue;
    const std::optional<Weight>& table = reader->input(0)->constant;
    if (table && !table->shape().empty() && (!limit || table->shape()[0] < *limit))
      limit = table->shape()[0];
  }
  return limit;
}

void choose_slices(const Graph& graph, const ModelConfig& config, DecoderInterface& interface) {
  const Edge& tokens = *input_for(Role::Tokens, graph, config);
  if (const Dim& length = tokens.type.shape->back(); length.is_number()) {
    require(length == 1, "input {} takes {} tokens at once, not one", quote(tokens.name), length);
  } else if (input_for(Role::UsesCache, graph, config) != nullptr) {
    // The branch for later tokens was traced with one, and so may have no causal mask.
    interface.first_slice = std::numeric_limits<int64_t>::max();
  } else {
    interface.first_slice = interface.later_slice = kSlice;
  }
}

DecoderInterface prepare_decoder(Module& module, const ModelConfig& config) {
  Graph& graph = *module.graph;
  require_decoder(graph, config);
  if (needs_encoder(graph, config)) unmerge(module, config);

  DecoderInterface interface{.feeds = prepare_feeds(graph, config), .context = config.context};
  const size_t logits = output_or_first(graph, "logits");
  interface.caches = prepare_caches(module, config, logits);
  require(!interface.caches.empty(), "it has no key-value cache");
  choose_slices(graph, config, interface);
  keep_logits_and_caches(graph, logits, interface.caches);

  inline_functions(module);
  infer(module).require_valid();
  if (const Edge* positions = input_for(Role::Positions, graph, config))
    interface.context = table_limit(*positions, interface.context);
  keep_last_position(graph, 0);
  cast_logits_to_float32(graph);
  return interface;
}

}  // namespace

Decoder::Decoder(Module module, const ModelConfig& config, const Execution& execution)
    : interface_(prepare_decoder(module, config)), executor_(std::move(module), execution) {}

Decoding::Decoding(Decoder& decoder, const Encoded& encoded)
    : decoder_(decoder),
      state_(decoder.executor().new_state()),
      feeder_(decoder.interface().feeds, encoded) {
  const Graph& graph = decoder.executor().graph();
  for (const auto& [input, output, initial] : decoder.interface().caches) {
    state_.carry(output, input);
    feeder_.inputs.push_back({graph.inputs[input]->name, initial});
  }
}

std::span<const int64_t> Decoding::read(std::span<const int64_t> tokens) {
  const DecoderInterface& interface = decoder_.interface();
  const int64_t count = std::min<int64_t>(
      std::ssize(tokens), seen_ == 0 ? interface.first_slice : interface.later_slice);
  feeder_.advance(tokens.first(count), seen_);
  decoder_.executor().run(state_, feeder_.inputs, outputs_);
  // From now on the state has the caches.
  feeder_.inputs.resize(interface.feeds.size());
  seen_ += count;
  return tokens.subspan(count);
}

std::span<const float> Decoding::logits() const {
  const Tensor& logits = outputs_.at(0).value.tensor();
  require(logits.rank() > 0 && logits.size() > 0, "its logits are {}", logits);
  return logits.as<float>().last(logits.shape().back());
}

}  // namespace onnxkit
