// Recurrent layers: one loop over time, and a cell for each kind.
#include "ops/recurrent.hpp"

#include "core/strided.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"
#include "ops/gate_activation.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { X, W, R, B, Lengths, InitialHidden, InitialCell, Peepholes };
enum class Direction : std::uint8_t { Forward, Reverse, Both };

Direction direction_of(const Node& node) {
  return choice<Direction>(node, "direction", {"forward", "reverse", "bidirectional"});
}

void infer_recurrent(Inference& in, int64_t gates) {
  in.expect_same_type(X, Lengths);
  in.expect_type(Lengths, {DType::Int32});
  for (const Input input : {InitialHidden, InitialCell, Peepholes}) {
    if (in.dtype(X) != DType::Undefined) in.expect_type(input, {in.dtype(X)});
  }
  require(in.rank(X) == 3 && in.rank(R) == 3, "X and R need three axes, but are {} and {}",
          in.shape(X), in.shape(R));
  const bool batch_first = in.node.flag("layout");
  const Dim steps = in.shape(X)[batch_first ? 1 : 0];
  const Dim batch = in.shape(X)[batch_first ? 0 : 1];
  const Dim directions = direction_of(in.node) == Direction::Both ? 2 : 1;
  const Dim hidden =
      in.node.attributes.has("hidden_size") ? in.node.integer("hidden_size") : in.shape(R)[2];
  const Dims state =
      batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};

  in.expect_shape(W, {directions, hidden * gates, in.shape(X)[2]});
  in.expect_shape(R, {directions, hidden * gates, hidden});
  in.expect_shape(B, {directions, hidden * gates * 2});
  in.expect_shape(Lengths, {batch});
  in.expect_shape(InitialHidden, state);
  in.expect_shape(InitialCell, state);
  in.expect_shape(Peepholes, {directions, hidden * 3});
  in.set_shape(0, batch_first ? Dims{batch, steps, directions, hidden}
                              : Dims{steps, directions, batch, hidden});
  in.set_shape(1, state);
  in.set_shape(2, state);
}

Dim recurrent_macs(const Inference& in) {
  return in.shape(X)[0] * in.shape(X)[1] * (product(in.shape(W)) + product(in.shape(R)));
}

/// One time step of one sequence in one direction. Gates lie one after another, `size` wide each.
template <class T>
struct Step {
  int64_t size;
  /// X W' + Wb
  const T* from_input;
  /// R'
  MatrixView<T> recurrent_weights;
  const T* recurrent_bias;
  const T* peepholes;
  const GateActivation* activations;
  double clip;
  const Engine& engine;
  T* hidden;
  T* cell;

  /// state R' + Rb, for `count` gates from `first` on.
  std::vector<T> from_state(const T* state, int64_t first, int64_t count) const {
    std::vector<T> sums(recurrent_bias + first * size, recurrent_bias + (first + count) * size);
    const MatrixView<T> weights{&recurrent_weights(0, first * size), recurrent_weights.row_step};
    engine.multiply<T>(
        {1, count * size, size, {state, size}, weights, sums.data(), count * size, true});
    return sums;
  }

  double activate(int which, double x) const {
    return activations[which](std::clamp(x, -clip, clip));
  }
};

struct LstmCell {
  static constexpr int64_t kGates = 4;

  template <class T>
  static void advance(const Node& node, const Step<T>& step) {
    const std::vector<T> recurrent = step.from_state(step.hidden, 0, kGates);
    const bool coupled = node.flag("input_forget");
    for (int64_t j = 0; j < step.size; ++j) {
      const auto sum = [&](int gate) {
        return step.from_input[gate * step.size + j] + recurrent[gate * step.size + j];
      };
      const auto gate = [&](int index) {
        const T peek =
            step.peepholes != nullptr ? step.peepholes[index * step.size + j] * step.cell[j] : 0;
        return step.activate(0, sum(index) + peek);
      };
      const double input = gate(0);
      const double forget = coupled ? 1 - input : gate(2);
      step.cell[j] = forget * step.cell[j] + input * step.activate(1, sum(3));
      step.hidden[j] = gate(1) * step.activations[2](step.cell[j]);
    }
  }
};

struct GruCell {
  static constexpr int64_t kGates = 3;

  template <class T>
  static void advance(const Node& node, const Step<T>& step) {
    const int64_t size = step.size;
    std::vector<T> gates = step.from_state(step.hidden, 0, 2);
    for (int64_t j = 0; j < 2 * size; ++j)
      gates[j] = step.activate(0, step.from_input[j] + gates[j]);
    const bool resets_after = node.flag("linear_before_reset");
    std::vector<T> state(step.hidden, step.hidden + size);
    for (int64_t j = 0; !resets_after && j < size; ++j) state[j] *= gates[size + j];
    const std::vector<T> recurrent = step.from_state(state.data(), 2, 1);
    for (int64_t j = 0; j < size; ++j) {
      const double fresh = step.activate(
          1, step.from_input[2 * size + j] + recurrent[j] * (resets_after ? gates[size + j] : 1));
      step.hidden[j] = (1 - gates[j]) * fresh + gates[j] * step.hidden[j];
    }
  }
};

