// Each 16-bit value has a narrow form and a wide one. Its producer makes one of them, and a Cast
// makes the other if some reader needs it. So a value is rounded only on its way to a node that
// keeps its types, or out of its graph.
#include "lowering/widen_halves.hpp"

#include <numbers>
#include <unordered_map>

#include "core/halves.hpp"
#include "graph/edit.hpp"
#include "kernels/pack_halves.hpp"
#include "lowering/narrow_weights.hpp"
#include "ops/table.hpp"
#include "passes/fold.hpp"
#include "passes/rewrites.hpp"
#include "passes/simplify.hpp"

namespace onnxkit {
namespace {

/// How much a model may grow by large weights that no kernel reads in 16 bits, such as the filters
/// of a ConvTranspose. Beyond that their nodes keep their types.
constexpr int64_t kGrowthBytes = 8 << 20;

enum class Role : std::uint8_t {
  /// Computes a continuous function, so that more bits only make it more accurate.
  Computes,
  /// Each result is one of its operands, or as good as: it would never have to round.
  Moves,
  /// Reads only a shape.
  Measures,
  /// Anything else. That includes steps such as Floor and Equal, which a last bit can tip over.
  KeepsTypes,
};

Role role_of(const Node& node) {
  using Names = std::set<std::string_view>;
  static const Names smooth_families = {"activation", "arithmetic",    "convolution",
                                        "matrix",     "normalisation", "pooling",
                                        "recurrent",  "reduction",     "resampling"};
  static const Names steps = {"ArgMax", "ArgMin", "Ceil",  "Floor",  "Hardmax", "IsInf",
                              "IsNaN",  "Mod",    "Round", "Shrink", "Sign",    "ThresholdedRelu"};
  static const Names moves = {
      "Abs", "Clip", "ConstantOfShape", "Gather",    "GatherElements", "GatherND", "Max", "MaxPool",
      "Min", "Neg",  "ReduceMax",       "ReduceMin", "Relu",           "Where"};
  const Operator* op = node.kernel == nullptr ? find_operator(node) : nullptr;
  if (op == nullptr || steps.contains(node.op)) return Role::KeepsTypes;
  if (node.op == "Shape" || node.op == "Size") return Role::Measures;
  if (op->family == "layout" || op->family == "shape" || moves.contains(node.op))
    return Role::Moves;
  // This attribute, and not the input, gives some outputs their type.
  if (node.integer("stash_type", 1) != 1) return Role::KeepsTypes;
  return smooth_families.contains(op->family) ? Role::Computes : Role::KeepsTypes;
}

bool is_narrow(const Edge* edge) {
  return edge != nullptr && edge->type.is_tensor() && is_half(edge->type.dtype);
}

bool is_large_weight(const Edge* edge) {
  return is_narrow(edge) && edge->is_initializer() && edge->constant->size() >= kLargeWeight;
}

/// Needs no inference, so that other models pay next to nothing for this pass.
bool mentions_halves(const Graph& graph) {
  const auto names_half = [](const Attribute& attribute) {
    if (const auto* weight = std::get_if<Weight>(&attribute.content))
      return is_half(weight->dtype());
    const auto* number = std::get_if<int64_t>(&attribute.content);
    return number != nullptr && attribute.name == "to" &&
           (*number == static_cast<int64_t>(DType::Float16) ||
            *number == static_cast<int64_t>(DType::BFloat16));
  };
  return std::ranges::any_of(graph.edges(),
                             [](const Edge& edge) { return is_half(edge.type.dtype); }) ||
         std::ranges::any_of(graph.nodes(), [&](const Node& node) {
           return std::ranges::any_of(node.attributes, names_half);
         });
}

/// Whether a Cast to 16 bits only hands a float32 result, such as a softmax's, back to 16-bit
/// arithmetic, which would round it again. If anything sees the cast value itself, rounding it may
/// be the very purpose.
bool only_adapts(const Node& cast) {
  if (!is_float32(*cast.input(0)) || cast.input(0)->producer == nullptr) return false;
  constexpr size_t kLongestSearch = 64;
  std::vector<const Edge*> copies = {&cast.output()};
  for (size_t i = 0; i < copies.size(); ++i) {
    for (const Node* reader : copies[i]->readers) {
      const Role role = role_of(*reader);
      if (role == Role::KeepsTypes || copies.size() > kLongestSearch) return false;
      if (role == Role::Moves)
        std::ranges::copy_if(reader->outputs(), std::back_inserter(copies), is_narrow);
    }
  }
  return true;
}

/// Whether a node that moves 16-bit data does less work if its result is widened, not its input.
bool is_cheaper_narrow(const Node& node) {
  const Edge* data = node.input(0);
  if (!is_narrow(data) || (data->is_initializer() && !is_large_weight(data))) return false;
  if (node.op.starts_with("Gather") || node.op == "Slice")
    return !data->is_initializer() || !panel_axis(node, 0);
  // From an input to an output, as a cache goes, which can then still grow in place.
  return !data->is_initializer() &&
         std::ranges::any_of(node.output().readers,
                             [](const Node* reader) { return reader->op.empty(); });
}

/// Gelu's formulas are recognised by their constants, which 16 bits hold too coarsely. Gives the
/// one that this operand is the rounding of.
std::optional<float> gelu_constant(const Node& node, const Edge& operand) {
  using namespace std::numbers;
  if ((node.op != "Mul" && node.op != "Div") || !operand.is_initializer()) return std::nullopt;
  const auto value = scalar_value(&operand);
  const Node* next = value ? only_reader(node.output()) : nullptr;
  // The tanh form's cubic term is added to x and scaled first.
  for (const std::string_view between : {"Add", "Mul"}) {
    if (next != nullptr && next->op == between) next = only_reader(next->output());
  }
  if (next == nullptr || (next->op != "Erf" && next->op != "Tanh")) return std::nullopt;
  for (const double exact : {sqrt2, 1 / sqrt2, 0.044715, sqrt2 * inv_sqrtpi}) {
    if (value == to_scalar<double>(cast(scalar_of(exact), operand.type.dtype)))
      return static_cast<float>(exact);
  }
  return std::nullopt;
}

Weight wide_weight(const Weight& narrow) {
  return Weight::computed(DType::Float32, narrow.shape(),
                          [narrow] { return cast(narrow.load(), DType::Float32); });
}

class Widener {
 public:
  void widen(Graph& graph) {
    // Casts are appended on the way, and are not to be visited.
    std::vector<Node*> nodes;
    for (Node& node : graph.nodes()) nodes.push_back(&node);
    for (Node* node : nodes) {
      visit(*node);
      for (const Subgraph& inner : node->subgraphs) widen(*inner.graph);
    }
    const std::vector<Edge*> results = graph.results();
    const std::vector<Output> outputs = graph.outputs;
    graph.clear_outputs();
    for (size_t i = 0; i < results.size(); ++i)
      graph.add_output(*narrow_form(results[i]), outputs[i]);
  }

