// RNN, LSTM and GRU in float32, with their default activations.
#pragma once

#include <variant>
#include <vector>

#include "kernels/block_gemm.hpp"
#include "kernels/trade.hpp"

namespace onnxkit {

using RecurrentMatrix = std::variant<Panels, BlockPanels>;

/// The weights of one direction, with the gates in ONNX's order.
struct RecurrentWeights {
  RecurrentMatrix input, state;
  /// If the reset gate comes first, `state` has only the other two gates, and this is the third.
  RecurrentMatrix reset_state{};
  /// Except for `Gru`, the two biases are summed in the first.
  std::vector<float> input_bias, state_bias;
  bool backwards;
  /// For `input`, or null.
  std::shared_ptr<const Trade> trade{};
};

/// All buffers are laid out as ONNX has them, time first. A null initial state means zeros, and a
/// null output is not wanted.
struct Recurrence {
  /// `Gru` applies its reset gate after the linear step, as PyTorch does, and `EarlyResetGru`
  /// before.
  enum Kind : std::uint8_t { Simple, Lstm, Gru, EarlyResetGru };

  Kind kind;
  int64_t steps, batch;
  const std::vector<RecurrentWeights>* directions;
  const float* x;
  /// One per row of the batch; null if all have every step.
  const std::int32_t* lengths;
  const float* initial_hidden;
  const float* initial_cell;
  float* y;
  float* final_hidden;
  float* final_cell;
};

void recur(const Recurrence& recurrence, ThreadPool& pool);

}  // namespace onnxkit
