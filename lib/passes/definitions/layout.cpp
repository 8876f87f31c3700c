// Operators that move elements, or make them from positions.
#include <numbers>

#include "ops/axes.hpp"
#include "passes/definitions/families.hpp"

namespace onnxkit {
namespace {

/// The four sizes of a picture, as scalars.
std::array<Term, 4> picture_sizes(Translation& t) {
  return {t.length(t.in(0), 0), t.length(t.in(0), 1), t.length(t.in(0), 2), t.length(t.in(0), 3)};
}

Terms shuffle(Translation& t, const Terms& before, const Ints& order, const Terms& after) {
  return {t.op("Reshape", {t.transpose(t.op("Reshape", {t.in(0), t.list_of(before)}), order),
                           t.list_of(after)})};
}

Terms depth_to_space(Translation& t) {
  const auto [n, c, h, w] = picture_sizes(t);
  const Term block = t.integer(t.node.integer("blocksize"));
  const Term channels = c / (block * block);
  const Terms after = {n, channels, h * block, w * block};
  if (t.node.text("mode", "DCR") == "DCR")
    return shuffle(t, {n, block, block, channels, h, w}, {0, 3, 4, 1, 5, 2}, after);
  return shuffle(t, {n, channels, block, block, h, w}, {0, 1, 4, 2, 5, 3}, after);
}

Terms space_to_depth(Translation& t) {
  const auto [n, c, h, w] = picture_sizes(t);
  const Term block = t.integer(t.node.integer("blocksize"));
  const Ints order =
      t.node.text("mode", "DCR") == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  return shuffle(t, {n, c, h / block, block, w / block, block}, order,
                 {n, c * block * block, h / block, w / block});
}

Terms centre_crop_pad(Translation& t) {
  // The first with a Max of integers.
  t.needs(12);
  const Ints axes = normal_axes(t.node.integers("axes", all_axes(t.rank(0))), t.rank(0));
  require(!differ(product(t.shape(1)), std::ssize(axes)), "it needs {} sizes", axes.size());
  const Term sizes = t.cast(t.in(1), t.dtype(1), DType::Int64);
  const Term zero = t.integer(0);
  Terms pads(2 * t.rank(0), zero);
  Terms starts;
  for (const int64_t axis : axes) {
    const Term lack =
        t.op("Gather", {sizes, t.integer(std::ssize(starts))}) - t.length(t.in(0), axis);
    const Term added = t.op("Max", {lack, zero});
    pads[axis] = added / t.integer(2);
    pads[axis + t.rank(0)] = added - pads[axis];
    starts.push_back((added - lack) / t.integer(2));
  }
  const Term first = t.list_of(starts);
  return {t.op("Slice",
               {t.op("Pad", {t.in(0), t.list_of(pads)}), first, first + sizes, t.integers(axes)})};
}

Terms triangle(Translation& t) {
  const Term rows = t.unsqueeze(t.count_to(t.length(t.in(0), t.rank(0) - 2)), {1});
  const Term columns = t.count_to(t.length(t.in(0), t.rank(0) - 1));
  const Term diagonal = rows + t.optional(1);
  const Term is_cut = t.op(t.node.flag("upper", true) ? "Less" : "Greater", {columns, diagonal});
  if (t.dtype(0) == DType::Bool) return {t.op("And", {t.in(0), t.op("Not", {is_cut})})};
  return {t.op("Where", {is_cut, t.number(0, t.dtype(0)), t.in(0)})};
}

Terms part_of_shape(Translation& t) {
  require(t.node.attributes.has("start") || t.node.attributes.has("end"),
          "it does not take {} there", t.dtype(0));
  return {t.op("Slice", {t.op("Shape", {t.in(0)}), t.integers({t.node.integer("start", 0)}),
                         t.integers({t.node.integer("end", INT64_MAX)}), t.integers({0})})};
}

Terms constant_of_shape(Translation& t) {
  const Tensor value = t.node.attributes.get<Weight>("value", scalar_of(0.F)).load();
  return {t.op("Expand", {t.constant(value.reshaped({})), t.in(0)})};
}

Terms affine_grid(Translation& t) {
  const Dim& given = t.dim(1, 0);
  const int64_t axes = given.is_number() ? given.number() - 2 : t.size(0, 1);
  require(axes == 2 || axes == 3, "its grid must have two or three axes");
  const DType wide = widened(t.dtype(0));
  const auto number = [&](double value) { return t.number(value, wide); };
  Ints inner = all_axes(axes + 1);
  inner.erase(inner.begin());
  const Term theta = t.unsqueeze(t.cast(t.in(0), t.dtype(0), wide), inner);
  const auto column = [&](int64_t index) {
    return t.op("Gather", {theta, t.integer(index)}, {{"axis", axes + 2}});
  };
  Term grid = column(axes);
  // The first coordinate runs along the last axis.
  for (int64_t i = 0; i < axes; ++i) {
    const Term count = t.op("Gather", {t.in(1), t.integer(axes + 1 - i)});
    const Term size = t.cast(count, wide);
    const Term span =
        t.node.flag("align_corners") ? t.op("Max", {size - number(1), number(1)}) : size;
    const Term places = (t.cast(t.count_to(count), wide) * number(2) + number(1) - size) / span;
    grid = grid + column(i) * t.unsqueeze(places, {inner.begin(), inner.begin() + i + 1});
  }
  return {t.cast(grid, wide, t.dtype(0))};
}

/// a - b cos(x) + c cos(2x)
Terms cosine_window(Translation& t, float a, float b, float c = 0) {
  const auto number = [&](double value) { return t.number(value, DType::Float32); };
  const Term count = t.cast(t.in(0), t.dtype(0), DType::Int64);
  const Term period = t.cast(count, DType::Float32) - number(t.node.flag("periodic", true) ? 0 : 1);
  const Term angles =
      t.cast(t.count_to(count), DType::Float32) * (number(2 * std::numbers::pi) / period);
  Term window = number(a) - number(b) * t.op("Cos", {angles});
  if (c != 0) window = window + number(c) * t.op("Cos", {angles * number(2)});
  return {t.cast(window, DType::Float32, dtype_from_onnx(t.node.integer("output_datatype", 1)))};
}

Terms hamming_window(Translation& t) {
  if (t.node.opset < 29) return cosine_window(t, 25.F / 46, 21.F / 46);
  return cosine_window(t, t.node.real("alpha", 0.54F), t.node.real("beta", 0.46F));
}

}  // namespace

Definitions layout_definitions() {
  return {{"AffineGrid", affine_grid},
          {"BlackmanWindow", [](Translation& t) { return cosine_window(t, 0.42F, 0.5F, 0.08F); }},
          {"CenterCropPad", centre_crop_pad},
          {"ConstantOfShape", constant_of_shape},
          {"DepthToSpace", depth_to_space},
          {"HammingWindow", hamming_window},
          {"HannWindow", [](Translation& t) { return cosine_window(t, 0.5F, 0.5F); }},
          {"Shape", part_of_shape},
          {"SpaceToDepth", space_to_depth},
          {"Trilu", triangle}};
}

}  // namespace onnxkit