 private:
  void visit(Node& node) {
    if (is_plain(node, "Cast")) return visit_cast(node);
    if (is_plain(node, "DequantizeLinear") && is_narrow(&node.output()))
      return visit_dequantiser(node);
    const Role role = role_of(node);
    if (role == Role::Measures) return;
    if (role == Role::KeepsTypes || !has_known_types(node) ||
        (role == Role::Moves && is_cheaper_narrow(node)) || !affords_weights(node))
      return keep_types(node);
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (Edge* wide = wide_input(node, i); wide != node.input(i)) node.set_input(i, wide);
    }
    if (node.op == "ConstantOfShape" && is_narrow(&node.output()))
      node.attributes.set({"value", wide_weight(node.attributes.get<Weight>("value"))});
    widen_outputs(node);
  }

  void visit_cast(Node& cast) {
    // Either form will do, and simplifying removes a Cast that changes nothing.
    if (is_float32(cast.output())) return;
    if (!is_narrow(&cast.output()) || was_narrow_.contains(cast.input(0)) || !only_adapts(cast))
      return keep_types(cast);
    cast.attributes.set({"to", static_cast<int64_t>(DType::Float32)});
    widen_outputs(cast);
  }

  /// In float32 it has the form that the integer kernels take, and so its weights keep their width.
  void visit_dequantiser(Node& node) {
    if (!is_narrow(node.input(1))) return keep_types(node);
    node.set_input(1, other_form(*node.input(1), DType::Float32));
    node.attributes.erase("output_dtype");
    widen_outputs(node);
  }

