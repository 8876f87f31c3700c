// A matrix of 3 rows and 20 columns, as the numbers of its elements in memory:
//
//     panel 0      panel 1
//      0 .. 15     48 .. 51, and 12 zeros
//     16 .. 31     64 .. 67, and 12 zeros
//     32 .. 47     80 .. 83, and 12 zeros
//
// So a product reads each panel from start to end, a cache line for each row.
#include "kernels/pack.hpp"

#include <algorithm>
#include <cstring>

#include "core/memory.hpp"
#include "core/strided.hpp"
#include "kernels/encoding.hpp"
#include "kernels/transpose.hpp"

namespace onnxkit {
namespace {

/// The order of axes that puts a filter's channels last.
Ints channels_last(int64_t rank) {
  Ints order = {0};
  for (int64_t axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

void pack_panel(MatrixView<float> matrix, int64_t depth, int64_t width, float* panel) {
  if (width < kPanelWidth) std::fill_n(panel, depth * kPanelWidth, 0.0F);
  if (matrix.column_step != 1)
    return transpose(matrix.data, matrix.column_step, panel, kPanelWidth, width, depth);
  for (int64_t row = 0; row < depth; ++row, panel += kPanelWidth) {
    // A constant length makes the usual case a few moves.
    if (width == kPanelWidth) {
      std::memcpy(panel, &matrix(row, 0), kPanelWidth * sizeof(float));
    } else {
      std::memcpy(panel, &matrix(row, 0), width * sizeof(float));
    }
  }
}

}  // namespace

PanelView pack_into(MatrixView<float> matrix, int64_t depth, int64_t columns, float* memory) {
  // A wide matrix is read in bands, so that its pages are visited once and not once per panel.
  // 64 rows, each on a page of its own, fit the first-level TLB.
  constexpr int64_t kBandRows = 64;
  const int64_t band = matrix.column_step == 1 ? kBandRows : std::max<int64_t>(depth, 1);
  for (int64_t row = 0; row < depth; row += band) {
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      pack_panel({.data = &matrix(row, column),
                  .row_step = matrix.row_step,
                  .column_step = matrix.column_step},
                 std::min(band, depth - row), std::min(kPanelWidth, columns - column),
                 memory + column * depth + row * kPanelWidth);
    }
  }
  return {.data = memory, .depth = depth, .columns = columns};
}

PanelView panel_form(const Shape& shape, Packing packing) {
  const std::span sizes(shape);
  if (packing.axis == ColumnAxis::First)
    return {.depth = element_count(sizes.subspan(1)),
            .columns = shape.front(),
            .encoding = packing.encoding};
  const int64_t leading = element_count(sizes.first(sizes.size() - 1));
  if (packing.axis == ColumnAxis::Leading)
    return {.depth = shape.back(), .columns = leading, .encoding = packing.encoding};
  return {.depth = leading, .columns = shape.back(), .encoding = packing.encoding};
}

Panels pack(const Tensor& tensor, Packing packing) {
  const PanelView form = panel_form(tensor.shape(), packing);
  const bool filters = packing.axis != ColumnAxis::Last;
  const bool reorders = packing.axis == ColumnAxis::First && form.depth != tensor.shape()[1];
  const Tensor ordered = reorders ? transposed(tensor, channels_last(tensor.rank())) : tensor;
  const float* data = ordered.as<float>().data();
  const std::shared_ptr<void> memory =
      allocate(packed_size(form.depth, form.columns) * sizeof(float));
  const MatrixView<float> matrix =
      filters ? MatrixView<float>{.data = data, .row_step = 1, .column_step = form.depth}
              : MatrixView<float>{.data = data, .row_step = form.columns};
  const Panels wide{pack_into(matrix, form.depth, form.columns, static_cast<float*>(memory.get())),
                    memory};
  return packing.encoding == Encoding::Float32 ? wide : encode(wide, packing.encoding);
}

Tensor unpack(const PanelView& panels, const Shape& shape, ColumnAxis axis) {
  const bool filters = axis != ColumnAxis::Last;
  const Ints order = channels_last(std::ssize(shape));
  Tensor ordered = uninitialized(DType::Float32, filters ? permuted(shape, order) : shape);
  std::vector<float> wide(panels.depth * kPanelWidth);
  for (int64_t column = 0; column < panels.columns; column += kPanelWidth) {
    widen(panels, column / kPanelWidth, 0, panels.depth, wide.data());
    const int64_t width = std::min(kPanelWidth, panels.columns - column);
    if (filters) {
      transpose(wide.data(), kPanelWidth, raw<float>(ordered) + column * panels.depth, panels.depth,
                panels.depth, width);
      continue;
    }
    for (int64_t row = 0; row < panels.depth; ++row) {
      std::copy_n(&wide[row * kPanelWidth], width,
                  raw<float>(ordered) + row * panels.columns + column);
    }
  }
  if (axis != ColumnAxis::First || panels.depth == shape[1]) return ordered.reshaped(shape);
  Ints back(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
  return transposed(ordered, back);
}

Panels panels_of(const Weight& weight, ColumnAxis axis) {
  if (weight.packing() && weight.packing()->axis == axis) return weight.panels();
  return pack(weight.load(), {.axis = axis, .encoding = Encoding::Float32});
}

Weight packed_weight(const Shape& shape, Packing packing, const std::function<Panels()>& fetch) {
  const auto load = [=] { return unpack(fetch(), shape, packing.axis); };
  return Weight::computed(DType::Float32, shape, load).with_panels(packing, fetch);
}

}  // namespace onnxkit
