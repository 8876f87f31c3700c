// Operators that cut boxes out of a tensor.
#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/copies.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

/// No axis is this long, so a bound or a step beyond it is the same as infinity.
constexpr int64_t kFar = int64_t{1} << 56;

/// A bound of Slice as a position in [low, high].
Dim clamp_bound(const Dim& bound, const Dim& size, const Dim& low, const Dim& high) {
  // Exporters write INT32_MAX or INT64_MAX for "to the end".
  const int64_t far = size.is_number() ? kFar : std::numeric_limits<std::int32_t>::max();
  if (bound.lowest() >= far) return high;
  if (bound.highest() <= -far) return min(low, high);
  if (bound.lowest() >= 0) return min(bound, high);
  const auto from_the_back = [&] { return min(max(bound + size, low), high); };
  if (bound.highest() < 0) return from_the_back();
  if (bound.highest() > 0) return Dim::unknown();
  // As in x[-n:], where an n of 0 counts from the front.
  const Dim is_negative = min(-bound, 1);
  return is_negative * from_the_back() + (1 - is_negative) * min(0, high);
}

struct Cut {
  Dim start, length;
  int64_t step;
};

Cut cut_axis(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  require(step != 0, "a step is zero");
  step = std::clamp(step, -kFar, kFar);
  const Dim last = step > 0 ? size : size - 1;
  const Dim from = clamp_bound(start, size, 0, last);
  const Dim to = clamp_bound(end, size, step > 0 ? 0 : -1, last);
  return {from, ceil_div(max(step > 0 ? to - from : from - to, 0), std::abs(step)), step};
}

/// One cut per axis of `shape`.
std::vector<Cut> cuts_of(const Dims& shape, const Dims& starts, const Dims& ends, Ints axes,
                         Ints steps) {
  if (axes.empty()) axes = all_axes(std::ssize(starts));
  if (steps.empty()) steps.assign(starts.size(), 1);
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its starts, ends, axes and steps differ in length");
  axes = normal_axes(axes, std::ssize(shape));
  std::vector<Cut> cuts;
  for (const Dim& size : shape) cuts.push_back({0, size, 1});
  for (size_t i = 0; i < axes.size(); ++i) {
    cuts[axes[i]] = cut_axis(shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return cuts;
}

void infer_slice(Inference& in) {
  const auto bounds = [&](size_t input, std::string_view attribute) {
    in.expect_type(input, kIndices);
    return in.has(input) ? in.elements(input) : to_dims(in.node.attributes.get<Ints>(attribute));
  };
  in.set_shape(0, unknown_dims(in.rank(0)));
  const auto axes = in.integers(3, "axes");
  const auto steps = in.integers(4);
  if (!axes || !steps) return;
  Dims shape;
  for (const Cut& cut :
       cuts_of(in.shape(0), bounds(1, "starts"), bounds(2, "ends"), *axes, *steps)) {
    shape.push_back(cut.length);
  }
  in.set_shape(0, shape);
}

Launch prepare_slice(const Call& call) {
  const Tensor& x = call.in(0);
  const std::vector<Cut> cuts =
      cuts_of(to_dims(x.shape()), to_dims(call.integers(1, "starts")),
              to_dims(call.integers(2, "ends")), call.integers(3, "axes"), call.integers(4));
  Placement source{dense_strides(x.shape())};
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    source.offset += cuts[axis].start.number() * source.strides[axis];
    source.strides[axis] *= cuts[axis].length == 1 ? 0 : cuts[axis].step;
  }
  return prepare_pick(call, source);
}

Dims split_sizes(Inference& in, const Dim& total) {
  const int64_t parts = std::ssize(in.outputs);
  in.expect_type(1, {DType::Int64});
  Dims sizes = in.has(1) ? in.elements(1) : to_dims(in.node.integers("split"));
  if (in.node.attributes.has("num_outputs")) {
    require(sizes.empty(), "it has both split and num_outputs");
    require(in.node.integer("num_outputs") == parts, "num_outputs is {}, but it has {} outputs",
            in.node.integer("num_outputs"), parts);
    sizes.assign(parts, ceil_div(total, parts));
    sizes.back() = total - sizes.front() * (parts - 1);
  } else if (sizes.empty()) {
    sizes.assign(parts, floor_div(total, parts));
  }
  Dim sum = 0;
  for (const Dim& size : sizes) sum = sum + size;
  require(std::ssize(sizes) == parts && assume_equal(sum, total),
          "a size of {} cannot be split into {} outputs as {}", total, parts, sizes);
  return sizes;
}

void infer_split(Inference& in) {
  Dims shape = in.shape(0);
  const int64_t axis = normal_axis(in.node.integer("axis", 0), in.rank(0));
  const Dims sizes = split_sizes(in, shape[axis]);
  for (size_t i = 0; i < sizes.size(); ++i) {
    shape[axis] = sizes[i];
    in.set_shape(i, shape);
  }
}

Launch prepare_split(const Call& call) {
  std::vector<Launch> copies;
  const Tensor& x = call.in(0);
  const int64_t axis = normal_axis(call.node.integer("axis", 0), x.rank());
  Placement source{dense_strides(x.shape())};
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    copies.push_back(prepare_pick(call, source, i));
    source.offset += call.out(i).shape()[axis] * source.strides[axis];
  }
  return in_turn(std::move(copies));
}

}  // namespace

Operators slicing_operators() {
  return {
      {.name = "Slice",
       .inputs = {1, 5},
       .data_inputs = 1,
       .infer = infer_slice,
       .prepare = prepare_slice},
      {.name = "Split",
       .inputs = {1, 2},
       .outputs = {1, kMany},
       .data_inputs = 1,
       .infer = infer_split,
       .prepare = prepare_split},
  };
}

}  // namespace onnxkit
