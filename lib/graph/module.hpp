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

/// Opsets change few operators, so the next two of ai.onnx are tried as the newest. 0 for a domain
/// that is not standard.
int64_t last_tried_opset(std::string_view domain);

/// An operator defined by a graph.
struct Function {
  std::string op;
  std::string overload;
  Graph body;
  Attributes defaults;
  std::vector<Subgraph> default_graphs;
  Opsets opsets;
  Extras extras;
};

/// A model's functions in the order of the file. An exporter may write several for each block, and
/// every node is looked up among them.
class Functions {
 public:
  auto begin() const { return in_order_.begin(); }
  auto end() const { return in_order_.end(); }
  bool empty() const { return in_order_.empty(); }
  void clear() { *this = {}; }

  void add(std::shared_ptr<const Function> function);
  /// The first of that name, or null.
  std::shared_ptr<const Function> find(std::string_view op, std::string_view overload) const;

 private:
  std::vector<std::shared_ptr<const Function>> in_order_;
  /// The keys are the functions' own strings.
  std::map<std::pair<std::string_view, std::string_view>, size_t> positions_;
};

/// All that a model file holds.
struct Module {
  int64_t ir_version = 0;
  std::string producer_name;
  std::string producer_version;
  Opsets opsets;
  std::vector<std::pair<std::string, std::string>> metadata;
  Functions functions;
  std::unique_ptr<Graph> graph;
  Extras extras;

  /// The local function that the node calls, or null.
  std::shared_ptr<const Function> function_of(const Node& node) const;
  /// A copy that can be edited on its own. Weights are shared.
  Module clone() const;
};

}  // namespace onnxkit
