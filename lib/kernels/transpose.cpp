#include "kernels/transpose.hpp"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// More rows than 16 would not stay in the registers.
template <class T>
struct Mover {
  using Tag = hn::CappedTag<T, 16>;
  using Row = hn::Vec<Tag>;
  static constexpr int64_t kSide = hn::MaxLanes(Tag());

  static HWY_INLINE Row get(const T* x, int64_t count = kSide) {
    return count >= kSide ? hn::LoadU(Tag(), x) : hn::LoadN(Tag(), x, count);
  }
  static HWY_INLINE void put(Row row, T* y, int64_t count = kSide) {
    if (count >= kSide) return hn::StoreU(row, Tag(), y);
    hn::StoreN(row, Tag(), y, count);
  }
  template <class Step>
  static HWY_INLINE void in_rows(int64_t length, const Step& step) {
    int64_t i = 0;
    for (; i + kSide <= length; i += kSide) step(i, kSide);
    if (i < length) step(i, length - i);
  }

  /// Interleaving row i with row i + n/2, log n times over, transposes n rows.
  static HWY_INLINE void transpose_square(const T* x, int64_t x_step, T* y, int64_t y_step,
                                          int64_t rows, int64_t columns) {
    std::array<Row, kSide> v;
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i)
      v[i] = i < rows ? get(x + i * x_step, columns) : hn::Zero(Tag());
#pragma GCC unroll 4
    for (int64_t width = 1; width < kSide; width *= 2) {
      const std::array<Row, kSide> u = v;
#pragma GCC unroll 8
      for (int64_t i = 0; i < kSide / 2; ++i) {
        v[2 * i] = hn::InterleaveWholeLower(Tag(), u[i], u[i + kSide / 2]);
        v[2 * i + 1] = hn::InterleaveWholeUpper(Tag(), u[i], u[i + kSide / 2]);
      }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) {
      if (i < columns) put(v[i], y + i * y_step, rows);
    }
  }

  static void transpose(const T* x, int64_t x_step, T* y, int64_t y_step, int64_t rows,
                        int64_t columns) {
    if (rows < kSide / 2) {
      // A picture's colours.
      int64_t done = 0;
      for (; rows == 3 && y_step == 3 && done + kSide <= columns; done += kSide) {
        hn::StoreInterleaved3(get(x + done), get(x + x_step + done), get(x + 2 * x_step + done),
                              Tag(), y + 3 * done);
      }
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = done; column < columns; ++column)
          std::memcpy(y + column * y_step + row, x + row * x_step + column, sizeof(T));
      }
      return;
    }
    in_rows(rows, [&](int64_t row, int64_t height) {
      in_rows(columns, [&](int64_t column, int64_t width) {
        transpose_square(x + row * x_step + column, x_step, y + column * y_step + row, y_step,
                         height, width);
      });
    });
  }

  static void copy(const Walker::Block& block, const T* x, T* y) {
    // From this many bytes on, the library's copy repays its call.
    constexpr int64_t kLongRun = 512 / sizeof(T);
    const int64_t length = block.length;
    const int64_t x_step = block.step[0];
    const int64_t y_step = block.step[1];
    for (int64_t row = 0; row < block.rows; ++row, x += block.row_step[0], y += block.row_step[1]) {
      if (x_step == 1 && y_step == 1 && length >= kLongRun) {
        std::memmove(y, x, length * sizeof(T));
      } else if (x_step == 1 && y_step == 1) {
        in_rows(length, [&](int64_t i, int64_t count) { put(get(x + i, count), y + i, count); });
      } else if (x_step == 0 && y_step == 1) {
        const Row same = hn::BroadcastLane<0>(get(x, 1));
        in_rows(length, [&](int64_t i, int64_t count) { put(same, y + i, count); });
      } else {
        int64_t i = 0;
        // The last pair would reach past the row.
        for (; x_step == 2 && y_step == 1 && i + kSide < length; i += kSide)
          put(hn::ConcatEven(Tag(), get(x + 2 * i + kSide), get(x + 2 * i)), y + i);
        for (; i < length; ++i) std::memcpy(y + i * y_step, x + i * x_step, sizeof(T));
      }
    }
  }
};

template <class Work>
HWY_INLINE void with_width(int64_t bytes, const void* x, void* y, const Work& work) {
  const auto as = [&]<class T>(T) {
    work(Mover<T>(), static_cast<const T*>(x), static_cast<T*>(y));
  };
  if (bytes == 1) return as(std::uint8_t{});
  if (bytes == 2) return as(std::uint16_t{});
  if (bytes == 4) return as(float{});
  as(double{});
}

void transpose_plane(int64_t bytes, const void* from, int64_t x_step, void* to, int64_t y_step,
                     int64_t rows, int64_t columns) {
  with_width(bytes, from, to, [&]<class M>(M, const auto* x, auto* y) {
    M::transpose(x, x_step, y, y_step, rows, columns);
  });
}

void copy_block(int64_t bytes, const Walker::Block& block, const void* from, void* to) {
  with_width(bytes, from, to, [&]<class M>(M, const auto* x, auto* y) {
    M::copy(block, x + block.offset[0], y + block.offset[1]);
  });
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
  HWY_DYNAMIC_DISPATCH(transpose_plane)(sizeof(float), x, x_step, y, y_step, rows, columns);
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
  // Repeating an element, and taking every other, are quicker as runs.
  if (plane.rows <= 1 || plane.columns <= 1 || plane.source_step == 0 ||
      (plane.source_step == 2 && box.back() > 2))
    return {};
  box = rest;
  return plane;
}

void BoxCopy::run(const Tensor& source, Tensor& target, ThreadPool& pool) const {
  const int64_t bytes = element_size(source.dtype());
  const char* from = raw<char>(source) + source_offset_ * bytes;
  char* to = raw<char>(target) + target_offset_ * bytes;
  if (plane_.rows == 1) {
    return pool.split(walker_.size(), 1, [&](int64_t first, int64_t last) {
      walker_.walk_blocks(first, last, last - first, [&](const Walker::Block& block) {
        HWY_DYNAMIC_DISPATCH(copy_block)(bytes, block, from, to);
      });
    });
  }
  // Tiles of about 4,096 elements, square if the plane is large enough.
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
        HWY_DYNAMIC_DISPATCH(transpose_plane)(
            bytes, from + (at.offset[0] + row * plane_.source_step + column) * bytes,
            plane_.source_step, to + (at.offset[1] + column * plane_.target_step + row) * bytes,
            plane_.target_step, std::min(height, plane_.rows - row),
            std::min(width, plane_.columns - column));
      });
    }
  });
}

}  // namespace onnxkit
#endif
