// Operators that rearrange or repeat all of their inputs' elements.
#include "ops/layout.hpp"

#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/copies.hpp"
#include "ops/families.hpp"

namespace onnxkit {

Ints permutation_of(const Node& transpose, int64_t rank) {
  const Ints axes = all_axes(rank);
  Ints order = transpose.integers("perm", {axes.rbegin(), axes.rend()});
  require(std::ranges::is_permutation(order, axes), "{} is not a permutation of {} axes", order,
          rank);
  return order;
}

namespace {

void infer_transpose(Inference& in) {
  in.set_shape(0, permuted(in.shape(0), permutation_of(in.node, in.rank(0))));
}

Launch prepare_transpose(const Call& call) {
  const Tensor& x = call.in(0);
  return prepare_pick(call,
                      {permuted(dense_strides(x.shape()), permutation_of(call.node, x.rank()))});
}

void infer_expand(Inference& in) {
  in.expect_type(1, {DType::Int64});
  require(in.rank(1) == 1, "the shape must be a list, not of shape {}", in.shape(1));
  const Dims target = in.elements(1);
  for (const Dim& size : target) require(assume_at_most(0, size), "{} is not a valid size", size);
  in.set_shape(0, broadcast(in.shape(0), target));
}

/// Opset 1 had a default.
int64_t concat_axis(const Node& node, int64_t rank) {
  return normal_axis(node.integer("axis", 1), rank);
}

void infer_concat(Inference& in) {
  in.expect_same_type();
  Dims shape = in.shape(0);
  const int64_t axis = concat_axis(in.node, in.rank(0));
  for (size_t i = 1; i < in.input_count(); ++i) {
    const Dims& part = in.shape(i);
    bool fits = part.size() == shape.size();
    for (int64_t k = 0; fits && k < std::ssize(shape); ++k) {
      fits = k == axis || assume_equal(shape[k], part[k]);
      if (k != axis && (part[k].is_number() || !shape[k].is_known())) shape[k] = part[k];
    }
    require(fits, "{} and {} cannot be joined along axis {}", in.shape(0), part, axis);
    shape[axis] = shape[axis] + part[axis];
  }
  in.set_shape(0, shape);
}

Launch prepare_concat(const Call& call) {
  std::vector<Launch> copies;
  Tensor& y = call.out();
  const int64_t axis = concat_axis(call.node, y.rank());
  Placement target{dense_strides(y.shape())};
  for (const Value& input : call.inputs) {
    const Tensor& x = input.tensor();
    copies.push_back(
        prepare_copy(x.shape(), x, {dense_strides(x.shape())}, y, target, call.context.engine));
    target.offset += x.shape()[axis] * target.strides[axis];
  }
  return in_turn(std::move(copies));
}

}  // namespace

Operators layout_operators() {
  return {
      {.name = "Transpose",
       .data_inputs = 1,
       .infer = infer_transpose,
       .prepare = prepare_transpose},
      {.name = "Expand",
       .inputs = {2},
       .data_inputs = 1,
       .infer = infer_expand,
       .prepare =
           [](const Call& call) {
             return prepare_pick(call, {broadcast_strides(call.in(0).shape(), call.out().shape())});
           }},
      {.name = "Concat",
       .inputs = {1, kMany},
       .traits = Appends,
       .data_inputs = kMany,
       .infer = infer_concat,
       .prepare = prepare_concat},
  };
}

}  // namespace onnxkit
