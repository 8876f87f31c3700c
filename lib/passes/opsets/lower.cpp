// Going down, the newest nodes take one step at a time, each to its operator's version before. A
// node that cannot is spelled out, and its parts go on from there.
#include "core/text.hpp"
#include "formats/onnx/opset.hpp"
#include "graph/edit.hpp"
#include "passes/definitions/define.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/opsets/change.hpp"
#include "passes/opsets/step.hpp"
#include "passes/schema_checks.hpp"
#include "passes/typed_constants.hpp"
#include "passes/validate.hpp"

namespace onnxkit {
namespace {

/// The first type that the older version takes, and that holds all values of `dtype`.
std::optional<DType> wider_type(const Node& node, DType dtype, TypeSet allowed) {
  static const std::set<std::string_view> only_pick = {
      "ArgMax", "ArgMin",    "Greater",   "Less", "MaxPool",
      "Pad",    "ReduceMax", "ReduceMin", "TopK", "Flatten"};
  const bool is_narrow = dtype == DType::Bool || (is_integer(dtype) && bit_width(dtype) <= 16);
  // Shifts lose bits at the end of their own type.
  if (node.op.starts_with("Bit") || node.op == "Cast" || node.op.ends_with("Linear") ||
      !node.subgraphs.empty())
    return std::nullopt;
  if (is_narrow && allowed.contains(DType::Int32)) return DType::Int32;
  if (dtype == DType::Int32 && allowed.contains(DType::Int64)) return DType::Int64;
  const bool fits_float = dtype == DType::Float16 || dtype == DType::BFloat16 ||
                          (is_narrow && only_pick.contains(node.op));
  if (fits_float && allowed.contains(DType::Float32)) return DType::Float32;
  if (dtype == DType::Int32 && only_pick.contains(node.op) && allowed.contains(DType::Float64))
    return DType::Float64;
  return std::nullopt;
}

/// Puts casts around the node for the types that the older version lacks.
Node& with_older_types(const OpsetStep& s, const Schema& older) {
  std::map<std::string, DType> widened_keys;
  std::vector<Edge*> inputs = s.node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Schema::Parameter* parameter = Schema::at(older.inputs, i);
    if (inputs[i] == nullptr || parameter == nullptr || !inputs[i]->type.is_tensor()) continue;
    const Schema::Types& allowed = older.types.at(parameter->type);
    const auto wider = allowed.allow(inputs[i]->type)
                           ? std::nullopt
                           : wider_type(s.node, inputs[i]->type.dtype, allowed.tensors);
    if (!wider) continue;
    inputs[i] = s.cast(inputs[i], widened_keys[parameter->type] = *wider);
  }
  if (widened_keys.empty()) return s.node;
  Node& wide = s.successor(inputs);
  std::vector<Edge*> results;
  for (const Edge* output : s.node.outputs()) {
    const Schema::Parameter* parameter = Schema::at(older.outputs, results.size());
    Edge& result = wide.add_output(output->name.empty() ? "" : output->name + "_wide");
    result.type = output->type;
    const bool is_wide =
        parameter != nullptr && widened_keys.contains(parameter->type) && !output->name.empty();
    if (is_wide) result.type.dtype = widened_keys[parameter->type];
    results.push_back(is_wide ? s.cast(&result, output->type.dtype) : &result);
  }
  s.replace(results);
  return wide;
}

/// Inputs and weights may have types that no operator of the opset has.
int64_t first_ir_version_for(const Type& type) {
  static const std::map<DType, int64_t> by_first_type = {
      {DType::Undefined, 3}, {DType::BFloat16, 4},    {DType::Float8E4M3FN, 9},
      {DType::UInt4, 10},    {DType::Float4E2M1, 11}, {DType::Float8E8M0, 12},
      {DType::UInt2, 13},    {DType::Float6E2M3, 14}};
  const int64_t version = std::prev(by_first_type.upper_bound(type.dtype))->second;
  return std::max<int64_t>(version, type.is(Type::Container::Optional) ? 8 : 3);
}

/// A value that has another name than its output is written behind an Identity.
void require_nameable_outputs(const Graph& graph, int64_t opset) {
  const Schema& identity = *schema_of("Identity", opset);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Edge& result = *graph.results()[i];
    require(result.producer != nullptr || result.name == graph.outputs[i].name ||
                identity.types.begin()->second.allow(result.type),
            "output {} cannot move to opset {}: no Identity node takes the type {} there",
            quote(graph.outputs[i].name), opset, result.type);
  }
}

class Lowerer {
 public:
  Lowerer(Module& module, int64_t target) : module_(module), target_(target) {}

  void run() {
    for (std::vector<Node*> nodes = newest_nodes(); !nodes.empty(); nodes = newest_nodes()) {
      infer(module_);
      for (Node* node : nodes) {
        try {
          lower(*node);
        } catch (const Error& error) {
          obstacles_.add(*node, error.what());
        }
      }
    }
    fit_types();
    obstacles_.refuse(target_);
  }

 private:
  /// A definition writes its parts in the target's opset, whatever their types.
  void fit_types() {
    for (const auto& [node, schema] : misfits())
      with_older_types({*node, target_, target_}, *schema);
    // The Casts that this adds may not fit either.
    for (const auto& [node, schema] : misfits())
      obstacles_.add(*node, *misfit(*node, *schema) + " there");
  }

