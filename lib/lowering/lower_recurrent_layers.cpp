#include "core/cast.hpp"
#include "kernels/pairs.hpp"
#include "kernels/recurrent.hpp"
#include "lowering/quantised.hpp"
#include "ops/apply.hpp"
#include "ops/joining.hpp"
#include "ops/recurrent.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { X, W, R, B, Lengths, InitialHidden, InitialCell, Peepholes };

Recurrence::Kind kind_of(const Node& node) {
  if (node.op == "RNN") return Recurrence::Simple;
  if (node.op == "LSTM") return Recurrence::Lstm;
  return node.flag("linear_before_reset") ? Recurrence::Gru : Recurrence::EarlyResetGru;
}

bool has_default_activations(const Node& node) {
  const Strings usual = default_activations(node);
  Strings expected = usual;
  if (node.text("direction", "") == "bidirectional")
    expected.insert(expected.end(), usual.begin(), usual.end());
  return node.attributes.get("activations", expected) == expected;
}

const std::int32_t* checked_lengths(const Call& call) {
  if (!call.has(Lengths)) return nullptr;
  const int64_t steps = call.in(X).shape()[0];
  for (const int64_t length : call.in(Lengths).as<std::int32_t>())
    check_sequence_length(length, steps);
  return raw<std::int32_t>(call.in(Lengths));
}

/// The shape rule gives up before it reaches the weights if it does not know the input's rank.
bool has_sound_weights(const Node& node) {
  const Fact x{.type = {DType::Float32, unknown_dims(3)}};
  Inference inference(node, {&x, node.input(W), node.input(R), node.input(B)}, nullptr);
  try {
    return apply_shape_rule(plain_operator(node), inference);
  } catch (const Error&) {
    return false;
  }
}

Obstacle obstacle_of(const Node& node) {
  if (Obstacle obstacle = wrong_type(*node.input(X))) return obstacle;
  if (node.input(B) != nullptr && !node.input(B)->is_initializer())
    return "its bias is not constant";
  if (!has_sound_weights(node)) return "its weights do not fit one another";
  if (product(node.input(R)->type.shape.value()) == 0) return "its state is empty";
  if (node.input(Peepholes) != nullptr) return "it has peepholes";
  if (!has_default_activations(node)) return "it has activations of its own";
  if (node.flag("input_forget") || node.flag("layout") || node.attributes.has("clip"))
    return "it has input_forget, layout or clip";
  return std::nullopt;
}

std::vector<Panels> by_direction(const Weight& weight) {
  const Shape& shape = weight.shape();
  std::vector<Panels> result;
  if (shape[1] % kPanelWidth == 0) {
    Panels part = panels_of(weight, ColumnAxis::Leading);
    part.columns = shape[1];
    for (int64_t d = 0; d < shape[0]; ++d, part.data = part.at(part.panels()))
      result.push_back(part);
    return result;
  }
  Tensor all = weight.load();
  for (int64_t d = 0; d < shape[0]; ++d) {
    const Tensor part(DType::Float32, {shape[1], shape[2]},
                      raw<float>(all) + d * shape[1] * shape[2]);
    result.push_back(pack(part, {ColumnAxis::Leading, Encoding::Float32}));
  }
  return result;
}

/// One of a layer's two weights, to be packed for each direction.
using Packer = std::function<std::vector<RecurrentMatrix>()>;

Packer float_packer(const Weight& weight, bool rounds) {
  return [=] {
    std::vector<RecurrentMatrix> matrices;
    for (const Panels& panels : by_direction(weight))
      matrices.emplace_back(rounds ? paired(panels) : panels);
    return matrices;
  };
}

/// Null unless the weight is a matrix in blocks, with the directions one after another.
Packer block_packer(const Edge& edge) {
  const Node* reshape = made_by(&edge, "Reshape");
  const auto shape = edge.type.static_shape();
  const auto weight =
      reshape != nullptr ? BlockWeight::behind(*reshape->input(0), 0) : std::nullopt;
  if (!weight || weight->block == 0 || !shape || shape->size() != 3 ||
      weight->codes.shape()[1] != shape->back())
    return nullptr;
  return [weight = *weight, gates = shape->at(1)] {
    const BlockMatrix all = weight.matrix();
    std::vector<RecurrentMatrix> matrices;
    for (int64_t first = 0; first < all.columns(); first += gates)
      matrices.emplace_back(pack_blocks(all.some_columns(first, gates)));
    return matrices;
  };
}

struct Parameters {
  /// The last is for an `EarlyResetGru`.
  Packer input, state, reset_state;
  int64_t width;
  std::optional<Weight> bias;
  bool sums_biases, reverses, may_trade;
};

