#include "ops/elementwise.hpp"

#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"

namespace onnxkit {
namespace {

/// Before opset 7, `axis` could line the second input up elsewhere than at the end of the first.
template <class Sizes>
Sizes aligned(const Node& node, size_t input, Sizes shape, int64_t full_rank) {
  if (input == 0 || !node.attributes.has("axis")) return shape;
  const int64_t trailing =
      full_rank - normal_axis(node.integer("axis"), full_rank) - std::ssize(shape);
  shape.insert(shape.end(), std::max<int64_t>(trailing, 0), 1);
  return shape;
}

}  // namespace

void infer_same_shape(Inference& in) { in.set_shape(0, in.shape(0)); }

void infer_broadcast(Inference& in) {
  Dims shape = in.shape(0);
  for (size_t i = 1; i < in.input_count(); ++i) {
    shape = broadcast(shape, aligned(in.node, i, in.shape(i), in.rank(0)));
  }
  in.set_shape(0, std::move(shape));
}

void split_elements(const Call& call, int64_t count, FunctionRef<void(int64_t, int64_t)> visit) {
  call.context.engine.pool().split(count, 1, visit);
}

void infer_same_type_broadcast(Inference& in) {
  in.expect_same_type();
  infer_broadcast(in);
}

void walk_broadcast(const Call& call, FunctionRef<void(const Walker::Run&)> visit) {
  // It is kept, so that a new shape allocates nothing. The other threads must see this one's.
  thread_local Walker reused;
  Walker& walker = reused;
  std::array<const Shape*, Walker::kMaxOperands> shapes = {&call.out().shape()};
  for (size_t i = 0; i < call.inputs.size(); ++i) shapes.at(i + 1) = &call.in(i).shape();
  Shape second;
  if (call.node.attributes.has("axis")) {
    second = aligned(call.node, 1, call.in(1).shape(), call.in(0).rank());
    shapes[2] = &second;
  }
  walker.broadcast(std::span(shapes).first(call.inputs.size() + 1));
  split_elements(call, walker.size(),
                 [&](int64_t first, int64_t last) { walker.walk(first, last, visit); });
}

}  // namespace onnxkit