  std::vector<std::pair<Node*, const Schema*>> misfits() {
    infer(module_);
    std::vector<std::pair<Node*, const Schema*>> found;
    for_each_graph(*module_.graph, [&](Graph& graph) {
      for (Node& node : graph.nodes()) {
        const Schema* schema = domain_of(node.op).empty() ? schema_of(node.op, target_) : nullptr;
        if (schema != nullptr && !obstacles_.has(node) && misfit(node, *schema))
          found.emplace_back(&node, schema);
      }
    });
    return found;
  }

  /// Those whose operators changed last. On the way, each node goes back to that change.
  std::vector<Node*> newest_nodes() {
    std::map<int64_t, std::vector<Node*>> by_version;
    for_each_graph(*module_.graph, [&](Graph& graph) {
      for (Node& node : graph.nodes()) {
        if (!domain_of(node.op).empty() || node.opset <= target_ || obstacles_.has(node)) continue;
        const Schema* schema = schema_of(node.op, node.opset);
        node.opset = std::max(schema != nullptr ? schema->since : 0, target_);
        if (node.opset > target_) by_version[node.opset].push_back(&node);
      }
    });
    return by_version.empty() ? std::vector<Node*>() : by_version.rbegin()->second;
  }

  void lower(Node& node) {
    // Old versions hold few types, and weights may have any.
    if (node.op == "Constant" && node.output().constant) return node.graph().erase(node);
    const Schema* older = schema_of(node.op, node.opset - 1);
    if (older == nullptr || older->is_deprecated) return lower_without_operator(node);
    try {
      step_down(node, *older, /*widens=*/!has_definition(node.op) || is_half(node));
    } catch (const Error&) {
      if (!spell_out(node)) throw;
    }
  }

  static bool is_half(const Node& node) {
    return node.input(0) != nullptr && widened(node.input(0)->type.dtype) == DType::Float32 &&
           node.input(0)->type.dtype != DType::Float32;
  }

  void lower_without_operator(Node& node) {
    if (const OpsetRule* rule = rule_for(downward_rules(), node)) {
      rule->apply({.node = node, .version = node.opset - 1, .target = target_});
      --node.opset;
    } else {
      require(spell_out(node), "the operator is not there yet, and has no equal in older ones");
    }
  }

  /// The step is tried on a twin, so that a failure leaves the node as it was.
  void step_down(Node& node, const Schema& older, bool widens) const {
    if (!node.subgraphs.empty()) return step_in_place(node, older, widens);
    Graph trial;
    Node& twin = trial.add_node(node.op, node.opset, node.inputs());
    twin.attributes = node.attributes;
    for (const Edge* output : node.outputs())
      static_cast<Fact&>(twin.add_output(output->name)) = *output;
    step_in_place(twin, older, widens);
    step_in_place(node, older, widens);
  }

  void step_in_place(Node& node, const Schema& older, bool widens) const {
    OpsetStep step{.node = node, .version = node.opset - 1, .target = target_};
    if (const OpsetRule* rule = rule_for(downward_rules(), node)) rule->apply(step);
    if (step.is_replaced) return;
    if (node.opset == 11) count_axes_from_the_front(step);
    for (const Attribute& attribute : Attributes(node.attributes)) {
      if (older.settings.contains(attribute.name) || attribute.name.starts_with("__")) continue;
      require(is_default(node, attribute), "it has no attribute '{}' there", attribute.name);
      node.attributes.erase(attribute.name);
    }
    step.drop_unused_ends();
    Node& result = widens ? with_older_types(step, older) : node;
    if (const auto why = misfit(result, older)) fail("{} there", *why);
    result.opset = step.version;
  }

  bool spell_out(Node& node) {
    auto [function, obstacle] = define(node, target_);
    const Schema& schema = *schema_of(node.op, node.opset);
    // libonnx's functions know nothing of later options, and some have the operator itself in them.
    if (!has_definition(node.op) && !schema.is_recent && &schema == versions_of(node.op).data())
      function = with_typed_constants(standard_function(node), node);
    require(obstacle.empty(), "{}", obstacle);
    if (function != nullptr) inline_call(module_, node, *function);
    return function != nullptr;
  }

  Module& module_;
  int64_t target_;
  Obstacles obstacles_;
};

}  // namespace

void lower_opset(Module& module, int64_t opset) {
  require_known_opset(opset);
  Lowerer(module, opset).run();
  remove_dead_code(*module.graph);
  module.opsets[""] = opset;
  module.ir_version = first_ir_version_with(module.opsets);
  for_each_graph(*module.graph, [&](Graph& graph) {
    require_nameable_outputs(graph, opset);
    const auto allow = [&](const Edge* edge) {
      if (edge != nullptr)
        module.ir_version = std::max(module.ir_version, first_ir_version_for(edge->type));
    };
    std::ranges::for_each(graph.inputs, allow);
    std::ranges::for_each(graph.results(), allow);
    for (const Node& node : graph.nodes()) std::ranges::for_each(node.inputs(), allow);
  });
}

}  // namespace onnxkit
