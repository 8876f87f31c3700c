// Operators that read or write at coordinates.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

enum class Reduction : std::uint8_t { None, Add, Mul, Max, Min, Mean };

Reduction reduction_of(const Node& node) {
  return choice<Reduction>(node, "reduction", {"none", "add", "mul", "max", "min", "mean"});
}

template <class T>
T combine(Reduction reduction, T old, T update) {
  if (reduction == Reduction::Add) return old + update;
  if (reduction == Reduction::Mul) return old * update;
  return std::isnan(update) || (reduction == Reduction::Max ? update > old : update < old) ? update
                                                                                           : old;
}

/// A single element spares the call of memmove.
template <class T>
void copy_run(const T* from, int64_t length, T* to) {
  if (length == 1) {
    *to = *from;
  } else {
    std::copy_n(from, length, to);
  }
}

/// This and the next return the end of what they have read.
template <class T>
const T* put_runs(const T* from, std::span<const int64_t> offsets, int64_t length, T* y) {
  for (const int64_t offset : offsets) {
    copy_run(from, length, y + offset);
    from += length;
  }
  return from;
}

template <class T>
const T* combine_runs(Reduction reduction, const T* from, std::span<const int64_t> offsets,
                      int64_t length, T* y) {
  for (const int64_t offset : offsets) {
    if (length == 1) {
      y[offset] = combine(reduction, y[offset], *from++);
      continue;
    }
    for (T& element : std::span(y + offset, length)) element = combine(reduction, element, *from++);
  }
  return from;
}

/// Sums are taken in a type in which they cannot overflow. Integers round down.
template <class T>
void scatter_means(const Ints& offsets, int64_t length, const T* updates, T* y) {
  __extension__ using Sum = std::conditional_t<std::is_integral_v<T>, __int128, long double>;
  std::map<int64_t, std::vector<const T*>> runs;
  for (size_t i = 0; i < offsets.size(); ++i) runs[offsets[i]].push_back(updates + i * length);
  for (const auto& [offset, sources] : runs) {
    for (int64_t i = 0; i < length; ++i) {
      Sum sum = y[offset + i];
      for (const T* source : sources) sum += source[i];
      const Sum count = sources.size() + 1;
      if (std::is_integral_v<T> && sum < 0) sum -= count - 1;
      y[offset + i] = static_cast<T>(sum / count);
    }
  }
}

/// Calls its argument with stretches of the offsets, so that no list of all is made.
using OffsetSource = FunctionRef<void(FunctionRef<void(std::span<const int64_t>)>)>;

/// The output is the data, with the updates' i-th run of `length` elements put at the i-th offset.
void scatter(const Call& call, OffsetSource for_each_stretch, int64_t length) {
  const Reduction reduction = reduction_of(call.node);
  if (reduction == Reduction::None) {
    cast_into(call.in(0), call.out());
    return dispatch_width(call.out().dtype(), [&]<class T>() {
      const T* update = raw<T>(call.in(2));
      for_each_stretch([&](std::span<const int64_t> offsets) {
        update = put_runs(update, offsets, length, raw<T>(call.out()));
      });
    });
  }
  const DType wide = call.in(0).dtype() == DType::Bool ? DType::Int64 : widened(call.in(0).dtype());
  Tensor y = wide == call.out().dtype() ? call.out() : uninitialized(wide, call.out().shape());
  cast_into(call.in(0), y);
  const Tensor updates = cast(call.in(2), wide);
  dispatch_numbers(wide, [&]<class T>() {
    const T* update = raw<T>(updates);
    Ints all;
    for_each_stretch([&](std::span<const int64_t> offsets) {
      if (reduction == Reduction::Mean) {
        all.insert(all.end(), offsets.begin(), offsets.end());
        return;
      }
      update = combine_runs(reduction, update, offsets, length, raw<T>(y));
    });
    scatter_means(all, length, update, raw<T>(y));
  });
  if (y.data() != call.out().data()) cast_into(y, call.out());
}

void infer_scatter(Inference& in) {
  if (reduction_of(in.node) == Reduction::Mean) in.expect_type(0, kNumbers);
  in.expect_type(1, kIndices);
  if (in.dtype(0) != DType::Undefined) in.expect_type(2, {in.dtype(0)});
  infer_same_shape(in);
}

void infer_scatter_elements(Inference& in) {
  infer_scatter(in);
  in.expect_shape(2, in.shape(1));
  const int64_t axis = normal_axis(in.node.integer("axis", 0), in.rank(0));
  bool fits = in.rank(0) == in.rank(1);
  for (int64_t k = 0; fits && k < in.rank(0); ++k)
    fits = k == axis || assume_at_most(in.shape(1)[k], in.shape(0)[k]);
  require(fits, "indices of shape {} do not fit data of shape {}", in.shape(1), in.shape(0));
}

void evaluate_scatter_elements(const Call& call) {
  const Shape& shape = call.in(0).shape();
  const int64_t axis = normal_axis(call.node.integer("axis", 0), std::ssize(shape));
  Strides strides = dense_strides(shape);
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const Tensor indices = cast(call.in(1), DType::Int64);
  const auto for_each_stretch = [&](FunctionRef<void(std::span<const int64_t>)> visit) {
    const auto* index = raw<int64_t>(indices);
    Ints offsets;
    Walker(indices.shape(), {strides}).walk([&](const Walker::Run& run) {
      offsets.resize(run.length);
      // Copies, which a store of an offset cannot change.
      const auto [start, step, size, stride] =
          std::array{run.offset[0], run.step[0], shape[axis], axis_stride};
      for (int64_t i = 0; i < std::ssize(offsets); ++i)
        offsets[i] = start + i * step + normal_index(index[i], size) * stride;
      index += run.length;
      visit(offsets);
    });
  };
  scatter(call, for_each_stretch, 1);
}

