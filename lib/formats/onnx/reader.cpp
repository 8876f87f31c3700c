#include "formats/onnx/reader.hpp"

#include <memory_resource>
#include <unordered_map>

#include "core/text.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/wire.hpp"
#include "graph/edit.hpp"

namespace onnxkit {
namespace {

std::string canonical_domain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

Opsets read_opsets(Message owner) {
  Opsets opsets;
  for (const Message entry : owner.parts("opset_import")) {
    // Of two imports of one domain, the specification has nodes bind to the higher.
    int64_t& version = opsets[canonical_domain(entry.text("domain"))];
    version = std::max(version, entry.integer("version"));
  }
  return opsets;
}

Declaration read_declaration(Message proto) {
  proto.clear({"name"});
  return {read_type(proto.part("type")), proto.serialised()};
}

/// Reads one graph or function body, and holds the names that it defines.
class GraphReader {
 public:
  GraphReader(Graph& graph, Opsets& opsets, const WeightSource& source,
              std::vector<Error>* flaws = nullptr, const GraphReader* outer = nullptr)
      : graph_(graph), opsets_(opsets), source_(source), flaws_(flaws), outer_(outer) {}

  void read_graph(Message proto) {
    for (const Message input : proto.parts("input")) {
      Edge& edge = *graph_.inputs.emplace_back(&define(input.text("name")));
      edge.declared = read_declaration(input);
    }
    for (const Message tensor : proto.parts("initializer"))
      read_initializer(tensor, [&] { return read_weight(tensor, source_); });
    for (const Message sparse : proto.parts("sparse_initializer")) {
      read_initializer(sparse.put_part("values"),
                       [&] { return read_sparse_weight(sparse, source_); });
    }
    read_nodes(proto);
    for (const Message output : proto.parts("output")) {
      const std::string name = output.text("name");
      graph_.add_output(result(name), {name, read_declaration(output)});
    }

    for (const Message annotation : proto.parts("quantization_annotation")) {
      for (const Message entry : annotation.parts("quant_parameter_tensor_names")) {
        if (Edge* edge = find(entry.text("value"))) edge->is_annotation = true;
      }
    }

    graph_.name = proto.text("name");
    proto.clear({"name", "input", "initializer", "sparse_initializer", "output"});
    graph_.extras = proto.serialised();
  }

  void read_body(Message proto) {
    for (const std::string_view name : proto.texts("input")) graph_.inputs.push_back(&define(name));
    read_nodes(proto);
    for (const std::string_view name : proto.texts("output"))
      graph_.add_output(result(name), {std::string(name)});
    proto.clear({"input", "output"});
  }

 private:
  void complain(const std::string& message) const {
    if (flaws_ == nullptr) throw Error(message);
    flaws_->emplace_back(message);
  }

  Edge& define(std::string_view name) {
    Edge& edge = graph_.add_edge(std::string(name));
    if (!name.empty() && !names_.emplace(edge.name, &edge).second) {
      complain(str("the tensor {} is defined twice", quote(name)));
    }
    return edge;
  }

  Edge* find(std::string_view name) const {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    return outer_ != nullptr ? outer_->find(name) : nullptr;
  }

  Edge& result(std::string_view name) const {
    Edge* edge = find(name);
    if (edge == nullptr) complain(str("nothing produces the output {}", quote(name)));
    return edge != nullptr ? *edge : graph_.add_edge(std::string(name));
  }

  void read_initializer(Message named, FunctionRef<Weight()> read) {
    const std::string name = named.text("name");
    std::optional<Weight> weight;
    try {
      weight = read();
    } catch (const Error& error) {
      complain(str("weight {}: {}", quote(name), std::string(error.what())));
    }
    const auto input = names_.find(name);
    const bool is_default =
        input != names_.end() && !input->second->constant && !input->second->default_value;
    Edge& edge = is_default ? *input->second : define(name);
    if (is_default) {
      edge.default_value = weight;
    } else if (weight) {
      static_cast<Fact&>(edge) = Fact::of(*weight);
    }
    named.clear({"name"});
    edge.extras = named.serialised();
  }

  void read_nodes(Message owner) {
    const std::vector<Message> protos = owner.parts("node");
    names_.reserve(names_.size() + protos.size());
    // All outputs come first, because a file need not list its nodes in order.
    for (const Message proto : protos) {
      const std::string domain = canonical_domain(proto.text("domain"));
      Node& node =
          graph_.add_node(qualified_name(domain, proto.text("op_type")), opset_of(domain), {});
      node.name = proto.text("name");
      for (const std::string_view name : proto.texts("output")) node.add_output(define(name));
      if (proto.text("op_type").empty()) fail("{} has no operator", describe(node));
    }
    auto proto = protos.begin();
    for (Node& node : graph_.nodes()) {
      with_context([&] { return describe(node); }, [&] { read_node(*proto++, node); });
    }
    if (const Node* node = sort_nodes(graph_))
      complain(str("the graph has a cycle: {} depends on its own output", describe(*node)));
    for (const Message info : owner.parts("value_info")) {
      const auto named = names_.find(info.view("name"));
      if (named == names_.end() || named->second->declared) continue;
      named->second->declared = read_declaration(info);
    }
    owner.clear({"node", "value_info"});
  }

