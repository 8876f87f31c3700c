#include "ops/copies.hpp"

#include "kernels/transpose.hpp"

namespace onnxkit {

Launch prepare_copy(const Shape& box, const Tensor& from, const Placement& source, Tensor& to,
                    const Placement& target, const Engine& engine) {
  const auto is_in_place = [&from, &to, same = source.offset == 0 && target.offset == 0] {
    return same && from.data() == to.data();
  };
  if (engine.kind == Engine::Plain || from.dtype() == DType::String ||
      element_size(from.dtype()) > 8 || from.dtype() != to.dtype() || element_count(box) == 0) {
    return [=, &from, &to] {
      if (!is_in_place()) copy_box(box, from, source, to, target);
    };
  }
  return [is_in_place, copy = BoxCopy(box, source, target), &from, &to, &pool = engine.pool()] {
    if (!is_in_place()) copy.run(from, to, pool);
  };
}

Launch prepare_pick(const Call& call, const Placement& source, size_t output) {
  Tensor& y = call.out(output);
  return prepare_copy(y.shape(), call.in(0), source, y, {dense_strides(y.shape())},
                      call.context.engine);
}

Tensor part_of(const Tensor& whole, int64_t first, int64_t count) {
  const char* start = raw<char>(whole) + first * element_size(whole.dtype());
  return {whole.dtype(), {count}, const_cast<char*>(start)};
}

void cast_in_parts(const Tensor& from, Tensor& to, const Engine& engine, Narrowing narrowing) {
  const bool has_text = from.dtype() == DType::String || to.dtype() == DType::String;
  if (has_text) return cast_into(from, to, narrowing);
  engine.pool().split(from.size(), 1, [&](int64_t first, int64_t last) {
    if (last - first == from.size()) return cast_into(from, to, narrowing);
    Tensor part = part_of(to, first, last - first);
    cast_into(part_of(from, first, last - first), part, narrowing);
  });
}

Launch in_turn(std::vector<Launch> launches) {
  return [all = std::move(launches)] {
    for (const Launch& launch : all) launch();
  };
}

}  // namespace onnxkit
