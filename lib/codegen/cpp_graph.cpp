#include "codegen/cpp_graph.hpp"

#include <unordered_map>

#include "codegen/cpp_text.hpp"
#include "core/text.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/onnx/signatures.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

using Nodes = std::span<const Node* const>;

/// A scope with fewer nodes reads better in place.
constexpr size_t kSmallestFunction = 4;

/// The variables of one function.
struct Frame {
  Identifiers names;
  std::unordered_map<const Edge*, std::string> variables{};
  /// How many scopes the function lies in.
  size_t depth = 0;

  /// Gives the edge a variable, with a name like `wanted`.
  std::string define(const Edge* edge, std::string_view wanted) {
    return variables[edge] = names.fresh(wanted);
  }
};

/// "const Var x", or a structured binding.
std::string declaration(const Strings& names) {
  if (names.size() == 1) return "const Var " + names[0];
  return str("const auto [{}]", join(names, ", "));
}

class SourceWriter {
 public:
  GraphSource source;

  explicit SourceWriter(const Graph& graph) {
    source.weights.graph = std::make_unique<Graph>();
    const std::vector<const Node*> nodes = nodes_of(graph);
    const std::vector<Strings> scopes = scopes_of(nodes);
    for (size_t i = 0; i < nodes.size(); ++i) scopes_[nodes[i]] = scopes[i];
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const Edge* edge : nodes[i]->dependencies()) last_use_[edge] = i;
      positions_[nodes[i]] = i;
    }
    for (const Edge* edge : graph.results()) last_use_[edge] = nodes.size();
    Frame frame;
    frame.names.fresh("weights");  // the parameter of build
    for (const Edge* input : graph.inputs)
      source.statements += wrapped(input_statement(*input, frame), "  ") + "\n";
    source.statements += statements(nodes, frame, "  ");
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      source.statements += str("  g.output({}, {});\n", string_literal(graph.outputs[i].name),
                               value(graph.results()[i], frame));
    }
  }

 private:
  static std::vector<const Node*> nodes_of(const Graph& graph) {
    std::vector<const Node*> nodes;
    for (const Node& node : graph.nodes()) nodes.push_back(&node);
    return nodes;
  }

  std::string input_statement(const Edge& input, Frame& frame) {
    Strings arguments = {string_literal(input.name), string_literal(to_string(input.type))};
    if (input.default_value) arguments.push_back(constant(input.name, *input.default_value));
    std::string call = str("g.input({});", join(arguments, ", "));
    if (input.readers.empty()) return call;
    return str("const Var {} = {}", frame.define(&input, input.name), call);
  }

  /// The weight's name in the file, as a literal.
  std::string stored(const std::string& wanted, const Weight& weight) {
    std::string& name = stored_[weight.identity()];
    if (!name.empty()) return string_literal(name);
    name = wanted.empty() ? "weight" : wanted;
    for (int suffix = 2; !stored_names_.insert(name).second; ++suffix)
      name = str("{}_{}", wanted, suffix);
    Graph& file = *source.weights.graph;
    file.add_output(file.add_initializer(name, weight),
                    {.name = name, .declared = {.type = Fact::of(weight).type}});
    return string_literal(name);
  }

  static std::string tensor_literal(const Weight& weight, const Strings& elements) {
    Strings sizes;
    for (const int64_t size : weight.shape()) sizes.push_back(std::to_string(size));
    return str("TensorOf<{}>({}, {})", *element_type(weight.dtype()), braced(sizes),
               braced(elements));
  }

  std::string constant(const std::string& name, const Weight& weight) {
    const auto elements = element_literals(weight);
    if (!elements) return str("g.weight({})", stored(name, weight));
    const bool deduces = weight.dtype() == DType::Float32 || weight.dtype() == DType::Bool;
    if (weight.shape().empty())
      return str("g.scalar{}({})", deduces ? "" : "<" + *element_type(weight.dtype()) + ">",
                 elements->front());
    if (weight.shape().size() == 1 && weight.dtype() == DType::Int64)
      return str("g.ints({})", braced(*elements));
    return str("g.constant({})", tensor_literal(weight, *elements));
  }

  std::string value(const Edge* edge, const Frame& frame) {
    if (edge == nullptr) return "Var()";
    return edge->is_initializer() ? constant(edge->name, *edge->constant)
                                  : frame.variables.at(edge);
  }

  std::string literal(const Node& node, const Attribute& attribute, Signature::Setting::Kind kind) {
    const auto one = []<class T>(const T& item) {
      if constexpr (std::is_same_v<T, int64_t>) return element_literals(scalar_of(item))->front();
      if constexpr (std::is_same_v<T, float>) return float_literal(item);
      if constexpr (std::is_same_v<T, std::string>) return string_literal(item);
      if constexpr (std::is_same_v<T, Type>)
        return string_literal(to_string(Type{.dtype = item.dtype, .containers = item.containers}));
    };
    if (kind == Signature::Setting::ElementType)
      return dtype_literal(dtype_from_onnx(node.integer(attribute.name)));
    return std::visit(
        [&]<class T>(const T& content) -> std::string {
          if constexpr (std::is_same_v<T, Weight>) {
            const auto elements = element_literals(content);
            if (elements) return tensor_literal(content, *elements);
            return str("g.weight_value({})",
                       stored(label_of(node) + "." + attribute.name, content));
          } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, Floats> ||
                               std::is_same_v<T, Strings>) {
            Strings items;
            for (const auto& item : content) items.push_back(one(item));
            // Two bare literals in braces could be taken for the ends of one string.
            if (std::is_same_v<T, Strings> && items.size() == 2)
              items[0] = "std::string(" + items[0] + ")";
            return braced(items);
          } else if constexpr (std::is_same_v<T, AttributeReference> ||
                               std::is_same_v<T, OpaqueAttribute>) {
            fail("the attribute {} cannot be written as C++", quote(attribute.name));
          } else {
            return one(content);
          }
        },
        attribute.content);
  }

  std::string lambda(const Graph& body, Frame& frame, const std::string& indent) {
    Strings parameters;
    for (const Edge* input : body.inputs)
      parameters.push_back(input->readers.empty() ? "Var"
                                                  : "Var " + frame.define(input, input->name));
    std::string text = str("[&]({}) {{\n", join(parameters, ", "));
    for (const Node& node : body.nodes()) text += statement(node, frame, indent + "  ");
    Strings results;
    for (const Edge* result : body.results()) results.push_back(value(result, frame));
    return str("{}{}  return Vars{};\n{}}}", text, indent, braced(results), indent);
  }

  std::string declare(const std::vector<Edge*>& edges, Frame& frame) {
    Strings names;
    for (const Edge* edge : edges) {
      const Strings& scope = scopes_[edge->producer];
      const std::string stem = scope.size() > frame.depth
                                   ? scope.back()
                                   : std::string(unqualified_name(edge->producer->op));
      names.push_back(frame.define(edge, edge->readers.empty() ? "unused" : stem));
    }
    return declaration(names);
  }

  static std::string with_shapes(const std::string& code, const std::vector<Edge*>& edges,
                                 const std::string& indent) {
    Strings types;
    for (const Edge* edge : edges) {
      if (types.size() < 3 && !edge->readers.empty()) types.push_back(to_string(edge->type));
    }
    return str("{}  // {}\n", wrapped(code, indent), join(types, ", "));
  }

  /// The builder has no method for a private operator, and takes it by name.
  std::string private_statement(const Node& node, const Strings& inputs, Frame& frame,
                                const std::string& indent) {
    Strings settings;
    for (const Attribute& attribute : node.attributes) {
      std::string_view list;
      if (std::holds_alternative<Ints>(attribute.content)) list = "std::vector<std::int64_t>";
      if (std::holds_alternative<Floats>(attribute.content)) list = "std::vector<float>";
      if (std::holds_alternative<Strings>(attribute.content)) list = "std::vector<std::string>";
      settings.push_back(str("{{{}, {}{}}}", string_literal(attribute.name), list,
                             literal(node, attribute, Signature::Setting::Integer)));
    }
    std::vector<Edge*> outputs = node.outputs();
    while (outputs.size() > 1 && outputs.back()->name.empty()) outputs.pop_back();
    const std::string call =
        str("g.node({}, {}, {}", string_literal(node.op), braced(inputs), braced(settings));
    if (outputs.size() == 1)
      return with_shapes(str("{} = {})[0];", declare(outputs, frame), call), outputs, indent);
    const std::string all = frame.names.fresh("outputs");
    std::string text =
        wrapped(str("const Vars {} = {}, {});", all, call, outputs.size()), indent) + "\n";
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]->readers.empty()) continue;
      text += with_shapes(str("{} = {}[{}];", declare({outputs[i]}, frame), all, i), {outputs[i]},
                          indent);
    }
    return text;
  }

  std::string statement(const Node& node, Frame& frame, const std::string& indent) {
    Strings arguments;
    for (const Edge* input : node.inputs()) arguments.push_back(value(input, frame));
    if (!signatures().contains(node.op)) return private_statement(node, arguments, frame, indent);
    const Signature& signature = signatures().at(node.op);
    if (signature.variadic) {
      arguments.resize(std::max(arguments.size(), signature.inputs.size() - 1), "Var()");
      const Strings rest(arguments.begin() + signature.inputs.size() - 1, arguments.end());
      arguments.resize(signature.inputs.size() - 1);
      arguments.push_back(braced(rest));
    }
    std::string bodies;
    Strings settings;
    for (const auto& [name, setting] : signature.settings) {
      const Attribute* attribute = node.attributes.find(name);
      if (attribute != nullptr && !is_default(node, *attribute))
        settings.push_back(str(".{} = {}", name, literal(node, *attribute, setting.kind)));
      if (std::ranges::count(node.subgraphs, name, &Subgraph::name) == 0) continue;
      const std::string variable = frame.names.fresh(name);
      bodies += str("{}const auto {} = {};\n", indent, variable,
                    lambda(node.subgraph(name), frame, indent));
      settings.push_back(str(".{} = {}", name, variable));
    }
    if (!settings.empty()) arguments.push_back(braced(settings));
    std::vector<Edge*> outputs = node.outputs();
    while (outputs.size() > signature.least_outputs && outputs.back()->name.empty())
      outputs.pop_back();
    const std::string count =
        outputs.size() != signature.least_outputs ? str("<{}>", outputs.size()) : "";
    return bodies + with_shapes(str("{} = g.{}{}({});", declare(outputs, frame),
                                    unqualified_name(node.op), count, join(arguments, ", ")),
                                outputs, indent);
  }

  /// Writes a function for the nodes, which are all of one scope, and returns the call to it.
  std::string call(Nodes nodes, Frame& caller, const std::string& indent) {
    const size_t first = positions_.at(nodes.front());
    Frame frame{.depth = caller.depth + 1};
    Strings parameters = {"Builder& g"};
    Strings arguments = {"g"};
    std::vector<Edge*> results;
    for (const Node* node : nodes) {
      for (const Edge* edge : node->dependencies()) {
        const bool is_outer = edge->producer == nullptr || positions_.at(edge->producer) < first;
        if (edge->is_initializer() || !is_outer || frame.variables.contains(edge)) continue;
        arguments.push_back(caller.variables.at(edge));
        parameters.push_back("Var " + frame.define(edge, arguments.back()));
      }
      std::ranges::copy_if(node->outputs(), std::back_inserter(results), [&](const Edge* edge) {
        return last_use_[edge] >= first + nodes.size();
      });
    }
    const std::string body = statements(nodes, frame, "  ");
    Strings returned;
    for (const Edge* edge : results) returned.push_back(frame.variables.at(edge));
    const Strings& scope = scopes_[nodes.front()];
    const std::string name = functions_.fresh(path_name(scope, frame.depth));
    source.functions += wrapped(
        str("{} {}({}) {{", results.size() == 1 ? "Var" : str("Results<{}>", results.size()), name,
            join(parameters, ", ")),
        "");
    source.functions +=
        str("\n{}  return {};\n}}\n\n", body, results.size() == 1 ? returned[0] : braced(returned));
    Strings names;
    for (const Edge* edge : results) names.push_back(caller.define(edge, scope[caller.depth]));
    return with_shapes(
        str("{} = modules::{}({});", declaration(names), name, join(arguments, ", ")), results,
        indent);
  }

  /// PyTorch repeats a list's name in its members': layer1/layer1.0.
  static std::string path_name(const Strings& scope, size_t depth) {
    Strings parts;
    for (size_t i = 0; i < depth; ++i) {
      if (i + 1 == depth || (!scope[i + 1].starts_with(scope[i]) && scope[i] != "model"))
        parts.push_back(scope[i]);
    }
    return join(parts, "_");
  }

  std::string statements(Nodes nodes, Frame& frame, const std::string& indent) {
    constexpr size_t kDeepest = 16;
    const auto module_of = [&](const Node* node) {
      return scopes_[node].size() > frame.depth ? scopes_[node][frame.depth] : "";
    };
    const auto run_length = [&](Nodes rest) -> size_t {
      return std::ranges::find_if(
                 rest,
                 [&](const Node* node) { return module_of(node) != module_of(rest.front()); }) -
             rest.begin();
    };
    // A scope that holds everything would make a function that only calls another.
    while (!nodes.empty() && !module_of(nodes.front()).empty() && run_length(nodes) == nodes.size())
      ++frame.depth;
    std::string text;
    while (!nodes.empty()) {
      const size_t length = run_length(nodes);
      if (length >= kSmallestFunction && !module_of(nodes.front()).empty() &&
          frame.depth < kDeepest) {
        text += call(nodes.first(length), frame, indent);
      } else {
        for (const Node* node : nodes.first(length)) text += statement(*node, frame, indent);
      }
      nodes = nodes.subspan(length);
    }
    return text;
  }

  std::unordered_map<const Node*, Strings> scopes_;
  std::unordered_map<const Node*, size_t> positions_;
  std::unordered_map<const Edge*, size_t> last_use_;
  std::unordered_map<const void*, std::string> stored_;
  std::set<std::string> stored_names_;
  Identifiers functions_;
};

}  // namespace

GraphSource graph_source(const Graph& graph) { return std::move(SourceWriter(graph).source); }

}  // namespace onnxkit
