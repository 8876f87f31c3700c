// Operators that pick elements by a tensor of indices.
#include "core/strided.hpp"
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

void evaluate_gather(const Call& call) {
  const Tensor& x = call.in(0);
  const AxisSplit split = split_at(x.shape(), axis_of(call.node, x.rank()));
  dispatch_width(x.dtype(), [&]<class T>() {
    T* y = raw<T>(call.out());
    for (int64_t block = 0; block < split.outer; ++block) {
      for (int64_t i = 0; i < call.in(1).size(); ++i) {
        const int64_t position = index_at(call.in(1), i, split.size);
        y = std::copy_n(raw<T>(x) + (block * split.size + position) * split.inner, split.inner, y);
      }
    }
  });
}

void infer_gather_elements(Inference& in) {
  in.expect_type(1, kIndices);
  in.set_shape(0, in.shape(1));
  const int64_t axis = axis_of(in.node, in.rank(0));
  bool fits = in.rank(0) == in.rank(1);
  for (int64_t k = 0; fits && k < in.rank(0); ++k) {
    fits = k == axis || !at_most(in.shape(0)[k] + 1, in.shape(1)[k]);
  }
  require(fits, "indices of shape {} do not fit data of shape {}", in.shape(1), in.shape(0));
}

void evaluate_gather_elements(const Call& call) {
  const Tensor& x = call.in(0);
  const Shape& shape = call.out().shape();
  const int64_t axis = axis_of(call.node, x.rank());

  Strides strides = dense_strides(x.shape());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  dispatch_width(x.dtype(), [&]<class T>() {
    T* y = raw<T>(call.out());
    Walker(shape, {dense_strides(shape), strides}).walk([&](const Walker::Run& run) {
      for (int64_t i = 0; i < run.length; ++i) {
        y[run.at(0, i)] = raw<T>(
            x)[run.at(1, i) + index_at(call.in(1), run.at(0, i), x.shape()[axis]) * axis_stride];
      }
    });
  });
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
       .evaluate = evaluate_gather_elements},
  };
}

}  // namespace onnxkit
