#include "formats/onnx/writer.hpp"

#include <unistd.h>

#include <memory_resource>
#include <unordered_set>

#include "core/annex.hpp"
#include "core/memory.hpp"
#include "core/progress.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/wire.hpp"
#include "graph/edge_table.hpp"
#include "graph/weights.hpp"

namespace onnxkit {
namespace {

void write_declaration(const std::string& name, const Declaration& declared, Message proto) {
  proto.restore(declared.extras);
  proto.put("name", name);
  if (declared.type != Type{}) write_type(declared.type, proto.put_part("type"));
}

class GraphWriter;
void write_subgraph(const Subgraph& inner, Message proto, const WeightSink& sink,
                    const GraphWriter* outer);

/// Writes one graph or function body, under names that are unique where they are visible.
class GraphWriter {
 public:
  GraphWriter(const Graph& graph, const WeightSink& sink, const GraphWriter* outer = nullptr)
      : graph_(graph), sink_(sink), outer_(outer), names_(graph) {
    taken_.reserve(graph.edges().size());
    // Inputs and outputs choose first, since callers know them by name.
    for (const Edge* input : graph.inputs) assign_name(*input);
    for (size_t i = 0; i < graph.outputs.size(); ++i) name_output(i);
    for (const Edge& edge : graph.edges()) {
      if (edge.is_initializer() || edge.producer != nullptr) assign_name(edge);
    }
  }

  void write_graph(Message proto, bool weights_are_inputs = false) const {
    proto.restore(graph_.extras);
    proto.put("name", graph_.name.empty() ? "graph" : graph_.name);
    for (const Edge* input : graph_.inputs) {
      write_declaration(name_of(input), input->declared.value_or(Declaration{input->type}),
                        proto.put_part("input"));
    }
    for (const Edge& edge : graph_.edges()) {
      if (!edge.is_initializer() && !edge.default_value) continue;
      const Message tensor = proto.put_part("initializer");
      tensor.restore(edge.extras);
      tensor.put("name", name_of(&edge));
      write_weight(edge.default_value ? *edge.default_value : *edge.constant, tensor, sink_);
      if (weights_are_inputs) {
        write_declaration(name_of(&edge), edge.declared.value_or(Declaration{edge.type}),
                          proto.put_part("input"));
      } else if (edge.declared && edge.is_initializer()) {
        write_declaration(name_of(&edge), *edge.declared, proto.put_part("value_info"));
      }
    }
    write_nodes(proto);
    for (size_t i = 0; i < output_names_.size(); ++i) {
      write_declaration(output_names_[i], graph_.outputs[i].declared, proto.put_part("output"));
    }
  }

  void write_body(Message proto) const {
    for (const Edge* input : graph_.inputs) proto.put("input", name_of(input));
    write_nodes(proto);
    proto.put_all("output", output_names_);
  }

 private:
  bool is_taken(std::string_view name) const {
    return taken_.contains(name) || (outer_ != nullptr && outer_->is_taken(name));
  }

  /// `wanted` must outlive the writer.
  std::string_view claim(std::string_view wanted) {
    std::string_view name = wanted;
    while (name.empty() || is_taken(name))
      name = made_up_.emplace_back(str("{}_{}", wanted, made_up_.size() + 1));
    return *taken_.insert(name).first;
  }

  void assign_name(const Edge& edge) {
    if (names_[edge]) return;
    const bool left_out = edge.name.empty() && edge.readers.empty() && edge.producer != nullptr;
    names_[edge] = left_out ? "" : claim(edge.name);
  }

  void name_output(size_t index) {
    const Edge* edge = graph_.results()[index];
    const std::string& wanted = graph_.outputs[index].name;
    if (names_.covers(*edge) && !names_[*edge]) {
      output_names_.emplace_back(names_[*edge].emplace(claim(wanted)));
    } else if (names_.covers(*edge) && names_[*edge] == wanted) {
      output_names_.push_back(wanted);
    } else {
      output_names_.emplace_back(claim(wanted));
    }
  }

  std::string name_of(const Edge* edge) const {
    if (edge == nullptr) return "";
    return names_.covers(*edge) || outer_ == nullptr ? std::string(names_[*edge].value())
                                                     : outer_->name_of(edge);
  }

  void write_nodes(Message owner) const {
    for (const Node& node : graph_.nodes()) {
      write_node(node, owner.put_part("node"));
      for (const Edge* edge : node.outputs()) {
        if (edge->declared)
          write_declaration(name_of(edge), *edge->declared, owner.put_part("value_info"));
      }
    }
    for (size_t i = 0; i < output_names_.size(); ++i) {
      const std::string source = name_of(graph_.results()[i]);
      if (source == output_names_[i]) continue;
      const Message identity = owner.put_part("node");
      identity.put("op_type", "Identity");
      identity.put("input", source);
      identity.put("output", output_names_[i]);
    }
  }

  void write_node(const Node& node, Message proto) const {
    proto.restore(node.extras);
    proto.put("op_type", unqualified_name(node.op));
    if (!domain_of(node.op).empty()) proto.put("domain", domain_of(node.op));
    if (!node.name.empty()) proto.put("name", node.name);
    if (!node.overload.empty()) proto.put("overload", node.overload);
    for (const Edge* edge : node.inputs()) proto.put("input", name_of(edge));
    for (const Edge* edge : node.outputs()) proto.put("output", name_of(edge));
    for (const Attribute& attribute : node.attributes) {
      write_attribute(attribute, proto.put_part("attribute"), sink_);
    }
    for (const Subgraph& inner : node.subgraphs)
      write_subgraph(inner, proto.put_part("attribute"), sink_, this);
  }

