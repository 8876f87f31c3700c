#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Versions by domain. ai.onnx is the empty string.
using Opsets = std::map<std::string, int64_t, std::less<>>;

/// "Conv", or "domain::Name" outside ai.onnx.
std::string qualified_name(std::string_view domain, std::string_view type);
std::string_view domain_of(std::string_view op);
std::string_view unqualified_name(std::string_view op);

/// The last version of a standard domain that onnxkit knows; nothing for other domains.
std::optional<int64_t> newest_opset(std::string_view domain);

/// An operator defined by a graph.
struct Function {
  std::string op;
  std::string overload;
  Graph body;
  Attributes defaults;
  Opsets opsets;
  Extras extras;
};

/// All that a model file holds.
struct Module {
  int64_t ir_version = 0;
  std::string producer_name;
  std::string producer_version;
  Opsets opsets;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<std::shared_ptr<const Function>> functions;
  std::unique_ptr<Graph> graph;
  Extras extras;

  /// The local function that the node calls, or null.
  std::shared_ptr<const Function> function_of(const Node& node) const;
  /// A copy that can be edited on its own. Weights are shared.
  Module clone() const;
};

}  // namespace onnxkit
