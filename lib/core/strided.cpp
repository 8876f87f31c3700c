#include "core/strided.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kShortRun = 32;

/// By copies that double, up to a size that stays in the cache: memcpy has the widest vectors.
template <class T>
void repeat(const T& element, int64_t length, T* out) {
  constexpr int64_t kLongestCopy = 2048;
  std::fill_n(out, kShortRun, element);
  for (int64_t done = kShortRun; done < length;) {
    const int64_t count = std::min({done, length - done, kLongestCopy});
    std::copy_n(out, count, out + done);
    done += count;
  }
}

}  // namespace

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Strides broadcast_strides(const Shape& from, const Shape& to) {
  require(from.size() <= to.size(), "{} does not broadcast to {}", from, to);
  const size_t added = to.size() - from.size();
  Strides strides = dense_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    require(from[axis] == 1 || from[axis] == to[added + axis], "{} does not broadcast to {}", from,
            to);
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), added, 0);
  return strides;
}

bool next_index(Ints& index, const Shape& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

Walker::Walker(const Shape& shape, const std::vector<Strides>& operands)
    : size_(element_count(shape)) {
  for (size_t i = shape.size(); i-- > 0;) {
    Axis axis{shape[i], {}};
    for (size_t k = 0; k < operands.size(); ++k) axis.stride.at(k) = operands[k][i];
    add_axis(axis);
  }
  while (axes_.size() < 2) axes_.push_back({1, {}});
}

void Walker::broadcast(std::span<const Shape* const> operands) {
  axes_.clear();
  PerOperand counts;
  counts.fill(1);
  const Shape& shape = *operands[0];
  for (size_t from_end = 0; from_end < shape.size(); ++from_end) {
    Axis axis{shape.rbegin()[from_end], {}};
    for (size_t k = 0; k < operands.size(); ++k) {
      if (from_end >= operands[k]->size() || operands[k]->rbegin()[from_end] == 1) continue;
      axis.stride[k] = std::exchange(counts[k], counts[k] * axis.size);
    }
    add_axis(axis);
  }
  size_ = counts[0];
  while (axes_.size() < 2) axes_.push_back({1, {}});
}

void Walker::add_axis(const Axis& axis) {
  if (axis.size == 1) return;
  const auto continues = [&](int64_t stride, int64_t inner) {
    return stride == inner * axes_.back().size;
  };
  if (!axes_.empty() && std::ranges::equal(axis.stride, axes_.back().stride, continues)) {
    axes_.back().size *= axis.size;
  } else {
    axes_.push_back(axis);
  }
}

Walker::PerOperand Walker::offsets_at(int64_t position) const {
  PerOperand offsets{};
  for (const Axis& axis : axes_) {
    for (size_t k = 0; k < kMaxOperands; ++k) offsets[k] += position % axis.size * axis.stride[k];
    position /= axis.size;
  }
  return offsets;
}

void Walker::walk_blocks(int64_t first, int64_t last, int64_t most,
                         FunctionRef<void(const Block&)> visit) const {
  const Axis& inner = axes_[0];
  const Axis& middle = axes_[1];
  while (first < last) {
    const int64_t room = std::min(last - first, most);
    const int64_t length = std::min(inner.size - first % inner.size, room);
    const int64_t rows_left = middle.size - first / inner.size % middle.size;
    const int64_t rows = length == inner.size ? std::min(rows_left, room / length) : 1;
    visit({{length, offsets_at(first), inner.stride}, rows, middle.stride});
    first += rows * length;
  }
}

void Walker::walk(int64_t first, int64_t last, FunctionRef<void(const Run&)> visit) const {
  const Axis& inner = axes_[0];
  const Axis& middle = axes_[1];
  while (first < last) {
    Run run{0, offsets_at(first), inner.stride};
    // Along the second axis, offsets advance without dividing again.
    int64_t skipped = first % inner.size;
    for (int64_t row = first / inner.size % middle.size; row < middle.size && first < last; ++row) {
      run.length = std::min(inner.size - skipped, last - first);
      visit(run);
      first += run.length;
      for (size_t k = 0; k < kMaxOperands; ++k) {
        run.offset[k] += middle.stride[k] - skipped * inner.stride[k];
      }
      skipped = 0;
    }
  }
}

void copy_box(const Shape& box, const Tensor& from, const Placement& source, Tensor& to,
              const Placement& target) {
  require(from.dtype() == to.dtype(), "the types {} and {} differ", from.dtype(), to.dtype());
  const Walker walker(box, {source.strides, target.strides});
  dispatch_width(from.dtype(), [&]<class T>() {
    walker.walk([&](const Walker::Run& run) {
      const T* in = raw<T>(from) + source.offset + run.offset[0];
      T* out = raw<T>(to) + target.offset + run.offset[1];
      const int64_t length = run.length;
      const int64_t in_step = run.step[0];
      const int64_t out_step = run.step[1];
      if (in_step == 1 && out_step == 1) {
        std::copy_n(in, length, out);
      } else if (in_step == 0 && out_step == 1 && length > kShortRun) {
        repeat(*in, length, out);
      } else {
        for (int64_t i = 0; i < length; ++i) out[i * out_step] = in[i * in_step];
      }
    });
  });
}

void copy_strided(const Tensor& from, const Placement& source, Tensor& to) {
  copy_box(to.shape(), from, source, to, {dense_strides(to.shape())});
}

void broadcast_into(const Tensor& from, Tensor& to) {
  copy_strided(from, {broadcast_strides(from.shape(), to.shape())}, to);
}

Tensor transposed(const Tensor& tensor, const Ints& order) {
  Tensor result = uninitialized(tensor.dtype(), permuted(tensor.shape(), order));
  copy_strided(tensor, {permuted(dense_strides(tensor.shape()), order)}, result);
  return result;
}

}  // namespace onnxkit