struct PlainCell {
  static constexpr int64_t kGates = 1;

  template <class T>
  static void advance(const Node& /*node*/, const Step<T>& step) {
    const std::vector<T> recurrent = step.from_state(step.hidden, 0, 1);
    for (int64_t j = 0; j < step.size; ++j)
      step.hidden[j] = step.activate(0, step.from_input[j] + recurrent[j]);
  }
};

/// Works in the time-first layout, and transposes at the ends for the other.
template <class Cell, class T>
void run_recurrent(const Call& call) {
  const bool batch_first = call.node.flag("layout");
  const auto swapped = [&](const Tensor& tensor) {
    return batch_first ? transposed(tensor, {1, 0, 2}) : tensor.clone();
  };
  const Tensor x = swapped(call.in(X));
  const int64_t steps = x.shape()[0];
  const int64_t batch = x.shape()[1];
  const int64_t features = x.shape()[2];
  const int64_t directions = call.in(R).shape()[0];
  const int64_t width = call.in(R).shape()[1];
  const int64_t size = call.in(R).shape()[2];

  const auto initial = [&](Input input) {
    return call.has(input) ? swapped(call.in(input)) : Tensor(x.dtype(), {directions, batch, size});
  };
  Tensor hidden = initial(InitialHidden);
  Tensor cell = initial(InitialCell);
  Tensor y(x.dtype(), {steps, directions, batch, size});
  const Tensor bias = call.has(B) ? call.in(B) : Tensor(x.dtype(), {directions, 2 * width});
  const Ints lengths = call.has(Lengths) ? call.integers(Lengths) : Ints(batch, steps);
  const Strings defaults = default_activations(call.node);
  const auto activations = gate_activations(call.node, defaults, directions);
  const double clip = call.node.real("clip", std::numeric_limits<float>::infinity());
  require(clip > 0, "its clip must be positive");

  // Transposed once, the recurrent weights are read row by row at every step.
  const Tensor recurrent = transposed(call.in(R), {0, 2, 1});
  Tensor projected = uninitialized(x.dtype(), {steps * batch, width});
  for (int64_t d = 0; d < directions; ++d) {
    const T* biases = raw<T>(bias) + d * 2 * width;
    for (int64_t row = 0; row < steps * batch; ++row)
      std::copy_n(biases, width, raw<T>(projected) + row * width);
    const MatrixView<T> weights{raw<T>(call.in(W)) + d * width * features, features};
    call.context.engine.multiply<T>({steps * batch,
                                     width,
                                     features,
                                     {raw<T>(x), features},
                                     weights.transposed(),
                                     raw<T>(projected),
                                     width,
                                     true});
    const bool backwards = d == 1 || direction_of(call.node) == Direction::Reverse;
    for (int64_t b = 0; b < batch; ++b) {
      check_sequence_length(lengths[b], steps);
      Step<T> step{size,
                   nullptr,
                   {raw<T>(recurrent) + d * width * size, width},
                   biases + width,
                   call.has(Peepholes) ? raw<T>(call.in(Peepholes)) + d * 3 * size : nullptr,
                   &activations[d * defaults.size()],
                   clip,
                   call.context.engine,
                   raw<T>(hidden) + (d * batch + b) * size,
                   raw<T>(cell) + (d * batch + b) * size};
      for (int64_t i = 0; i < lengths[b]; ++i) {
        const int64_t t = backwards ? lengths[b] - 1 - i : i;
        step.from_input = raw<T>(projected) + (t * batch + b) * width;
        Cell::advance(call.node, step);
        std::copy_n(step.hidden, size, raw<T>(y) + ((t * directions + d) * batch + b) * size);
      }
    }
  }
  if (call.wants(0)) cast_into(batch_first ? transposed(y, {2, 0, 1, 3}) : y, call.out(0));
  if (call.wants(1)) cast_into(swapped(hidden), call.out(1));
  if (call.wants(2)) cast_into(swapped(cell), call.out(2));
}

template <class Cell>
Operator recurrent(std::string_view name, size_t most_inputs, size_t most_outputs) {
  return {.name = name,
          .inputs = {3, most_inputs},
          .outputs = {1, most_outputs},
          .types = kFloats,
          .traits = Widens,
          .infer = [](Inference& in) { infer_recurrent(in, Cell::kGates); },
          .evaluate =
              [](const Call& call) {
                dispatch_floats(call.in(X).dtype(),
                                [&]<class T>() { run_recurrent<Cell, T>(call); });
              },
          .macs = recurrent_macs};
}

}  // namespace

Strings default_activations(const Node& node) {
  if (node.op == "LSTM") return {"Sigmoid", "Tanh", "Tanh"};
  if (node.op == "GRU") return {"Sigmoid", "Tanh"};
  return {"Tanh"};
}

void check_sequence_length(int64_t length, int64_t steps) {
  require(length >= 0 && length <= steps, "the sequence length {} is not within 0 to {}", length,
          steps);
}

Operators recurrent_operators() {
  return {recurrent<LstmCell>("LSTM", 8, 3), recurrent<GruCell>("GRU", 6, 2),
          recurrent<PlainCell>("RNN", 6, 2)};
}

}  // namespace onnxkit