  static bool has_known_types(const Node& node) {
    const auto is_known = [](const Edge* edge) {
      return edge == nullptr || (edge->type.is_tensor() && edge->type.dtype != DType::Undefined);
    };
    return std::ranges::all_of(node.inputs(), is_known) &&
           std::ranges::all_of(node.outputs(), is_known);
  }

  /// Takes what the node's weights would grow by out of the allowance, if that has enough.
  bool affords_weights(const Node& node) {
    int64_t growth = 0;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      Edge* edge = node.input(i);
      if (is_large_weight(edge) && !panel_axis(node, i) && !other_form_.contains(edge))
        growth += edge->constant->byte_size();
    }
    if (growth > allowance_) return false;
    allowance_ -= growth;
    return true;
  }

  void keep_types(Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (was_narrow_.contains(node.input(i))) node.set_input(i, narrow_form(node.input(i)));
    }
  }

  void widen_outputs(const Node& node) {
    for (Edge* edge : node.outputs()) {
      if (!is_narrow(edge)) continue;
      was_narrow_[edge] = std::exchange(edge->type.dtype, DType::Float32);
      edge->constant.reset();
      edge->declared.reset();
    }
  }

  Edge* wide_input(const Node& node, size_t input) {
    Edge* edge = node.input(input);
    // A float32 model may store its weights in 16 bits, each behind a Cast.
    const Node* cast = made_by(edge, "Cast");
    Edge* stored = cast != nullptr && is_float32(*edge) ? cast->input(0) : edge;
    if (is_large_weight(stored)) {
      if (const auto axis = panel_axis(node, input)) return packed(*stored, *axis);
    }
    if (!is_narrow(edge)) return edge;
    if (const auto exact = gelu_constant(node, *edge))
      return &edge->graph->add_initializer(edge->name,
                                           scalar_of(*exact).reshaped(edge->constant->shape()));
    return other_form(*edge, DType::Float32);
  }

  Edge* packed(Edge& weight, ColumnAxis axis) {
    Edge*& panels = packed_[{&weight, axis}];
    if (panels == nullptr)
      panels = &weight.graph->add_initializer(weight.name, packed_halves(*weight.constant, axis));
    return panels;
  }

  Edge* narrow_form(Edge* edge) {
    const auto found = was_narrow_.find(edge);
    return found != was_narrow_.end() ? other_form(*edge, found->second) : edge;
  }

  /// It goes into the edge's own graph, so that a loop does not make it in each turn.
  Edge* other_form(Edge& edge, DType dtype) {
    Edge*& other = other_form_[&edge];
    if (other != nullptr) return other;
    if (edge.is_initializer()) {
      other = &edge.graph->add_initializer(edge.name, wide_weight(*edge.constant));
      return other;
    }
    Node& cast = edge.graph->add_node("Cast", opset_, {&edge});
    cast.attributes.set({"to", static_cast<int64_t>(dtype)});
    other = &cast.add_output(edge.name);
    other->type = {dtype, edge.type.shape};
    return other;
  }

  int64_t opset_ = newest_opset("").value();
  int64_t allowance_ = kGrowthBytes;
  /// The edges that are now float32, with the types that they had.
  std::unordered_map<const Edge*, DType> was_narrow_;
  std::unordered_map<const Edge*, Edge*> other_form_;
  std::map<std::pair<const Edge*, ColumnAxis>, Edge*> packed_;
};

}  // namespace

void widen_halves(Module& module) {
  Graph& top = *module.graph;
  if (std::ranges::none_of(all_graphs(top), [](const Graph* g) { return mentions_halves(*g); }))
    return;
  infer_with_guards(module);
  // These turn CastLike into Cast, and bring weights next to the nodes that use them.
  apply_rules(top, no_op_rules());
  fold_constants(module, Growth::Never);
  Widener().widen(top);
  for_each_graph(top, [](Graph& graph) { sort_nodes(graph); });
  remove_dead_code(top);
}

}  // namespace onnxkit
