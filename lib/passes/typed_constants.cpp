#include "passes/typed_constants.hpp"

#include <unordered_set>

#include "graph/copy.hpp"

namespace onnxkit {
namespace {

/// The first opset with CastLike.
constexpr int64_t kFirstOpset = 15;

bool has_other_floats(const Node& call) {
  return std::ranges::any_of(call.inputs(), [](const Edge* input) {
    return input != nullptr && is_float(input->type.dtype) && input->type.dtype != DType::Float32;
  });
}

bool is_float32_constant(const Node& node) {
  return node.op == "Constant" && node.attributes.has("value") &&
         node.attributes.get<Weight>("value").dtype() == DType::Float32;
}

void cast_constants(Graph& body) {
  static const std::set<std::string_view> arithmetic = {"Add", "Sub", "Mul", "Div"};
  static const std::set<std::string_view> movers = {"Expand", "Identity", "Reshape", "Unsqueeze"};
  // These are float32 whatever the call's types are.
  std::unordered_set<const Edge*> fixed;
  for (Node& node : body.nodes()) {
    const auto is_fixed = [&](size_t input) { return fixed.contains(node.input(input)); };
    const bool computes = arithmetic.contains(node.op);
    if (is_float32_constant(node) || (movers.contains(node.op) && is_fixed(0)) ||
        (node.op == "Where" && is_fixed(1)) || (computes && is_fixed(0) && is_fixed(1))) {
      fixed.insert(&node.output());
    } else if (computes && (is_fixed(0) || is_fixed(1))) {
      const size_t which = is_fixed(0) ? 0 : 1;
      Edge* constant = node.input(which);
      Node& cast = body.add_node("CastLike", node.opset, {constant, node.input(1 - which)}, &node);
      node.set_input(which, &cast.add_output(constant->name));
    }
  }
}

}  // namespace

std::shared_ptr<const Function> with_typed_constants(std::shared_ptr<const Function> function,
                                                     const Node& call) {
  if (function == nullptr || call.opset < kFirstOpset || !has_other_floats(call)) return function;
  const auto typed = std::make_shared<Function>();
  typed->op = function->op;
  typed->opsets = function->opsets;
  Graph& body = typed->body;
  std::vector<Edge*> arguments;
  for (const Edge* input : call.inputs()) {
    body.inputs.push_back(&body.add_edge("input"));
    arguments.push_back(input != nullptr ? body.inputs.back() : nullptr);
  }
  const std::vector<Edge*> results = instantiate(*function, call, arguments, body, nullptr);
  // A body cannot leave a gap among its outputs.
  for (Edge* result : results)
    body.add_output(*(result != nullptr ? result : results[0]), {"output"});
  cast_constants(body);
  return typed;
}

}  // namespace onnxkit
