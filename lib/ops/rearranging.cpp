// Operators that move blocks of elements about, or blank some.
#include "core/cast.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/copies.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

void infer_tile(Inference& in) {
  in.expect_type(1, {DType::Int64});
  in.expect_shape(1, {in.rank(0)});
  Dims shape = in.shape(0);
  in.set_shape(0, unknown_dims(shape.size()));
  const Dims repeats = in.elements(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    require(assume_at_most(0, repeats.at(axis)), "it cannot repeat {} times", repeats[axis]);
    shape[axis] = repeats[axis].is_known() ? shape[axis] * repeats[axis] : Dim::unknown();
  }
  in.set_shape(0, shape);
}

Launch prepare_tile(const Call& call) {
  const Shape& shape = call.in(0).shape();
  const Strides strides = dense_strides(shape);
  Shape box;
  Placement source;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.insert(box.end(), {call.out().shape()[axis] / shape[axis], shape[axis]});
    source.strides.insert(source.strides.end(), {0, strides[axis]});
  }
  return prepare_copy(box, call.in(0), source, call.out(), {dense_strides(box)},
                      call.context.engine);
}

/// Reads the input as `shape`, and writes it with those axes in `order`.
Launch prepare_shuffle(const Call& call, const Shape& shape, const Ints& order) {
  const Shape box = permuted(shape, order);
  return prepare_copy(box, call.in(0), {permuted(dense_strides(shape), order)}, call.out(),
                      {dense_strides(box)}, call.context.engine);
}

int64_t block_of(const Inference& in) {
  in.expect_shape(0, unknown_dims(4));
  const int64_t block = in.node.integer("blocksize");
  require(block > 0 && block < 1 << 30, "its block size cannot be {}", block);
  return block;
}

Dim whole_quotient(const Dim& size, int64_t divisor) {
  require(assume_equal(floor_mod(size, divisor), 0), "the size {} is not a multiple of {}", size,
          divisor);
  return floor_div(size, divisor);
}

bool has_depth_first(const Node& node) { return choice<int>(node, "mode", {"DCR", "CRD"}) == 0; }

void infer_depth_to_space(Inference& in) {
  const int64_t block = block_of(in);
  const Dims& x = in.shape(0);
  in.set_shape(0, {x[0], whole_quotient(x[1], block * block), x[2] * block, x[3] * block});
}

Launch prepare_depth_to_space(const Call& call) {
  const int64_t block = call.node.integer("blocksize");
  const Shape& x = call.in(0).shape();
  const int64_t channels = x[1] / block / block;
  if (has_depth_first(call.node))
    return prepare_shuffle(call, {x[0], block, block, channels, x[2], x[3]}, {0, 3, 4, 1, 5, 2});
  return prepare_shuffle(call, {x[0], channels, block, block, x[2], x[3]}, {0, 1, 4, 2, 5, 3});
}

void infer_space_to_depth(Inference& in) {
  const int64_t block = block_of(in);
  const Dims& x = in.shape(0);
  in.set_shape(
      0, {x[0], x[1] * (block * block), whole_quotient(x[2], block), whole_quotient(x[3], block)});
}

Launch prepare_space_to_depth(const Call& call) {
  const int64_t block = call.node.integer("blocksize");
  const Shape& x = call.in(0).shape();
  return prepare_shuffle(
      call, {x[0], x[1], x[2] / block, block, x[3] / block, block},
      has_depth_first(call.node) ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4});
}

void infer_reverse_sequence(Inference& in) {
  const int64_t batch_axis = in.node.integer("batch_axis", 1);
  require(in.rank(0) >= 2 && (batch_axis == 0 || batch_axis == 1) &&
              in.node.integer("time_axis", 0) == 1 - batch_axis,
          "its batch and time axes must be the first two");
  in.expect_type(1, {DType::Int64});
  in.expect_shape(1, {in.shape(0)[batch_axis]});
  infer_same_shape(in);
}

void evaluate_reverse_sequence(const Call& call) {
  const Tensor& x = call.in(0);
  const int64_t batch_axis = call.node.integer("batch_axis", 1);
  const Strides strides = dense_strides(x.shape());
  const int64_t steps = x.shape()[1 - batch_axis];
  int64_t start = 0;
  for (const int64_t length : call.integers(1)) {
    require(length >= 0 && length <= steps, "the sequence length {} is not within 0 to {}", length,
            steps);
    for (int64_t t = 0; t < steps; ++t) {
      copy_elements(x, start + (t < length ? length - 1 - t : t) * strides[1 - batch_axis],
                    call.out(), start + t * strides[1 - batch_axis], strides[1]);
    }
    start += strides[batch_axis];
  }
}

void infer_trilu(Inference& in) {
  in.expect_type(1, {DType::Int64});
  require(in.rank(0) >= 2, "it needs matrices, not the shape {}", in.shape(0));
  infer_same_shape(in);
}

void evaluate_trilu(const Call& call) {
  const Tensor& x = call.in(0);
  const int64_t rows = x.shape()[x.rank() - 2];
  const int64_t columns = x.shape().back();
  const int64_t diagonal =
      std::clamp(call.has(1) ? to_scalar<int64_t>(call.in(1)) : 0, -rows - 1, columns + 1);
  const bool upper = call.node.flag("upper", true);
  dispatch_width(x.dtype(), [&]<class T>() {
    const auto keep_triangle = [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const int64_t edge =
            std::clamp<int64_t>(row % rows + diagonal + (upper ? 0 : 1), 0, columns);
        const T* from = raw<T>(x) + row * columns;
        T* y = raw<T>(call.out()) + row * columns;
        if (upper) {
          std::copy(from + edge, from + columns, std::fill_n(y, edge, T{}));
        } else {
          std::fill(std::copy_n(from, edge, y), y + columns, T{});
        }
      }
    };
    call.context.engine.pool().split(x.size() / columns, columns, keep_triangle);
  });
}

}  // namespace

Operators rearranging_operators() {
  return {
      {.name = "Tile",
       .since = 6,
       .inputs = {2},
       .data_inputs = 1,
       .infer = infer_tile,
       .prepare = prepare_tile},
      {.name = "DepthToSpace", .infer = infer_depth_to_space, .prepare = prepare_depth_to_space},
      {.name = "SpaceToDepth", .infer = infer_space_to_depth, .prepare = prepare_space_to_depth},
      {.name = "ReverseSequence",
       .inputs = {2},
       .infer = infer_reverse_sequence,
       .evaluate = evaluate_reverse_sequence},
      {.name = "Trilu", .inputs = {1, 2}, .infer = infer_trilu, .evaluate = evaluate_trilu},
  };
}

}  // namespace onnxkit
