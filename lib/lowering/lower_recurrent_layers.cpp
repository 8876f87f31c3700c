#include "core/cast.hpp"
#include "kernels/recurrent.hpp"
#include "lowering/lowering.hpp"
#include "ops/recurrent.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { X, W, R, B, Lengths, InitialHidden, InitialCell, Peepholes };

Recurrence::Kind kind_of(const Node& node) {
  if (node.op == "RNN") return Recurrence::Simple;
  return node.op == "GRU" ? Recurrence::Gru : Recurrence::Lstm;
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

bool has_kernel(const Node& node) {
  const bool known = node.op == "RNN" || (node.op == "LSTM" && !node.flag("input_forget")) ||
                     (node.op == "GRU" && node.flag("linear_before_reset"));
  const auto is_fixed = [&](Input input) {
    return node.input(input) == nullptr || node.input(input)->is_initializer();
  };
  return known && is_float32(*node.input(X)) && is_fixed(W) && is_fixed(R) && is_fixed(B) &&
         node.input(R)->constant->size() > 0 && node.input(Peepholes) == nullptr &&
         !node.flag("layout") && has_default_activations(node) && !node.attributes.has("clip");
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

std::vector<RecurrentWeights> pack_weights(const Weight& input, const Weight& state,
                                           const std::optional<Weight>& bias, bool sums_biases,
                                           bool reverses) {
  const std::vector<Panels> inputs = by_direction(input);
  const std::vector<Panels> states = by_direction(state);
  const int64_t width = state.shape()[1];
  const Floats biases = bias ? to_vector<float>(bias->load()) : Floats(2 * width * inputs.size());
  std::vector<RecurrentWeights> directions;
  for (auto first = biases.begin(); first != biases.end(); first += 2 * width) {
    const size_t d = directions.size();
    directions.push_back({inputs[d],
                          states[d],
                          {first, first + width},
                          {first + width, first + 2 * width},
                          reverses || d == 1});
    for (int64_t i = 0; sums_biases && i < width; ++i)
      directions[d].input_bias[i] += first[width + i];
  }
  return directions;
}

void lower_recurrence(Lowering& lowering, Node& node) {
  const auto kind = kind_of(node);
  const auto weights =
      lowering.later([w = *node.input(W)->constant, r = *node.input(R)->constant,
                      b = node.input(B) != nullptr ? node.input(B)->constant : std::nullopt, kind,
                      reverses = node.text("direction", "") == "reverse"] {
        return pack_weights(w, r, b, kind != Recurrence::Gru, reverses);
      });
  Operator kernel = *find_operator(node);
  const std::array<Fact, 2> matrices = {Fact{node.input(W)->type}, Fact{node.input(R)->type}};
  // The node no longer reads the matrices, but its shape rule and its cost still need their shapes.
  const auto restored = [matrices](const Inference& in) {
    std::vector<const Fact*> facts = {&in.fact(X), matrices.data(), &matrices[1]};
    for (size_t i = B; i < in.input_count(); ++i)
      facts.push_back(in.has(i) ? &in.fact(i) : nullptr);
    return Inference(in.node, facts, nullptr);
  };
  kernel.inputs.least = 1;
  kernel.traits = {};  // The lengths stay int32.
  kernel.infer = [restored, rule = kernel.infer](Inference& in) {
    Inference whole = restored(in);
    rule(whole);
    in.outputs = whole.outputs;
  };
  kernel.macs = [restored, macs = kernel.macs](const Inference& in) { return macs(restored(in)); };
  kernel.evaluate = [=](const Call& call) {
    const auto output = [&](size_t i) { return call.wants(i) ? raw<float>(call.out(i)) : nullptr; };
    recur({kind, call.in(X).shape()[0], call.in(X).shape()[1], weights.get(),
           raw<float>(call.in(X)), checked_lengths(call), floats_or_null(call, InitialHidden),
           floats_or_null(call, InitialCell), output(0), output(1), output(2)},
          call.context.engine.pool());
  };
  node.implementation = std::make_shared<const Operator>(std::move(kernel));
  node.set_input(W, nullptr);
  node.set_input(R, nullptr);
}

}  // namespace

void lower_recurrences(Lowering& lowering) {
  lowering.for_each_node([&](Node& node) {
    if (has_kernel(node)) lower_recurrence(lowering, node);
  });
}

}  // namespace onnxkit
