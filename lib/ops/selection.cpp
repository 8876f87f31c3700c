// Operators that choose elements by their values.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

/// A total order, with NaN above everything.
template <class T>
bool sorts_before(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) return a < b || (std::isnan(b) && !std::isnan(a));
  return a < b;
}

Tensor take(const Tensor& x, int64_t axis, const Ints& positions) {
  const AxisSplit split = split_at(x.shape(), axis);
  Shape shape = x.shape();
  shape[axis] = std::ssize(positions);
  Tensor y = uninitialized(x.dtype(), shape);
  dispatch_width(x.dtype(), [&]<class T>() {
    T* to = raw<T>(y);
    for (int64_t block = 0; block < split.outer; ++block) {
      const T* from = raw<T>(x) + block * split.size * split.inner;
      for (const int64_t position : positions) {
        if (split.inner == 1) {
          *to++ = from[position];
        } else {
          to = std::copy_n(from + position * split.inner, split.inner, to);
        }
      }
    }
  });
  return y;
}

/// Without an axis, these operators work on the flattened input.
int64_t optional_axis(const Node& node, int64_t rank) {
  return node.attributes.has("axis") ? normal_axis(node.integer("axis"), rank) : 0;
}

Tensor flattened_unless_axis(const Call& call) {
  return call.node.attributes.has("axis") ? call.in(0) : call.in(0).reshaped({call.in(0).size()});
}

void infer_unknown_along_axis(Inference& in, const Dim& count) {
  Dims shape = in.node.attributes.has("axis") ? in.shape(0) : Dims{0};
  shape[optional_axis(in.node, std::ssize(shape))] = count;
  in.set_shape(0, shape);
}

void infer_top_k(Inference& in) {
  in.set_dtype(1, DType::Int64);
  in.expect_type(1, {DType::Int64});
  Dims shape = in.shape(0);
  const Dims k = in.has(1) ? in.elements(1) : Dims{in.node.integer("k")};
  Dim& size = shape[normal_axis(in.node.integer("axis", -1), in.rank(0))];
  require(k.size() == 1 && assume_at_most(k[0], size), "it cannot take {} of {} elements", k, size);
  size = k[0].is_known() ? k[0] : Dim::unknown();
  in.set_shape(0, shape);
  in.set_shape(1, shape);
}

/// The best `count` of a line, in order. Once some are known, nearly every element fails one test.
template <class T, class Beats>
void best_of_line(const T* x, int64_t length, int64_t step, size_t count, Beats beats,
                  std::vector<std::pair<T, int64_t>>& best) {
  const auto is_before = [=](const auto& a, const auto& b) {
    return beats(a.first, b.first) || (a.second < b.second && !beats(b.first, a.first));
  };
  best.clear();
  int64_t i = 0;
  for (; best.size() < count; ++i) best.emplace_back(x[i * step], i);
  std::ranges::make_heap(best, is_before);
  for (T worst = best[0].first; i < length; ++i) {
    if (!beats(x[i * step], worst)) continue;
    std::ranges::pop_heap(best, is_before);
    best.back() = {x[i * step], i};
    std::ranges::push_heap(best, is_before);
    worst = best[0].first;
  }
  std::ranges::sort(best, is_before);
}

void evaluate_top_k(const Call& call) {
  const int64_t axis = normal_axis(call.node.integer("axis", -1), call.in(0).rank());
  const AxisSplit from = split_at(call.in(0).shape(), axis);
  const AxisSplit to = split_at(call.out().shape(), axis);
  const bool largest = call.node.flag("largest", true);
  dispatch_numbers(call.in(0).dtype(), [&]<class T>() {
    const auto take_lines = [&](int64_t first, int64_t last) {
      std::vector<std::pair<T, int64_t>> best;
      for (int64_t line = first; line < last; ++line) {
        const auto find = [&](auto beats) {
          best_of_line(raw<T>(call.in(0)) + from.start_of(line), from.size, from.inner, to.size,
                       beats, best);
        };
        if (largest) {
          find([](T a, T b) { return !(a <= b) && !std::isnan(b); });
        } else {
          find([](T a, T b) { return !(a >= b) && !std::isnan(a); });
        }
        for (int64_t i = 0, at = to.start_of(line); i < to.size; ++i, at += to.inner)
          std::tie(raw<T>(call.out(0))[at], raw<int64_t>(call.out(1))[at]) = best[i];
      }
    };
    call.context.engine.pool().split(from.outer * from.inner, from.size, take_lines);
  });
}

Tensor truth_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::String) return cast(tensor, DType::Bool);
  Tensor flags = uninitialized(DType::Bool, tensor.shape());
  std::ranges::transform(tensor.as<std::string>(), raw<bool>(flags),
                         std::not_fn(&std::string::empty));
  return flags;
}

/// Writes one more than it counts, so that it needs no branch.
int64_t find_true(std::span<const bool> flags, int64_t* positions) {
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    positions[count] = i;
    count += flags[i] ? 1 : 0;
  }
  return count;
}

Ints true_positions(const Tensor& flags) {
  Ints positions(flags.size() + 1);
  positions.resize(find_true(flags.as<bool>(), positions.data()));
  return positions;
}

void evaluate_non_zero(const Call& call) {
  const Tensor truth = truth_of(call.in(0));
  const std::span<const bool> flags = truth.as<bool>();
  const int64_t total = std::ranges::count(flags, true);
  Tensor y = uninitialized(DType::Int64, {truth.rank(), total});
  call.outputs[0] = y;
  if (y.size() == 0) return;
  const Shape rows(truth.shape().begin(), truth.shape().end() - 1);
  const int64_t width = truth.shape().back();
  Ints row(rows.size());
  Ints columns(width + 1);
  auto* at = raw<int64_t>(y);
  for (int64_t start = 0; start < truth.size(); start += width, next_index(row, rows)) {
    const int64_t count = find_true(flags.subspan(start, width), columns.data());
    for (size_t axis = 0; axis < row.size(); ++axis)
      std::fill_n(at + axis * total, count, row[axis]);
    std::copy_n(columns.begin(), count, at + row.size() * total);
    at += count;
  }
}

