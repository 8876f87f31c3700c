// What the plain and the fast forms of RNN, GRU and LSTM share.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// Those of one direction.
Strings default_activations(const Node& node);

void check_sequence_length(int64_t length, int64_t steps);

}  // namespace onnxkit
