#include "generate/caches.hpp"

#include "core/text.hpp"
#include "generate/roles.hpp"
#include "passes/facts.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {
namespace {

/// Whether the file's name for the size has one of these in it.
bool is_called(const Edge& input, size_t axis, std::initializer_list<std::string_view> parts) {
  const std::string name = lower_case(input.declared->type.shape->at(axis).name().value_or(""));
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

std::vector<size_t> open_axes(const Edge& input) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < input.type.shape->size(); ++axis) {
    if (!(*input.type.shape)[axis].is_number()) axes.push_back(axis);
  }
  return axes;
}

/// The batch is the first open axis, if the tokens have an open one too.
void fix_batch(Edge& input, const Edge& tokens, const ModelConfig& config) {
  const std::vector<size_t> open = open_axes(input);
  if (open.empty()) return;
  const Dim& batch = tokens.declared->type.shape->front();
  const bool is_batched = rank_of(tokens) > 1 && (!batch.is_number() || is_placeholder(batch));
  // A single open axis further back is a length.
  const bool is_expected = is_batched && (open.size() > 1 || open[0] == 0);
  if (!is_expected && !is_called(input, open[0], {"batch"})) return;
  const bool spans_heads = is_called(input, open[0], {"head"});
  require(!spans_heads || config.heads, "no config file gives the number of heads");
  (*input.type.shape)[open[0]] = spans_heads ? *config.heads : 1;
}

/// Nothing for a state of a fixed size.
std::optional<size_t> growing_axis(const Edge& input) {
  const std::vector<size_t> open = open_axes(input);
  for (const size_t axis : open) {
    if (is_called(input, axis, {"past", "seq", "len"})) return axis;
  }
  // The usual layout ends in positions and head size.
  const size_t usual = input.type.shape->size() - 2;
  if (std::ranges::count(open, usual) > 0) return usual;
  return open.empty() ? std::nullopt : std::optional(open.front());
}

/// The number of heads, or their size, where the input leaves it open.
int64_t head_axis_size(const Edge& input, const Edge& output, size_t axis,
                       const ModelConfig& config) {
  if (rank_of(output) == rank_of(input) && (*output.type.shape)[axis].is_number())
    return (*output.type.shape)[axis].number();
  const auto size = axis + 1 == input.type.shape->size() ? config.head_size : config.heads;
  if (size) return *size;
  throw Error(str("neither the graph nor a config file gives the size {} of input {}",
                  quote(to_string((*input.type.shape)[axis])), quote(input.name)),
              "put the model's config.json beside it");
}

Tensor fix_sizes(Edge& input, const Edge& output, const ModelConfig& config) {
  const std::optional<size_t> growing = growing_axis(input);
  Dims& sizes = *input.type.shape;
  for (const size_t axis : open_axes(input)) {
    if (axis != growing) sizes[axis] = head_axis_size(input, output, axis, config);
  }
  Dims initial = sizes;
  if (growing) initial[*growing] = 0;
  return {input.type.dtype, to_numbers(initial).value()};
}

}  // namespace

std::vector<Cache> prepare_caches(Module& module, const ModelConfig& config, size_t logits) {
  Graph& graph = *module.graph;
  std::vector<Cache> caches = pair_caches(graph, config, logits);
  const Edge& tokens = *input_for(Role::Tokens, graph, config);
  bool has_open_heads = false;
  for (const Cache& cache : caches) {
    Edge& input = *graph.inputs[cache.input];
    require(rank_of(input) >= 0, "its cache {} is not a tensor of known rank", quote(input.name));
    fix_batch(input, tokens, config);
    has_open_heads = has_open_heads || open_axes(input).size() > 1;
  }
  if (has_open_heads) infer(module);
  for (Cache& cache : caches)
    cache.initial = fix_sizes(*graph.inputs[cache.input], *graph.results()[cache.output], config);
  return caches;
}

}  // namespace onnxkit
