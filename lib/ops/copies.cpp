#include "ops/copies.hpp"

#include "kernels/transpose.hpp"

namespace onnxkit {

Launch prepare_copy(const Shape& box, const Tensor& from, const Placement& source, Tensor& to,
                    const Placement& target, const Engine& engine) {
  if (engine.kind == Engine::Plain || element_size(from.dtype()) != sizeof(float) ||
      element_count(box) == 0) {
    return [=]() mutable { copy_box(box, from, source, to, target); };
  }
  const BoxCopy copy(box, raw<float>(from) + source.offset, source.strides,
                     raw<float>(to) + target.offset, target.strides);
  // The kernel has only addresses, so the launch keeps the source alive.
  return [copy, from, &pool = engine.pool()] { copy.run(pool); };
}

Launch prepare_pick(const Call& call, const Placement& source, size_t output) {
  Tensor& y = call.out(output);
  return prepare_copy(y.shape(), call.in(0), source, y, {dense_strides(y.shape())},
                      call.context.engine);
}

Launch in_turn(std::vector<Launch> launches) {
  return [all = std::move(launches)] {
    for (const Launch& launch : all) launch();
  };
}

}  // namespace onnxkit
