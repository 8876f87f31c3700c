#include "formats/onnx/reader.hpp"

#include <limits>
#include <memory_resource>
#include <unordered_map>

#include "core/text.hpp"
#include "formats/onnx/messages.hpp"
#include "formats/onnx/wire.hpp"
#include "graph/edit.hpp"

namespace onnxkit {
namespace {

template <class Proto>
using Repeated = google::protobuf::RepeatedPtrField<Proto>;

std::string canonical_domain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

Opsets read_opsets(const Repeated<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& entry : imports) {
    // Of two imports of one domain, the specification has nodes bind to the higher.
    int64_t& version = opsets[canonical_domain(entry.domain())];
    version = std::max(version, entry.version());
  }
  return opsets;
}

Declaration read_declaration(onnx::ValueInfoProto& proto) {
  proto.clear_name();
  return {read_type(proto.type()), proto.SerializeAsString()};
}

/// Reads one graph or function body, and holds the names that it defines.
class GraphReader {
 public:
  GraphReader(Graph& graph, Opsets& opsets, const WeightSource& source,
              std::vector<Error>* flaws = nullptr, const GraphReader* outer = nullptr)
      : graph_(graph), opsets_(opsets), source_(source), flaws_(flaws), outer_(outer) {}

  void read(onnx::GraphProto& proto) {
    names_.reserve(proto.input_size() + proto.initializer_size() + proto.node_size());
    for (auto& input : *proto.mutable_input()) {
      Edge& edge = *graph_.inputs.emplace_back(&define(input.name()));
      edge.declared = read_declaration(input);
    }
    for (auto& tensor : *proto.mutable_initializer()) read_initializer(tensor, tensor);
    for (auto& sparse : *proto.mutable_sparse_initializer()) {
      read_initializer(sparse, *sparse.mutable_values());
    }
    read_nodes(*proto.mutable_node(), *proto.mutable_value_info());
    for (auto& output : *proto.mutable_output()) {
      const std::string name = output.name();
      graph_.add_output(result(name), {name, read_declaration(output)});
    }

    for (const auto& annotation : proto.quantization_annotation()) {
      for (const auto& entry : annotation.quant_parameter_tensor_names()) {
        if (Edge* edge = find(entry.value())) edge->is_annotation = true;
      }
    }

    graph_.name = proto.name();
    proto.clear_name();
    proto.clear_input();
    proto.clear_initializer();
    proto.clear_sparse_initializer();
    proto.clear_output();
    graph_.extras = proto.SerializeAsString();
  }

  void read(onnx::FunctionProto& proto) {
    for (const std::string& name : proto.input()) graph_.inputs.push_back(&define(name));
    read_nodes(*proto.mutable_node(), *proto.mutable_value_info());
    for (const std::string& name : proto.output()) graph_.add_output(result(name), {name});
    proto.clear_input();
    proto.clear_output();
  }

 private:
  void complain(const std::string& message) const {
    if (flaws_ == nullptr) throw Error(message);
    flaws_->emplace_back(message);
  }

  Edge& define(const std::string& name) {
    Edge& edge = graph_.add_edge(name);
    if (!name.empty() && !names_.emplace(edge.name, &edge).second) {
      complain(str("the tensor {} is defined twice", quote(name)));
    }
    return edge;
  }

  Edge* find(const std::string& name) const {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    return outer_ != nullptr ? outer_->find(name) : nullptr;
  }

  Edge& result(const std::string& name) const {
    Edge* edge = find(name);
    if (edge == nullptr) complain(str("nothing produces the output {}", quote(name)));
    return edge != nullptr ? *edge : graph_.add_edge(name);
  }