void evaluate_compress(const Call& call) {
  const Tensor x = flattened_unless_axis(call);
  const int64_t axis = optional_axis(call.node, x.rank());
  const Ints positions = true_positions(call.in(1));
  if (!positions.empty()) normal_index(positions.back(), x.shape()[axis]);
  call.outputs[0] = take(x, axis, positions);
}

void infer_unique(Inference& in) {
  const Dim count = Dim::unknown();
  for (const size_t i : {1, 2, 3}) {
    in.set_dtype(i, DType::Int64);
    in.set_shape(i, {i == 2 ? Dim::unknown() : count});
  }
  infer_unknown_along_axis(in, count);
}

/// For each position along the axis, the number of its kind in sorted order.
template <class T>
Ints kinds_along(const Tensor& x, AxisSplit split) {
  const auto before = [&](int64_t i, int64_t j) {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const T* start = raw<T>(x) + split.start_of(line);
      if (sorts_before(start[i * split.inner], start[j * split.inner])) return true;
      if (sorts_before(start[j * split.inner], start[i * split.inner])) break;
    }
    return false;
  };
  Ints order = all_axes(split.size);
  if (std::is_arithmetic_v<T> && split.outer * split.inner == 1) {
    // Sorting the numbers themselves spares a look into memory for each comparison.
    std::vector<std::pair<T, int64_t>> items;
    for (const int64_t i : order) items.emplace_back(raw<T>(x)[i], i);
    std::ranges::sort(items,
                      [](const auto& a, const auto& b) { return sorts_before(a.first, b.first); });
    std::ranges::copy(std::views::values(items), order.begin());
  } else {
    std::ranges::sort(order, before);
  }
  Ints kinds(split.size);
  for (int64_t i = 1; i < split.size; ++i)
    kinds[order[i]] = kinds[order[i - 1]] + (before(order[i - 1], order[i]) ? 1 : 0);
  return kinds;
}

void evaluate_unique(const Call& call) {
  const Tensor x = flattened_unless_axis(call);
  const int64_t axis = optional_axis(call.node, x.rank());
  Ints kinds;
  dispatch<float, double, int64_t, std::uint64_t, bool, std::string>(
      x.dtype(), [&]<class T>() { kinds = kinds_along<T>(x, split_at(x.shape(), axis)); });
  const int64_t count = kinds.empty() ? 0 : std::ranges::max(kinds) + 1;
  Ints numbers(count, -1);
  Ints firsts(count);
  Ints counts(count);
  const bool sorted = call.node.flag("sorted", true);
  for (int64_t i = 0, seen = 0; i < std::ssize(kinds); ++i) {
    int64_t& number = numbers[kinds[i]];
    if (number < 0) firsts[number = sorted ? kinds[i] : seen++] = i;
    ++counts[kinds[i] = number];
  }
  const std::array results = {take(x, axis, firsts), vector_of(firsts), vector_of(kinds),
                              vector_of(counts)};
  std::copy_n(results.begin(), call.outputs.size(), call.outputs.begin());
}

void infer_one_hot(Inference& in) {
  in.set_dtype(0, in.dtype(2));
  in.expect_type(1, kNumbers);
  in.expect_shape(2, {2});
  Dims shape = in.shape(0);
  const Dims depth = in.elements(1);
  require(depth.size() == 1, "its depth must be one number");
  shape.insert(shape.begin() + normal_axis(in.node.integer("axis", -1), in.rank(0) + 1),
               depth[0].is_known() ? depth[0] : Dim::unknown());
  in.set_shape(0, shape);
}

void evaluate_one_hot(const Call& call) {
  Tensor& y = call.out();
  const AxisSplit split = split_at(y.shape(), normal_axis(call.node.integer("axis", -1), y.rank()));
  copy_strided(call.in(2), {Strides(y.rank(), 0)}, y);
  int64_t line = 0;
  for (int64_t index : to_vector<int64_t>(call.in(0))) {
    if (index < 0) index += split.size;
    if (index >= 0 && index < split.size)
      copy_elements(call.in(2), 1, y, split.start_of(line) + index * split.inner, 1);
    ++line;
  }
}

}  // namespace

Operators selection_operators() {
  return {
      {.name = "TopK",
       .inputs = {1, 2},
       .outputs = {2},
       .types = kNumbers,
       .traits = Widens,
       .infer = infer_top_k,
       .evaluate = evaluate_top_k},
      {.name = "NonZero",
       .types = kNumbers | kBool | kStrings,
       .infer =
           [](Inference& in) {
             in.set_dtype(0, DType::Int64);
             in.set_shape(0, {in.rank(0), Dim::unknown()});
           },
       .evaluate = evaluate_non_zero},
      {.name = "Compress",
       .inputs = {2},
       .infer =
           [](Inference& in) {
             in.expect_type(1, kBool);
             in.expect_shape(1, unknown_dims(1));
             infer_unknown_along_axis(in, Dim::unknown());
           },
       .evaluate = evaluate_compress},
      {.name = "Unique",
       .outputs = {1, 4},
       .types = kNumbers | kBool | kStrings,
       .traits = Widens,
       .infer = infer_unique,
       .evaluate = evaluate_unique},
      {.name = "OneHot",
       .inputs = {3},
       .types = kNumbers,
       .infer = infer_one_hot,
       .evaluate = evaluate_one_hot},
  };
}

}  // namespace onnxkit
