#include "ops/folding.hpp"

namespace onnxkit {

Groups::Groups(const Shape& shape, const Ints& axes, ThreadPool& pool)
    : shape_(shape), kept_(shape), pool_(pool) {
  for (const int64_t axis : axes) kept_[axis] = 1;
}

void Groups::walk(FunctionRef<void(const Walker::Run&)> visit) const {
  const int64_t size = element_count(shape_);
  if (size == 0) return;
  const std::vector strides = {dense_strides(shape_), broadcast_strides(kept_, shape_)};
  const auto shared = std::ranges::find_if(kept_, [](int64_t length) { return length > 1; });
  if (shared == kept_.end()) return Walker(shape_, strides).walk(visit);
  const auto axis = shared - kept_.begin();
  // In pairs at least: with one position left of it, the axis could drop out of the walk, and the
  // runs would no longer be dense.
  const int64_t pairs = *shared / 2;
  pool_.split(pairs, size / pairs, [&](int64_t first, int64_t last) {
    Shape part = shape_;
    part[axis] = (last == pairs ? *shared : 2 * last) - 2 * first;
    Walker(part, strides).walk([&](Walker::Run run) {
      for (const size_t k : {0, 1}) run.offset[k] += 2 * first * strides[k][axis];
      visit(run);
    });
  });
}

}  // namespace onnxkit
