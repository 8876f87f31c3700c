// Between tensors and panels.
#pragma once

#include "core/panels.hpp"
#include "core/weight.hpp"
#include "kernels/product_backends.hpp"

namespace onnxkit {

/// Floats that a matrix takes as float32 panels.
constexpr int64_t packed_size(int64_t depth, int64_t columns) {
  return depth * round_up(columns, kPanelWidth);
}

/// Packs a matrix into `memory`, which holds `packed_size` floats.
PanelView pack_into(MatrixView<float> matrix, int64_t depth, int64_t columns, float* memory);

/// The matrix that a tensor of this shape makes, without its data.
PanelView panel_form(const Shape& shape, Packing packing);

/// `tensor` is float32 and has at least two axes.
Panels pack(const Tensor& tensor, Packing packing);

Tensor unpack(const PanelView& panels, const Shape& shape, ColumnAxis axis);

/// The weight's own panels if it is stored so, and otherwise new ones in float32.
Panels panels_of(const Weight& weight, ColumnAxis axis);

/// A weight that is stored as the panels that `fetch` gives.
Weight packed_weight(const Shape& shape, Packing packing, const std::function<Panels()>& fetch);

}  // namespace onnxkit