  template <class Proto>
  void read_initializer(Proto& proto, onnx::TensorProto& named) {
    const std::string name = named.name();
    std::optional<Weight> weight;
    try {
      weight = read_weight(proto, source_);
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
    named.clear_name();
    edge.extras = named.SerializeAsString();
  }

  void read_nodes(Repeated<onnx::NodeProto>& protos, Repeated<onnx::ValueInfoProto>& notes) {
    // All outputs come first, because a file need not list its nodes in order.
    for (const auto& proto : protos) {
      const std::string domain = canonical_domain(proto.domain());
      Node& node = graph_.add_node(qualified_name(domain, proto.op_type()), opset_of(domain), {});
      node.name = proto.name();
      for (const std::string& name : proto.output()) node.add_output(define(name));
      if (proto.op_type().empty()) fail("{} has no operator", describe(node));
    }
    auto proto = protos.begin();
    for (Node& node : graph_.nodes()) {
      with_context([&] { return describe(node); }, [&] { read_node(*proto++, node); });
    }
    if (const Node* node = sort_nodes(graph_))
      complain(str("the graph has a cycle: {} depends on its own output", describe(*node)));
    for (auto& info : notes) {
      const auto named = names_.find(info.name());
      if (named == names_.end() || named->second->declared) continue;
      named->second->declared = read_declaration(info);
    }
    protos.Clear();
    notes.Clear();
  }

  void read_node(onnx::NodeProto& proto, Node& node) {
    for (const std::string& name : proto.input()) {
      Edge* edge = find(name);
      if (edge == nullptr && !name.empty()) {
        // A refusal gets the node's name on its way up.
        complain(str("{}nothing produces its input {}",
                     flaws_ != nullptr ? describe(node) + ": " : "", quote(name)));
        edge = &define(name);
      }
      node.set_input(node.inputs().size(), edge);
    }
    for (auto& attribute : *proto.mutable_attribute()) {
      const std::string name = attribute.name();
      if (node.attributes.has(name)) fail("the attribute {} is given twice", quote(name));
      with_context([&] { return "attribute " + quote(name); }, [&] { read_into(node, attribute); });
    }
    node.overload = proto.overload();
    proto.clear_name();
    proto.clear_op_type();
    proto.clear_domain();
    proto.clear_overload();
    proto.clear_input();
    proto.clear_output();
    proto.clear_attribute();
    node.extras = proto.SerializeAsString();
  }

  void read_into(Node& node, onnx::AttributeProto& proto) {
    if (!proto.has_g()) return node.attributes.set(read_attribute(proto, source_));
    Subgraph& inner =
        node.subgraphs.emplace_back(Subgraph{proto.name(), std::make_unique<Graph>()});
    GraphReader(*inner.graph, opsets_, source_, flaws_, this).read(*proto.mutable_g());
    // No caller can override a subgraph's defaults.
    freeze_defaults(*inner.graph);
    proto.clear_g();
    inner.extras = proto.SerializeAsString();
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

std::shared_ptr<Function> read_function(onnx::FunctionProto& proto, const Opsets& inherited,
                                        const WeightSource& source) {
  auto function = std::make_shared<Function>();
  function->op = qualified_name(canonical_domain(proto.domain()), proto.name());
  function->overload = proto.overload();
  function->opsets = read_opsets(proto.opset_import());
  function->opsets.insert(inherited.begin(), inherited.end());
  with_context(
      [&] { return "function " + quote(function->op); },
      [&] {
        for (auto& attribute : *proto.mutable_attribute_proto()) {
          if (attribute.has_g()) {
            Subgraph& inner =
                function->default_graphs.emplace_back(attribute.name(), std::make_unique<Graph>());
            GraphReader(*inner.graph, function->opsets, source).read(*attribute.mutable_g());
          } else {
            function->defaults.set(read_attribute(attribute, source));
          }
        }
        GraphReader(function->body, function->opsets, source).read(proto);
      });
  proto.clear_attribute_proto();
  function->extras = proto.SerializeAsString();
  return function;
}

Module read_module(onnx::ModelProto& proto, const WeightSource& source, std::vector<Error>* flaws) {
  require(proto.has_graph(), "the model has no graph");
  Module module{proto.ir_version(), proto.producer_name(), proto.producer_version(),
                read_opsets(proto.opset_import())};
  for (const auto& entry : proto.metadata_props()) {
    module.metadata.emplace_back(entry.key(), entry.value());
  }
  module.graph = std::make_unique<Graph>();
  GraphReader(*module.graph, module.opsets, source, flaws).read(*proto.mutable_graph());
  // These versions had to list every weight as an input.
  if (module.ir_version > 0 && module.ir_version < 4) freeze_defaults(*module.graph);
  for (auto& function : *proto.mutable_functions()) {
    module.functions.add(read_function(function, module.opsets, source));
  }

  proto.clear_graph();
  proto.clear_functions();
  proto.clear_opset_import();
  proto.clear_metadata_props();
  module.extras = proto.SerializeAsString();
  return module;
}

Module read_onnx_message(std::string_view message, const WeightSource& source,
                         std::vector<Error>* flaws) {
  // Freeing a large message piece by piece would leave the heap in shreds for the passes.
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  require(message.size() <= std::numeric_limits<int>::max() &&
              proto.ParseFromArray(message.data(), static_cast<int>(message.size())),
          "it is not an ONNX model, or is damaged");
  return read_module(proto, source, flaws);
}

Module read_onnx(const Bytes& file, const Path& path, std::vector<Error>* flaws) {
  return read_onnx_message(without_weights(file.view), weights_beside(file, path), flaws);
}

}  // namespace onnxkit