  void read_node(Message proto, Node& node) {
    for (const std::string_view name : proto.texts("input")) {
      Edge* edge = find(name);
      if (edge == nullptr && !name.empty()) {
        // A refusal gets the node's name on its way up.
        complain(str("{}nothing produces its input {}",
                     flaws_ != nullptr ? describe(node) + ": " : "", quote(name)));
        edge = &define(name);
      }
      node.set_input(node.inputs().size(), edge);
    }
    for (const Message attribute : proto.parts("attribute")) {
      const std::string name = attribute.text("name");
      if (node.attributes.has(name)) fail("the attribute {} is given twice", quote(name));
      with_context([&] { return "attribute " + quote(name); }, [&] { read_into(node, attribute); });
    }
    node.overload = proto.text("overload");
    proto.clear({"name", "op_type", "domain", "overload", "input", "output", "attribute"});
    node.extras = proto.serialised();
  }

  void read_into(Node& node, Message proto) {
    if (!proto.has("g")) return node.attributes.set(read_attribute(proto, source_));
    Subgraph& inner =
        node.subgraphs.emplace_back(Subgraph{proto.text("name"), std::make_unique<Graph>()});
    GraphReader(*inner.graph, opsets_, source_, flaws_, this).read_graph(proto.part("g"));
    // No caller can override a subgraph's defaults.
    freeze_defaults(*inner.graph);
    proto.clear({"g"});
    inner.extras = proto.serialised();
  }

  int64_t opset_of(const std::string& domain) {
    if (!opsets_.contains(domain)) {
      opsets_[domain] = newest_opset(domain).value_or(1);
      note("the model imports no opset for {}; taking version {}",
           domain.empty() ? "ai.onnx" : printable(domain), opsets_[domain]);
    }
    return opsets_[domain];
  }

  Graph& graph_;
  Opsets& opsets_;
  const WeightSource& source_;
  std::vector<Error>* flaws_;
  const GraphReader* outer_;
  std::pmr::monotonic_buffer_resource memory_;
  /// The keys are the edges' own names.
  std::pmr::unordered_map<std::string_view, Edge*> names_{&memory_};
};

}  // namespace

std::shared_ptr<Function> read_function(Message proto, const Opsets& inherited,
                                        const WeightSource& source) {
  auto function = std::make_shared<Function>();
  function->op = qualified_name(canonical_domain(proto.text("domain")), proto.text("name"));
  function->overload = proto.text("overload");
  function->opsets = read_opsets(proto);
  function->opsets.insert(inherited.begin(), inherited.end());
  with_context(
      [&] { return "function " + quote(function->op); },
      [&] {
        for (const Message attribute : proto.parts("attribute_proto")) {
          if (attribute.has("g")) {
            Subgraph& inner = function->default_graphs.emplace_back(attribute.text("name"),
                                                                    std::make_unique<Graph>());
            GraphReader(*inner.graph, function->opsets, source).read_graph(attribute.part("g"));
          } else {
            function->defaults.set(read_attribute(attribute, source));
          }
        }
        GraphReader(function->body, function->opsets, source).read_body(proto);
      });
  proto.clear({"attribute_proto"});
  function->extras = proto.serialised();
  return function;
}

Module read_onnx_message(std::string_view message, const WeightSource& source,
                         std::vector<Error>* flaws) {
  Messages messages;
  const Message proto = messages.make("ModelProto");
  require(proto.merge(message), "it is not an ONNX model, or is damaged");
  require(proto.has("graph"), "the model has no graph");
  Module module{proto.integer("ir_version"), proto.text("producer_name"),
                proto.text("producer_version"), read_opsets(proto)};
  for (const Message entry : proto.parts("metadata_props")) {
    module.metadata.emplace_back(entry.text("key"), entry.text("value"));
  }
  module.graph = std::make_unique<Graph>();
  GraphReader(*module.graph, module.opsets, source, flaws).read_graph(proto.part("graph"));
  // These versions had to list every weight as an input.
  if (module.ir_version > 0 && module.ir_version < 4) freeze_defaults(*module.graph);
  for (const Message function : proto.parts("functions")) {
    module.functions.add(read_function(function, module.opsets, source));
  }

  proto.clear({"graph", "functions", "opset_import", "metadata_props"});
  module.extras = proto.serialised();
  return module;
}

Module read_onnx(const Bytes& file, const Path& path, std::vector<Error>* flaws) {
  return read_onnx_message(without_weights(file.view), weights_beside(file, path), flaws);
}

}  // namespace onnxkit
