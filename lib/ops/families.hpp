// Each family of operators is one file of this folder.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

Operators activation_operators();
Operators arithmetic_operators();

Operators attention_operators();
Operators constant_operators();
Operators control_flow_operators();
Operators conversion_operators();
Operators convolution_operators();
Operators detection_operators();
Operators einsum_operators();
Operators gather_operators();
Operators gguf_operators();
Operators image_operators();
Operators layout_operators();
Operators linear_attention_operators();
Operators packing_operators();
Operators logic_operators();
Operators math_operators();
Operators matrix_operators();

Operators normalisation_operators();
Operators padding_operators();
Operators pooling_operators();
Operators quantisation_operators();
Operators random_operators();
Operators rearranging_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators scatter_operators();
Operators selection_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators slicing_operators();
Operators statistics_operators();
Operators string_operators();
Operators training_operators();

// ai.onnx.ml, in the folder ml.
Operators feature_operators();
Operators linear_model_operators();
Operators tree_operators();

}  // namespace onnxkit
