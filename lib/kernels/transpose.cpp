#include "kernels/transpose.hpp"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Interleaving row i with row i + n/2, log n times over, transposes n rows.
HWY_INLINE void transpose_square(const float* x, int64_t x_step, float* y, int64_t y_step,
                                 int64_t rows, int64_t columns) {
  std::array<Vector, kLanes> v;
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes; ++i) v[i] = i < rows ? load(x + i * x_step, columns) : splat(0);
#pragma GCC unroll 4
  for (int64_t width = 1; width < kLanes; width *= 2) {
    const std::array<Vector, kLanes> u = v;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      v[2 * i] = hn::InterleaveWholeLower(kFloat, u[i], u[i + kLanes / 2]);
      v[2 * i + 1] = hn::InterleaveWholeUpper(kFloat, u[i], u[i + kLanes / 2]);
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < columns) store(v[i], y + i * y_step, rows);
  }
}

void transpose_plane(const float* x, int64_t x_step, float* y, int64_t y_step, int64_t rows,
                     int64_t columns) {
  if (rows < kLanes / 2) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        y[column * y_step + row] = x[row * x_step + column];
    }
    return;
  }
  for_each_vector(rows, [&](int64_t row, int64_t height) {
    for_each_vector(columns, [&](int64_t column, int64_t width) {
      transpose_square(x + row * x_step + column, x_step, y + column * y_step + row, y_step, height,
                       width);
    });
  });
}

void copy_block(const Walker::Block& block, const float* x, float* y) {
  const int64_t length = block.length;
  const int64_t x_step = block.step[0];
  const int64_t y_step = block.step[1];
  for (int64_t row = 0; row < block.rows; ++row, x += block.row_step[0], y += block.row_step[1]) {
    if (x_step == 1 && y_step == 1) {
      for_each_vector(length,
                      [&](int64_t i, int64_t count) { store(load(x + i, count), y + i, count); });
    } else if (x_step == 0 && y_step == 1) {
      const Vector same = hn::BroadcastLane<0>(load(x, 1));
      for_each_vector(length, [&](int64_t i, int64_t count) { store(same, y + i, count); });
    } else {
      int64_t i = 0;
      // The last pair would reach past the row.
      for (; x_step == 2 && y_step == 1 && i + kLanes < length; i += kLanes)
        store(hn::ConcatEven(kFloat, load(x + 2 * i + kLanes), load(x + 2 * i)), y + i);
      for (; i < length; ++i) std::memcpy(y + i * y_step, x + i * x_step, sizeof(float));
    }
  }
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(transpose_plane);
HWY_EXPORT(copy_block);

void transpose(const float* x, int64_t x_step, float* y, int64_t y_step, int64_t rows,
               int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose_plane)(x, x_step, y, y_step, rows, columns);
}

BoxCopy::BoxCopy(Shape box, const Placement& source, const Placement& target)
    : source_offset_(source.offset),
      target_offset_(target.offset),
      plane_(take_plane(box, source.strides, target.strides)),
      walker_(box, {source.strides, target.strides}) {}

BoxCopy::Plane BoxCopy::take_plane(Shape& box, const Strides& source, const Strides& target) {
  // Takes out the axes that are dense in `along`, as long as they also form one axis in `across`.
  const auto take = [](Shape& sizes, const Strides& along, const Strides& across, int64_t& step) {
    int64_t size = 1;
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (sizes[axis] == 1 || along[axis] != size || (size > 1 && across[axis] != step * size))
        continue;
      if (size == 1) step = across[axis];
      size *= std::exchange(sizes[axis], 1);
    }
    return size;
  };
  Plane plane;
  Shape rest = box;
  plane.rows = take(rest, target, source, plane.source_step);
  plane.columns = take(rest, source, target, plane.target_step);
  if (plane.rows <= 1 || plane.columns <= 1) return {};
  box = rest;
  return plane;
}

void BoxCopy::copy_runs(const float* from, float* to, int64_t first, int64_t last) const {
  walker_.walk_blocks(first, last, last - first, [&](const Walker::Block& block) {
    HWY_DYNAMIC_DISPATCH(copy_block)(block, from + block.offset[0], to + block.offset[1]);
  });
}

void BoxCopy::run(const float* from, float* to, ThreadPool& pool) const {
  from += source_offset_;
  to += target_offset_;
  if (plane_.rows == 1) {
    return pool.split(walker_.size(), 1,
                      [&](int64_t first, int64_t last) { copy_runs(from, to, first, last); });
  }
  // Tiles of about 16 KiB, square if the plane is large enough.
  const int64_t height =
      std::min(plane_.rows, std::max<int64_t>(64, 4096 / plane_.columns / 16 * 16));
  const int64_t width = std::min(plane_.columns, std::max<int64_t>(64, 4096 / height / 16 * 16));
  const int64_t down = ceil_div(plane_.rows, height);
  const int64_t across = ceil_div(plane_.columns, width);
  pool.split(walker_.size() * across * down, height * width, [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) {
      const int64_t row = tile % down * height;
      const int64_t column = tile / down % across * width;
      const int64_t position = tile / down / across;
      walker_.walk(position, position + 1, [&](const Walker::Run& at) {
        transpose(from + at.offset[0] + row * plane_.source_step + column, plane_.source_step,
                  to + at.offset[1] + column * plane_.target_step + row, plane_.target_step,
                  std::min(height, plane_.rows - row), std::min(width, plane_.columns - column));
      });
    }
  });
}

}  // namespace onnxkit
#endif
