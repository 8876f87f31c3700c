#include "lowering/diagonal_masks.hpp"

namespace onnxkit {
namespace {

/// A mask takes a handful of nodes; the bound keeps a long chain off the stack.
constexpr int kMostSteps = 6;

/// For each distance, a query and a key that lie so far apart: one of them is the first. Its input
/// is the number of queries and that of keys.
struct Places {
  /// 1 for the keys, and -1 for the queries.
  int64_t direction;

  static std::string name() { return "Places"; }

  static void infer(Inference& in) {
    const Dims sizes = in.elements(0);
    in.outputs[0].type = {DType::Int64, Dims{sizes[0] + sizes[1]}};
  }

  void evaluate(const Call& call) const {
    int64_t distance = -*raw<int64_t>(call.in(0));
    for (int64_t& place : call.out().as<int64_t>())
      place = std::max<int64_t>(direction * distance++, 0);
  }
};

bool is_any_of(const Node* node, std::initializer_list<std::string_view> operators) {
  return node != nullptr && !node->checks_data &&
         std::ranges::any_of(operators, [&](std::string_view op) { return is_plain(*node, op); });
}

bool is_single(const Edge* edge) {
  return rank_of(*edge) >= 0 &&
         std::ranges::all_of(*edge->type.shape, [](const Dim& size) { return size == 1; });
}

/// Whether these are its last sizes, and all others are 1.
bool has_only(const Edge& edge, const Dims& last) {
  if (rank_of(edge) < std::ssize(last)) return false;
  Dims shape(rank_of(edge) - last.size(), 1);
  shape.insert(shape.end(), last.begin(), last.end());
  return edge.type.shape == shape;
}

/// Whether each element is one more than the one before it.
bool counts(const Edge& edge, int steps = kMostSteps) {
  if (edge.type.dtype != DType::Int64 || steps == 0) return false;
  if (edge.constant) {
    const Ints values = to_vector<int64_t>(edge.constant->load());
    const auto jumps = [](std::uint64_t a, std::uint64_t b) { return b - a != 1; };
    return !values.empty() && std::ranges::adjacent_find(values, jumps) == values.end();
  }
  const Node* node = edge.producer;
  if (is_any_of(node, {"Range"})) return scalar_value(node->input(2)) == 1;
  const bool passes_on = is_any_of(node, {"Reshape", "Unsqueeze"}) ||
                         (is_any_of(node, {"Add", "Sub"}) && is_single(node->input(1)));
  return passes_on && counts(*node->input(0), steps - 1);
}

/// Where an edge that `counts` starts, even when it is empty.
Edge* start_of(const Match& m, const Edge& edge) {
  if (edge.constant) return m.integers({*raw<int64_t>(edge.constant->load())}, "start");
  const Node& node = *edge.producer;
  if (node.op == "Range") return node.input(0);
  Edge* start = start_of(m, *node.input(0));
  return node.op == "Add" || node.op == "Sub" ? m.build(node.op, {start, node.input(1)}) : start;
}

bool is_comparison(const Node* node) {
  return is_any_of(node, {"Less", "LessOrEqual", "Equal", "GreaterOrEqual", "Greater"});
}

struct Diagonals {
  Dim queries, keys;

  bool compares_places(const Edge& of_keys, const Edge& of_queries) const {
    return has_only(of_keys, {keys}) && has_only(of_queries, {queries, 1}) && counts(of_keys) &&
           counts(of_queries);
  }

  bool make_up(const Edge& mask, int steps = kMostSteps) const {
    const Node* node = mask.producer;
    if (steps == 0 || !has_only(mask, {queries, keys})) return false;
    if (is_comparison(node)) {
      return compares_places(*node->input(0), *node->input(1)) ||
             compares_places(*node->input(1), *node->input(0));
    }
    return is_any_of(node, {"And", "Or", "Not", "Where", "Cast", "Mul"}) &&
           std::ranges::all_of(node->inputs(), [&](const Edge* input) {
             return is_single(input) || make_up(*input, steps - 1);
           });
  }

  /// The same nodes, on one query and one key for each distance.
  Edge* line(const Match& m, const Edge& mask, Edge* sizes) const {
    const Node& node = *mask.producer;
    std::vector<Edge*> inputs = node.inputs();
    if (is_comparison(&node)) {
      int64_t direction = compares_places(*inputs[0], *inputs[1]) ? 1 : -1;
      for (Edge*& input : inputs) {
        Edge& places = add_kernel(m.root(), "Range", {sizes}, Places{direction});
        input = m.build("Add", {&places, start_of(m, *input)});
        direction = -direction;
      }
    } else {
      for (Edge*& input : inputs) input = is_single(input) ? input : line(m, *input, sizes);
    }
    return m.build(node.op, inputs, node.attributes);
  }
};

}  // namespace

Edge* line_of_mask(Lowering& lowering, const Match& m, Edge* mask, const Dim& queries,
                   const Dim& keys) {
  const Diagonals diagonals{.queries = queries, .keys = keys};
  if (mask == nullptr || is_single(mask) || !diagonals.make_up(*mask)) return nullptr;
  Edge* sizes = lowering.sizes(m.root(), {queries, keys}, {});
  return sizes != nullptr ? diagonals.line(m, *mask, sizes) : nullptr;
}

}  // namespace onnxkit
