#include "ops/window.hpp"

namespace onnxkit {
namespace {

struct WindowAttributes {
  Ints strides, dilations, pads;
  std::string auto_pad;
  bool ceil_mode;

  WindowAttributes(const Node& node, size_t rank)
      : strides(list(node, "strides", rank, 1)),
        dilations(list(node, "dilations", rank, 1)),
        pads(list(node, "pads", 2 * rank, 0)),
        auto_pad(node.text("auto_pad", "NOTSET")),
        ceil_mode(node.flag("ceil_mode")) {
    if (auto_pad == "NOTSET" || auto_pad.empty()) return;
    require(pads_evenly() || auto_pad == "VALID", "'{}' is not a kind of auto_pad", auto_pad);
    pads.assign(2 * rank, 0);
  }

  bool pads_evenly() const { return auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER"; }

  static Ints list(const Node& node, std::string_view name, size_t length, int64_t least) {
    Ints values = node.integers(name);
    if (values.empty()) values.assign(length, least);
    require(values.size() == length && std::ranges::min(values) >= least &&
                std::ranges::max(values) <= std::numeric_limits<std::int32_t>::max(),
            "{} needs {} numbers of at least {}, but is {}", name, length, least, values);
    return values;
  }

  Dim output(size_t axis, const Dim& input, const Dim& kernel) const {
    require(assume_at_most(1, kernel), "its kernel has the size {}", kernel);
    if (pads_evenly()) return ceil_div(input, strides[axis]);
    const Dim extent = (kernel - 1) * dilations[axis] + 1;
    const Dim slack = input + pads[axis] + pads[axis + strides.size()] - extent;
    // A window that would start in the end's padding is dropped.
    Dim size = ceil_mode ? min(ceil_div(slack, strides[axis]) + 1,
                               ceil_div(input + pads[axis], strides[axis]))
                         : floor_div(slack, strides[axis]) + 1;
    require(assume_at_most(0, size), "a window of {} does not fit an axis of size {}", extent,
            input);
    return size;
  }
};

}  // namespace

Dims spatial_part(const Dims& shape) {
  require(shape.size() > 2, "it needs batch, channel and spatial axes, but gets the shape {}",
          shape);
  return {shape.begin() + 2, shape.end()};
}

Dims window_output(const Node& node, const Dims& input, const Dims& kernel) {
  require(kernel.size() == input.size(), "the kernel {} does not fit the spatial sizes {}", kernel,
          input);
  const WindowAttributes attributes(node, input.size());
  Dims sizes;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    sizes.push_back(attributes.output(axis, input[axis], kernel[axis]));
  }
  return sizes;
}

Window window_of(const Node& node, std::span<const int64_t> input,
                 std::span<const int64_t> kernel) {
  const WindowAttributes attributes(node, input.size());
  Window window;
  for (size_t i = 0; i < input.size(); ++i) {
    WindowAxis axis{input[i],
                    attributes.output(i, input[i], kernel[i]).number(),
                    kernel[i],
                    attributes.strides[i],
                    attributes.dilations[i],
                    attributes.pads[i],
                    attributes.pads[i + input.size()]};
    if (attributes.pads_evenly()) {
      const int64_t total =
          std::max<int64_t>(axis.source(axis.output - 1, axis.kernel - 1) + 1 - axis.input, 0);
      axis.pad_begin = attributes.auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
      axis.pad_end = total - axis.pad_begin;
    }
    window.axes.push_back(axis);
  }
  return window;
}

Dims transposed_window_output(const Node& node, const Dims& input, const Dims& kernel) {
  const size_t rank = input.size();
  require(kernel.size() == rank, "the kernel {} does not fit the spatial sizes {}", kernel, input);
  const WindowAttributes attributes(node, rank);
  if (Ints stated = node.integers("output_shape"); !stated.empty()) {
    require(stated.size() == rank || stated.size() == rank + 2, "output_shape is {}, for {} axes",
            stated, rank);
    return to_dims(std::span(stated).last(rank));
  }
  const Ints extra = WindowAttributes::list(node, "output_padding", rank, 0);
  Dims sizes;
  for (size_t i = 0; i < rank; ++i) {
    const Dim full = (input[i] - 1) * attributes.strides[i] +
                     (kernel[i] - 1) * attributes.dilations[i] + 1 + extra[i];
    sizes.push_back(attributes.pads_evenly()
                        ? min(input[i] * attributes.strides[i], full)
                        : full - attributes.pads[i] - attributes.pads[i + rank]);
  }
  return sizes;
}

Window transposed_window_of(const Node& node, std::span<const int64_t> input,
                            std::span<const int64_t> kernel) {
  const WindowAttributes attributes(node, input.size());
  const Dims output = transposed_window_output(node, to_dims(input), to_dims(kernel));
  const Ints extra = WindowAttributes::list(node, "output_padding", input.size(), 0);
  Window window;
  for (size_t i = 0; i < input.size(); ++i) {
    WindowAxis axis{output[i].number(), input[i], kernel[i], attributes.strides[i],
                    attributes.dilations[i]};
    const int64_t total =
        std::max<int64_t>(axis.source(input[i] - 1, kernel[i] - 1) + 1 + extra[i] - axis.input, 0);
    axis.pad_begin = attributes.pads[i];
    if (attributes.pads_evenly() || !node.integers("output_shape").empty()) {
      axis.pad_begin = attributes.auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    window.axes.push_back(axis);
  }
  return window;
}

}  // namespace onnxkit
