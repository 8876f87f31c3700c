#include "passes/schema_checks.hpp"

#include "core/text.hpp"

namespace onnxkit {
namespace {

using Parameter = Schema::Parameter;
using Setting = Schema::Setting;

void check_setting(const Node& node, const Schema& schema, const std::string& name, size_t kind) {
  constexpr std::array kKinds = {"int",     "float",  "string",     "ints",  "floats",
                                 "strings", "tensor", "type_proto", "graph", "sparse_tensor"};
  const auto defined = schema.settings.find(name);
  if (defined == schema.settings.end()) {
    // ONNX reserves such names for tools.
    if (name.starts_with("__")) return;
    fail("it has no attribute {} in opset {}", quote(name), node.opset);
  }
  if (kind != defined->second.kind)
    fail("the attribute {} must be of type {}", quote(name), kKinds.at(defined->second.kind));
}

/// The first type that each key of the schema's has met, and where.
using Bound = std::map<std::string, std::pair<Type, std::string>>;

std::optional<std::string> misfit_among(const std::vector<Edge*>& edges,
                                        const std::vector<Parameter>& parameters,
                                        std::string_view role, const Schema& schema, Bound& bound) {
  for (size_t i = 0; i < std::max(edges.size(), parameters.size()); ++i) {
    const Parameter* parameter = Schema::at(parameters, i);
    if (parameter == nullptr)
      return str("it has {}, but at most {}", plural(edges.size(), role), parameters.size()) +
             " can be there";
    const Edge* edge = i < edges.size() ? edges[i] : nullptr;
    const auto place = [&] { return str("its {} {}", role, quote(parameter->name)); };
    if (edge == nullptr || (edge->name.empty() && edge->readers.empty())) {
      if (parameter->count == Parameter::One) return place() + " is required, but left out";
      continue;
    }
    const Type type{.dtype = edge->type.dtype, .containers = edge->type.containers};
    if (!schema.types.at(parameter->type).allow(type)) return str("{} cannot be {}", place(), type);
    if (parameter->mixed || type.dtype == DType::Undefined) continue;
    const auto& [first, where] = bound.try_emplace(parameter->type, type, place()).first->second;
    if (first != type) return str("{} is {}, but {} is {}", where, first, place(), type);
  }
  return std::nullopt;
}

}  // namespace

void check_against_schema(const Node& node) {
  const Schema* schema = schema_of(node.op, node.opset);
  if (schema == nullptr) {
    require(node.opset > last_tried_opset(domain_of(node.op)) || versions_of(node.op).empty(),
            "this operator does not exist yet in opset {}", node.opset);
    return;
  }
  for (const Attribute& attribute : node.attributes) {
    const size_t kind = attribute.content.index();
    check_setting(node, *schema, attribute.name,
                  kind < Setting::Graph ? kind : size_t{Setting::Other} + 1);
  }
  for (const Subgraph& inner : node.subgraphs)
    check_setting(node, *schema, inner.name, Setting::Graph);
  for (const auto& [name, defined] : schema->settings) {
    require(!defined.required || defined.kind == Setting::Graph || node.attributes.has(name),
            "the attribute '{}' is missing", name);
  }
}

std::optional<std::string> misfit(const Node& node, const Schema& schema) {
  if (schema.is_deprecated) return str("the operator is deprecated since opset {}", schema.since);
  Bound bound;
  if (auto why = misfit_among(node.inputs(), schema.inputs, "input", schema, bound)) return why;
  return misfit_among(node.outputs(), schema.outputs, "output", schema, bound);
}

std::vector<size_t> float16_inputs(const Node& node) {
  const Schema* schema = schema_of(node.op, node.opset);
  if (schema == nullptr || !node.subgraphs.empty()) return {};
  std::set<std::string> types;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Type& type = node.output(i).type;
    const Parameter* parameter = Schema::at(schema->outputs, i);
    if (!type.is_tensor() || type.dtype == DType::Undefined || parameter == nullptr) return {};
    if (type.dtype != DType::Float32) continue;
    if (!schema->types.at(parameter->type).tensors.contains(DType::Float16)) return {};
    types.insert(parameter->type);
  }
  std::vector<size_t> inputs;
  std::set<std::string> given;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Parameter* parameter = Schema::at(schema->inputs, i);
    if (node.input(i) == nullptr || parameter == nullptr || !types.contains(parameter->type))
      continue;
    inputs.push_back(i);
    given.insert(parameter->type);
  }
  return given == types ? inputs : std::vector<size_t>();
}

}  // namespace onnxkit