std::vector<RecurrentWeights> pack_weights(const Parameters& parameters) {
  const auto& [input, state, reset_state, width, bias, sums_biases, reverses, may_trade] =
      parameters;
  const std::vector<RecurrentMatrix> inputs = input();
  const std::vector<RecurrentMatrix> states = state();
  const auto reset_states =
      reset_state ? reset_state() : std::vector<RecurrentMatrix>(states.size());
  const Floats biases = bias ? to_vector<float>(bias->load()) : Floats(2 * width * inputs.size());
  std::vector<RecurrentWeights> directions;
  for (auto first = biases.begin(); first != biases.end(); first += 2 * width) {
    const size_t d = directions.size();
    directions.push_back({.input = inputs[d],
                          .state = states[d],
                          .reset_state = reset_states[d],
                          .input_bias = {first, first + width},
                          .state_bias = {first + width, first + 2 * width},
                          .backwards = reverses || d == 1});
    if (const auto* panels = std::get_if<Panels>(&inputs[d]); panels != nullptr && may_trade)
      directions[d].trade = trade_for(*panels);
    for (int64_t i = 0; sums_biases && i < width; ++i)
      directions[d].input_bias[i] += first[width + i];
  }
  return directions;
}

/// Its node no longer reads the two matrices.
struct RecurrentLayer {
  Recurrence::Kind kind;
  /// For its name, if its products are not in float32.
  std::string_view operands;
  std::shared_ptr<const std::vector<RecurrentWeights>> weights;
  /// The shape rule and the cost still need their shapes.
  Fact input_matrix, state_matrix;

  std::string name() const {
    constexpr std::array kNames = {"simple", "lstm", "gru", "gru"};
    return str("Recurrence<{}{}>", kNames.at(kind), operands);
  }

  Inference with_matrices(const Inference& in) const {
    std::vector<const Fact*> facts = {&in.fact(X), &input_matrix, &state_matrix};
    for (size_t i = B; i < in.input_count(); ++i)
      facts.push_back(in.has(i) ? &in.fact(i) : nullptr);
    return {in.node, facts, nullptr};
  }

  void infer(Inference& in) const {
    Inference whole = with_matrices(in);
    plain_operator(in.node).infer(whole);
    in.outputs = whole.outputs;
  }

  Dim macs(const Inference& in) const { return plain_operator(in.node).macs(with_matrices(in)); }

  void evaluate(const Call& call) const {
    const auto output = [&](size_t i) { return call.wants(i) ? raw<float>(call.out(i)) : nullptr; };
    recur({.kind = kind,
           .steps = call.in(X).shape()[0],
           .batch = call.in(X).shape()[1],
           .directions = weights.get(),
           .x = raw<float>(call.in(X)),
           .lengths = checked_lengths(call),
           .initial_hidden = floats_or_null(call, InitialHidden),
           .initial_cell = floats_or_null(call, InitialCell),
           .y = output(0),
           .final_hidden = output(1),
           .final_cell = output(2)},
          call.context.engine.pool());
  }
};

void lower_layer(Lowering& lowering, Node& node, Packer input, Packer state,
                 std::string_view operands, Packer reset_state = {}) {
  const Parameters parameters{
      .input = std::move(input),
      .state = std::move(state),
      .reset_state = std::move(reset_state),
      .width = node.input(R)->type.static_shape().value()[1],
      .bias = node.input(B) != nullptr ? node.input(B)->constant : std::nullopt,
      .sums_biases = kind_of(node) != Recurrence::Gru,
      .reverses = node.text("direction", "") == "reverse",
      .may_trade = lowering.options.may_rearrange()};
  const RecurrentLayer kernel{.kind = kind_of(node),
                              .operands = operands,
                              .weights = lowering.later([=] { return pack_weights(parameters); }),
                              .input_matrix = {node.input(W)->type},
                              .state_matrix = {node.input(R)->type}};
  Operator without_matrices = plain_operator(node);
  without_matrices.inputs.least = 1;
  node.kernel = operator_for(kernel, without_matrices);
  node.set_input(W, nullptr);
  node.set_input(R, nullptr);
}

bool recurs(const Node& node) { return node.op == "RNN" || node.op == "LSTM" || node.op == "GRU"; }

}  // namespace

void lower_recurrent_layers(Lowering& lowering) {
  lowering.for_each_plain_node([&](Node& node) {
    if (!recurs(node)) return;
    const bool is_given = node.input(W)->is_initializer() && node.input(R)->is_initializer();
    if (!passes(node, is_given ? obstacle_of(node) : "its weights are not constant")) return;
    const Weight input = *node.input(W)->constant;
    const Weight state = *node.input(R)->constant;
    const bool rounds = lowering.rounds(input) && lowering.rounds(state);
    const std::string_view operands = rounds ? ",bf16" : "";
    if (kind_of(node) != Recurrence::EarlyResetGru)
      return lower_layer(lowering, node, float_packer(input, rounds), float_packer(state, rounds),
                         operands);
    const Tensor whole = state.load();
    const int64_t size = whole.shape()[2];
    lower_layer(lowering, node, float_packer(input, rounds),
                float_packer(slice_of(whole, 1, 0, 2 * size), rounds), operands,
                float_packer(slice_of(whole, 1, 2 * size, size), rounds));
  });
}

void lower_block_recurrences(Lowering& lowering) {
  if (lowering.options.exact) return;
  lowering.for_each_plain_node([&](Node& node) {
    if (!recurs(node) || kind_of(node) == Recurrence::EarlyResetGru) return;
    const Packer input = block_packer(*node.input(W));
    const Packer state = block_packer(*node.input(R));
    if (input && state && !obstacle_of(node)) lower_layer(lowering, node, input, state, ",blocks");
  });
}

}  // namespace onnxkit