  const Graph& graph_;
  const WeightSink& sink_;
  const GraphWriter* outer_;
  EdgeTable<std::optional<std::string_view>> names_;
  std::deque<std::string> made_up_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_set<std::string_view> taken_{&memory_};
  Strings output_names_;
};

void write_subgraph(const Subgraph& inner, Message proto, const WeightSink& sink,
                    const GraphWriter* outer) {
  proto.restore(inner.extras);
  proto.put("name", inner.name);
  proto.put("type", static_cast<int64_t>(AttributeKind::Graph));
  GraphWriter(*inner.graph, sink, outer).write_graph(proto.put_part("g"));
}

/// Before IR version 4 every initializer is an input too, which would upset a subgraph's arity.
int64_t ir_version_for(const Module& module) {
  if (module.ir_version <= 0) return kLibraryIrVersion;
  bool has_inner_weights = false;
  for_each_graph(*module.graph, [&](const Graph& graph) {
    if (&graph == module.graph.get()) return;
    has_inner_weights =
        has_inner_weights || std::ranges::any_of(graph.edges(), &Edge::is_initializer);
  });
  return std::max<int64_t>(module.ir_version, has_inner_weights ? 4 : 3);
}

void write_inline(const Module& module, const Path& path, int64_t total) {
  std::vector<Weight> weights;
  const std::string message = write_onnx_message(module, [&](const Weight& weight) {
    weights.push_back(weight);
    return ExternalReference{{"", std::to_string(weights.size() - 1)}};
  });
  AtomicFile file(path);
  Progress progress("writing", total);
  write_with_weights(message, weights, [&](std::string_view bytes) {
    file.write(bytes);
    progress.advance(std::ssize(bytes));
  });
  file.commit();
}

}  // namespace

std::string write_onnx_message(const Module& module, const WeightSink& sink) {
  Messages messages;
  const Message proto = messages.make("ModelProto");
  proto.restore(module.extras);
  proto.put("ir_version", ir_version_for(module));
  if (!module.producer_name.empty()) proto.put("producer_name", module.producer_name);
  if (!module.producer_version.empty()) proto.put("producer_version", module.producer_version);
  for (const auto& [domain, version] : module.opsets) {
    const Message entry = proto.put_part("opset_import");
    entry.put("domain", domain);
    entry.put("version", version);
  }
  for (const auto& [key, value] : module.metadata) {
    const Message entry = proto.put_part("metadata_props");
    entry.put("key", key);
    entry.put("value", value);
  }
  GraphWriter(*module.graph, sink)
      .write_graph(proto.put_part("graph"), proto.integer("ir_version") < 4);
  for (const auto& function : module.functions) {
    const Message written = proto.put_part("functions");
    written.restore(function->extras);
    for (const Attribute& attribute : function->defaults) {
      write_attribute(attribute, written.put_part("attribute_proto"), sink);
    }
    for (const Subgraph& inner : function->default_graphs)
      write_subgraph(inner, written.put_part("attribute_proto"), sink, nullptr);
    GraphWriter(function->body, sink).write_body(written);
  }
  return proto.serialised();
}

void write_onnx(const Module& module, const Path& path, int64_t inline_limit) {
  const int64_t total = weight_bytes(module);
  if (total <= inline_limit) return write_inline(module, path, total);

  const Path data_path = path.string() + ".data";
  // Two files cannot be replaced at once. So that a kill at any moment leaves a whole model, one
  // that reads its data under a spare name stands in while the data takes its own.
  std::error_code error;
  const bool replaces = std::filesystem::exists(data_path, error);
  const Path spare = str("{}.{}", data_path.string(), getpid());
  AtomicFile data(replaces ? spare : data_path);
  Progress progress("writing", total);
  std::map<const void*, int64_t> offsets;
  const auto message_with = [&](const Path& location) {
    return write_onnx_message(
        module, [&](const Weight& weight) -> std::optional<ExternalReference> {
          // ONNX's shape inference cannot read shapes and axes from another file.
          if (weight.byte_size() < 1024) return std::nullopt;
          if (!offsets.contains(weight.identity())) {
            progress.advance(weight.byte_size());
            data.align(kAlignment);
            offsets[weight.identity()] = data.size();
            data.write(weight.bytes().view);
          }
          return ExternalReference{{"location", location.filename().string()},
                                   {"offset", std::to_string(offsets[weight.identity()])},
                                   {"length", std::to_string(weight.byte_size())}};
        });
  };
  AtomicFile model(path);
  model.write(message_with(data_path));
  if (replaces) {
    AtomicFile stand_in(path);
    stand_in.write(message_with(spare));
    data.commit();
    stand_in.commit(AtomicFile::Quietly);
    std::filesystem::remove(data_path, error);
    std::filesystem::create_hard_link(spare, data_path, error);
    if (error) std::filesystem::rename(spare, data_path);
  } else {
    data.commit();
  }
  model.commit();
  std::filesystem::remove(spare, error);
}

}  // namespace onnxkit
