// One row times compact weights. Each weight is used once, so it is widened in a register.
#pragma once

#include "kernels/gemm.hpp"

namespace onnxkit {

/// The columns [first, last) of a product of one plain row. `first` begins a panel.
void multiply_row(const Gemm& gemm, int64_t first, int64_t last);

}  // namespace onnxkit
