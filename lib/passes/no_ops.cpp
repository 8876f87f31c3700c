// Nodes that give back an input.
#include "core/cast.hpp"
#include "ops/layout.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

bool keeps_type(const Match& m, const Edge& x) {
  return same_shape(x, m.result()) && x.type == m.result().type;
}

/// An operator that changes nothing when the shape stays, and `guard` holds.
Rule if_shape_stays(const char* op, bool (*guard)(const Node&) = nullptr) {
  const Pattern x;
  return {{op, {x}}, [=](const Match& m) {
            return keeps_type(m, *m[x]) && (guard == nullptr || guard(m.root())) ? m[x] : nullptr;
          }};
}

Rule with_neutral(const char* op, double neutral) {
  const Pattern x;
  const Pattern c = Pattern::constant();
  return {{op, {x, c}}, [=](const Match& m) {
            return keeps_type(m, *m[x]) && is_all(m[c], neutral) ? m[x] : nullptr;
          }};
}

Rule with_one_input(const char* op) {
  const Pattern x;
  return {{op, {x}},
          [=](const Match& m) { return m.root().inputs().size() == 1 ? m[x] : nullptr; }};
}

Rule idempotent(const char* op) {
  const Pattern inner = Pattern(op, {Pattern()}).shared();
  return {{op, {inner}}, [=](const Match& m) { return m[inner]; }};
}

Rule self_inverse(const char* op) {
  const Pattern x;
  return {{op, {Pattern(op, {x}).shared()}}, [=](const Match& m) { return m[x]; }};
}

bool all_are(const std::optional<Ints>& values, int64_t wanted) {
  return values && std::ranges::count(*values, wanted) == std::ssize(*values);
}

/// Concat without the inputs that are known to be empty.
Edge* without_empty_parts(const Match& m) {
  std::vector<Edge*> parts = m.root().inputs();
  const int64_t axis = m.root().integer("axis");
  std::erase_if(parts, [&](const Edge* part) {
    const int64_t rank = rank_of(*part);
    return axis >= -rank && axis < rank && (*part->type.shape)[(axis + rank) % rank] == 0;
  });
  if (parts.empty() || parts.size() == m.root().inputs().size()) return nullptr;
  return m.build("Concat", parts, m.root().attributes);
}

Rules make_rules() {
  const Pattern x;
  const Pattern y;
  const Pattern c = Pattern::constant();
  return {
      with_one_input("Identity"),
      with_one_input("Concat"),
      with_one_input("Sum"),
      with_one_input("Max"),
      with_one_input("Min"),
      with_one_input("Mean"),
      if_shape_stays("Reshape"),
      if_shape_stays("Flatten"),
      if_shape_stays("Squeeze"),
      if_shape_stays("Expand"),
      if_shape_stays("Tile"),
      if_shape_stays("Split", [](const Node& node) { return node.outputs().size() == 1; }),
      if_shape_stays("Slice", [](const Node& node) { return all_are(integers_of(node, 4), 1); }),
      if_shape_stays("Pad",
                     [](const Node& node) { return all_are(integers_of(node, 1, "pads"), 0); }),
      if_shape_stays("Transpose",
                     [](const Node& node) {
                       return std::ranges::is_sorted(permutation_of(node, rank_of(node.output())));
                     }),
      with_neutral("Add", 0),
      // Masks are often added to zeros of their own size.
      {x + y,
       [=](const Match& m) {
         return keeps_type(m, *m[x]) && made_by(m[y], "ConstantOfShape") && is_zeros(m[y])
                    ? m[x]
                    : nullptr;
       }},
      with_neutral("Sub", 0),
      with_neutral("Or", 0),
      with_neutral("Mul", 1),
      with_neutral("Div", 1),
      with_neutral("Pow", 1),
      with_neutral("And", 1),
      idempotent("Relu"),
      idempotent("Abs"),
      idempotent("Floor"),
      idempotent("Ceil"),
      self_inverse("Not"),
      self_inverse("Neg"),
      {{"Concat", {}}, without_empty_parts},
      {{"Cast", {x}},
       [=](const Match& m) { return m[x]->type.dtype == m.result().type.dtype ? m[x] : nullptr; }},
      {{"CastLike", {x, y}},
       [=](const Match& m) -> Edge* {
         if (m[y]->type.dtype == DType::Undefined) return nullptr;
         Attributes attributes = m.root().attributes;
         attributes.set({"to", static_cast<int64_t>(m[y]->type.dtype)});
         return m.build("Cast", {m[x]}, attributes);
       }},
      {{"Dropout", {x}},
       [=](const Match& m) {
         return m.root().input(2) == nullptr || is_all(m.root().input(2), 0) ? m[x] : nullptr;
       }},
      {{"Where", {c, x, y}},
       [=](const Match& m) -> Edge* {
         if (is_all(m[c], 1) && keeps_type(m, *m[x])) return m[x];
         return is_all(m[c], 0) && keeps_type(m, *m[y]) ? m[y] : nullptr;
       }},
  };
}

}  // namespace

bool is_zeros(const Edge* edge) {
  // Exporters cut each layer's state out of one tensor of zeros.
  static const std::set<std::string_view> movers = {"Slice",   "Gather",  "Split",    "Expand",
                                                    "Reshape", "Squeeze", "Unsqueeze"};
  while (edge != nullptr && edge->producer != nullptr && movers.contains(edge->producer->op))
    edge = edge->producer->input(0);
  const Node* filler = made_by(edge, "ConstantOfShape");
  if (filler == nullptr) return is_all(edge, 0);
  const auto value = filler->attributes.get<Weight>("value", scalar_of(0.0F));
  return to_scalar<double>(value.load()) == 0;
}

int64_t drop_zero_states(Graph& graph) {
  int64_t count = 0;
  for_each_graph(graph, [&](Graph& inner) {
    for (Node& node : inner.nodes()) {
      if (node.checks_data || (node.op != "LSTM" && node.op != "GRU" && node.op != "RNN")) continue;
      for (const size_t state : {5, 6}) {
        if (!is_zeros(node.input(state))) continue;
        node.set_input(state, nullptr);
        ++count;
      }
    }
  });
  return count;
}

const Rules& no_op_rules() {
  static const Rules rules = make_rules();
  return rules;
}

}  // namespace onnxkit