/// The shape of what the coordinates in input 1 pick from input 0.
std::optional<Dims> picked_shape(const Inference& in) {
  const Dims& data = in.shape(0);
  Dims shape = in.shape(1);
  const int64_t batch = in.node.integer("batch_dims", 0);
  require(batch >= 0 && batch < std::min(in.rank(0), in.rank(1)) &&
              std::equal(data.begin(), data.begin() + batch, shape.begin(), assume_equal) &&
              assume_at_most(shape.back(), in.rank(0) - batch),
          "indices of shape {} do not fit data of shape {}", shape, data);
  if (!shape.back().is_number()) return std::nullopt;
  const int64_t depth = shape.back().number();
  shape.pop_back();
  shape.insert(shape.end(), data.begin() + batch + depth, data.end());
  return shape;
}

struct PickedRuns {
  Ints offsets;
  int64_t length;
};

PickedRuns picked_runs(const Call& call) {
  const Shape& shape = call.in(0).shape();
  const Tensor& indices = call.in(1);
  const int64_t batch = call.node.integer("batch_dims", 0);
  const int64_t depth = indices.shape().back();
  const AxisSplit split = split_at(indices.shape(), batch, indices.rank() - 1);
  const int64_t length = split_at(shape, batch, batch + depth).inner;
  Ints offsets(split.outer * split.size);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    int64_t position = batch > 0 ? i / split.size : 0;
    for (int64_t k = 0; k < depth; ++k)
      position = position * shape[batch + k] + index_at(indices, i * depth + k, shape[batch + k]);
    offsets[i] = position * length;
  }
  return {std::move(offsets), length};
}

void infer_gather_nd(Inference& in) {
  in.expect_type(1, kIndices);
  if (const auto shape = picked_shape(in)) in.set_shape(0, *shape);
}

void evaluate_gather_nd(const Call& call) {
  const auto [offsets, length] = picked_runs(call);
  dispatch_width(call.out().dtype(), [&]<class T>() {
    const T* x = raw<T>(call.in(0));
    T* y = raw<T>(call.out());
    for (size_t i = 0; i < offsets.size(); ++i) copy_run(x + offsets[i], length, y + i * length);
  });
}

void infer_scatter_nd(Inference& in) {
  infer_scatter(in);
  if (const auto shape = picked_shape(in)) in.expect_shape(2, *shape);
}

void evaluate_scatter_nd(const Call& call) {
  const auto [offsets, length] = picked_runs(call);
  scatter(call, [&](FunctionRef<void(std::span<const int64_t>)> visit) { visit(offsets); }, length);
}

enum class CacheMode : std::uint8_t { Linear, Circular };

void infer_tensor_scatter(Inference& in) {
  in.expect_same_type(0, 2);
  in.expect_type(2, {DType::Int64});
  infer_same_shape(in);
  Dims update = in.shape(0);
  const int64_t axis = normal_axis(in.node.integer("axis", -2), in.rank(0));
  require(axis > 0, "its axis cannot be the batch's");
  update[axis] = Dim::unknown();
  in.expect_shape(1, update);
  in.expect_shape(2, {update[0]});
}

void evaluate_tensor_scatter(const Call& call) {
  const bool wraps =
      choice<CacheMode>(call.node, "mode", {"linear", "circular"}) == CacheMode::Circular;
  const int64_t axis = normal_axis(call.node.integer("axis", -2), call.in(0).rank());
  const AxisSplit cache = split_at(call.in(0).shape(), axis);
  const int64_t count = call.in(1).shape()[axis];
  const int64_t batch = call.in(0).shape()[0];
  const Ints starts = call.has(2) ? call.integers(2) : Ints(batch);
  cast_into(call.in(0), call.out());
  for (int64_t block = 0; block < cache.outer; ++block) {
    const int64_t start = starts[block / (cache.outer / batch)];
    require(start >= 0 && count <= cache.size && (wraps || start <= cache.size - count),
            "{} rows from {} on do not fit a cache of {}", count, start, cache.size);
    for (int64_t i = 0; i < count; ++i) {
      copy_elements(call.in(1), (block * count + i) * cache.inner, call.out(),
                    (block * cache.size + (start % cache.size + i) % cache.size) * cache.inner,
                    cache.inner);
    }
  }
}

}  // namespace

Operators scatter_operators() {
  return {
      {.name = "GatherND", .inputs = {2}, .infer = infer_gather_nd, .evaluate = evaluate_gather_nd},
      {.name = "Scatter",
       .inputs = {3},
       .infer = infer_scatter_elements,
       .evaluate = evaluate_scatter_elements},
      {.name = "ScatterElements",
       .inputs = {3},
       .infer = infer_scatter_elements,
       .evaluate = evaluate_scatter_elements},
      {.name = "ScatterND",
       .inputs = {3},
       .infer = infer_scatter_nd,
       .evaluate = evaluate_scatter_nd},
      {.name = "TensorScatter",
       .inputs = {2, 3},
       .infer = infer_tensor_scatter,
       .evaluate = evaluate_tensor_scatter},
  };
}

}  // namespace onnxkit
