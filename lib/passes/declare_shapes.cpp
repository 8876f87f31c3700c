#include "passes/declare_shapes.hpp"

#include "core/text.hpp"
#include "graph/input_axes.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {
namespace {

bool contradicts(const Type& declared, const Type& inferred) {
  if (declared.dtype != DType::Undefined && inferred.dtype != DType::Undefined &&
      (declared.dtype != inferred.dtype || declared.containers != inferred.containers))
    return true;
  if (!declared.is_tensor() || !declared.shape || !inferred.shape) return false;
  return !std::ranges::equal(*declared.shape, *inferred.shape,
                             [](const Dim& a, const Dim& b) { return a == -1 || !differ(a, b); });
}

using Spellings = std::map<std::string, Dim>;

/// How the file writes each input size. A name that was made up means nothing to other readers.
Spellings spellings_of(const Graph& top) {
  Spellings spellings;
  for (const auto& [name, places] : axes_by_name(top)) {
    const std::optional<Declaration>& declared = top.inputs[places[0].input]->declared;
    if (!declared || !declared->type.shape) continue;
    const Dim& spelled = declared->type.shape->at(places[0].axis);
    spellings.emplace(name, is_placeholder(spelled) ? Dim::unknown() : spelled);
  }
  return spellings;
}

/// The inferred type, with the file's names for its sizes where it has some.
Type merged(const Type& declared, const Type& inferred, const Spellings& spellings) {
  if (inferred.dtype == DType::Undefined) return declared;
  if (!inferred.is_tensor() || !declared.is_tensor())
    return declared.dtype == inferred.dtype && declared.containers == inferred.containers
               ? declared
               : inferred;
  if (!inferred.shape) return {inferred.dtype, declared.shape};
  Type type = inferred;
  const bool keeps_names = declared.shape && !contradicts(declared, inferred);
  for (size_t axis = 0; axis < type.shape->size(); ++axis) {
    Dim& size = (*type.shape)[axis];
    if (size.is_number()) continue;
    if (const auto found = spellings.find(size.name().value_or("")); found != spellings.end())
      size = found->second;
    if (keeps_names && (*declared.shape)[axis].name()) size = (*declared.shape)[axis];
  }
  return type;
}

}  // namespace

Strings stale_shapes(Graph& graph) {
  Strings stale;
  const auto check = [&](const std::string& name, const Type& declared, const Type& inferred) {
    if (contradicts(declared, inferred))
      stale.push_back(str("{} is {}, not {}", quote(name), inferred, declared));
  };
  for (const Edge& edge : graph.edges()) {
    if (edge.producer != nullptr && edge.declared) check(edge.name, edge.declared->type, edge.type);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    check(graph.outputs[i].name, graph.outputs[i].declared.type, graph.results()[i]->type);
  return stale;
}

void forget_shapes(Graph& graph) {
  for_each_graph(graph, [](Graph& inner) {
    for (Edge& edge : inner.edges()) {
      if (edge.producer != nullptr && edge.declared) edge.declared->type.shape.reset();
    }
    for (Output& output : inner.outputs) output.declared.type.shape.reset();
  });
}

void declare_shapes(Graph& graph) {
  const Spellings spellings = spellings_of(graph);
  for_each_graph(graph, [&](Graph& inner) {
    for (Edge& edge : inner.edges()) {
      if (edge.is_initializer()) edge.declared.reset();
      if (edge.producer == nullptr || edge.type.dtype == DType::Undefined) continue;
      const Extras extras = edge.declared ? edge.declared->extras : "";
      edge.declared = {merged(edge.type.is_tensor() ? Type{} : edge.type, edge.type, spellings),
                       extras};
    }
    for (size_t i = 0; i < inner.outputs.size(); ++i) {
      Edge& edge = *inner.results()[i];
      Type& declared = inner.outputs[i].declared.type;

      declared = merged(declared, edge.type, spellings);
      if (edge.producer != nullptr && edge.graph == &inner) edge.declared.reset();
    }
  });
}

}  // namespace onnxkit
