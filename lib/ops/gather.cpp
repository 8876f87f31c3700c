// Operators that pick elements by a tensor of indices.
#include "core/strided.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

int64_t axis_of(const Node& node, int64_t rank) {
  return normal_axis(node.integer("axis", 0), rank);
}

void infer_gather(Inference& in) {
  in.expect_type(1, kIndices);
  Dims shape = in.shape(0);
  const auto picked = shape.erase(shape.begin() + axis_of(in.node, in.rank(0)));
  shape.insert(picked, in.shape(1).begin(), in.shape(1).end());
  in.set_shape(0, shape);
}

/// Calls `visit(x, indices, y)` with pointers of the right types.
template <class Visit>
void with_elements(const Call& call, const Visit& visit) {
  dispatch_width(call.in(0).dtype(), [&]<class T>() {
    const auto with = [&](const auto* indices) {
      visit(raw<T>(call.in(0)), indices, raw<T>(call.out()));
    };
    if (call.in(1).dtype() == DType::Int32) return with(raw<std::int32_t>(call.in(1)));
    with(raw<int64_t>(call.in(1)));
  });
}

void evaluate_gather(const Call& call) {
  const AxisSplit split = split_at(call.in(0).shape(), axis_of(call.node, call.in(0).rank()));
  const int64_t count = call.in(1).size();
  with_elements(call, [&](const auto* x, const auto* indices, auto* y) {
    const auto pick = [=](int64_t first, int64_t last) {
      for (int64_t block = first / count; block * count < last; ++block) {
        const auto* from = x + block * split.size * split.inner;
        auto* to = y + block * count * split.inner;
        const int64_t end = std::min(count, last - block * count);
        for (int64_t i = std::max<int64_t>(first - block * count, 0); i < end; ++i) {
          const int64_t position = normal_index(indices[i], split.size);
          if (split.inner == 1) {
            to[i] = from[position];
          } else {
            std::copy_n(from + position * split.inner, split.inner, to + i * split.inner);
          }
        }
      }
    };
    call.context.engine.pool().split(split.outer * count, split.inner, pick);
  });
}

void infer_gather_elements(Inference& in) {
  in.expect_type(1, kIndices);
  in.set_shape(0, in.shape(1));
  const int64_t axis = axis_of(in.node, in.rank(0));
  bool fits = in.rank(0) == in.rank(1);
  for (int64_t k = 0; fits && k < in.rank(0); ++k) {
    fits = k == axis || assume_at_most(in.shape(1)[k], in.shape(0)[k]);
  }
  require(fits, "indices of shape {} do not fit data of shape {}", in.shape(1), in.shape(0));
}

Launch prepare_gather_elements(const Call& call) {
  const Tensor& x = call.in(0);
  const Shape& shape = call.out().shape();
  const int64_t axis = axis_of(call.node, x.rank());
  const int64_t size = x.shape()[axis];
  Strides strides = dense_strides(x.shape());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const Walker walker(shape, {dense_strides(shape), strides});
  return [=] {
    with_elements(call, [&](const auto* from, const auto* indices, auto* y) {
      const auto pick = [=](const Walker::Run& run) {
        const auto* places = indices + run.offset[0];
        const auto* source = from + run.offset[1];
        auto* target = y + run.offset[0];
        // Copies, which a store of bytes cannot change.
        const auto [length, step, bound, stride] =
            std::array{run.length, run.step[1], size, axis_stride};
        for (int64_t i = 0; i < length; ++i, source += step)
          target[i] = source[normal_index(places[i], bound) * stride];
      };
      call.context.engine.pool().split(
          walker.size(), 2, [&](int64_t first, int64_t last) { walker.walk(first, last, pick); });
    });
  };
}

}  // namespace

Operators gather_operators() {
  return {
      {.name = "Gather",
       .inputs = {2},
       .data_inputs = 1,
       .infer = infer_gather,
       .evaluate = evaluate_gather},
      {.name = "GatherElements",
       .inputs = {2},
       .data_inputs = 1,
       .infer = infer_gather_elements,
       .prepare = prepare_gather_elements},
  };
}

}  // namespace onnxkit
