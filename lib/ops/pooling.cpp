#include <cmath>
#include <numeric>
#include <ranges>

#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/families.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kPositionsPerBlock = 1024;

void infer_pool(Inference& in) {
  in.set_dtype(1, DType::Int64);
  const Dims& x = in.shape(0);
  Dims shape = window_output(in.node, spatial_part(x),
                             to_dims(in.node.attributes.get<Ints>("kernel_shape")));
  shape.insert(shape.begin(), {x[0], x[1]});
  in.set_shape(0, shape);
  in.set_shape(1, shape);
}

Window pool_window(const Call& call) {
  return window_of(call.node, std::span(call.in(0).shape()).subspan(2),
                   call.node.integers("kernel_shape"));
}

int64_t column_major(int64_t position, const Window& window) {
  int64_t result = 0;
  for (const WindowAxis& axis : std::views::reverse(window.axes)) {
    result = result * axis.input + position % axis.input;
    position /= axis.input;
  }
  return result;
}

void evaluate_max_pool(const Call& call) {
  const Window window = pool_window(call);
  const int64_t input_size = window.input_size();
  const int64_t output_size = window.output_size();
  const int64_t taps = window.taps();
  const bool by_columns = call.node.flag("storage_order");
  int64_t* indices = call.wants(1) ? call.out(1).as<int64_t>().data() : nullptr;
  dispatch<float, double, int64_t>(call.in(0).dtype(), [&]<class T>() {
    T* y = call.out().as<T>().data();
    window.for_each_block(kPositionsPerBlock, [&](int64_t first, int64_t count,
                                                  const int64_t* sources) {
      for (int64_t plane = 0; plane < call.out().size() / output_size; ++plane) {
        const T* x = call.in(0).as<T>().data() + plane * input_size;
        for (int64_t i = 0; i < count; ++i) {
          int64_t best = Window::kOutside;
          for (int64_t tap = 0; tap < taps; ++tap) {
            const int64_t at = sources[tap * count + i];
            if (at == Window::kOutside) continue;
            if (best == Window::kOutside || x[at] > x[best] || std::isnan(x[at])) best = at;
          }
          require(best != Window::kOutside, "a window lies wholly in the padding");
          const int64_t target = plane * output_size + first + i;
          y[target] = x[best];
          if (indices == nullptr) continue;
          indices[target] = plane * input_size + (by_columns ? column_major(best, window) : best);
        }
      }
    });
  });
}

void infer_global_pool(Inference& in) {
  require(in.rank(0) >= 2, "it needs batch and channel axes, but gets the shape {}", in.shape(0));
  Dims shape = in.shape(0);
  std::fill(shape.begin() + 2, shape.end(), 1);
  in.set_shape(0, shape);
}

/// `reduce` gets each channel's elements.
template <class Reduce>
Operator global_pool(std::string_view name, Reduce reduce) {
  const auto evaluate = [=](const Call& call) {
    const AxisSplit split = split_at(call.in(0).shape(), 2, call.in(0).rank());
    dispatch_floats(call.in(0).dtype(), [&]<class T>() {
      for (int64_t plane = 0; plane < split.outer; ++plane)
        call.out().as<T>()[plane] =
            reduce(call.node, call.in(0).as<T>().subspan(plane * split.size, split.size));
    });
  };
  return {.name = name,
          .types = kFloats,
          .traits = Widens,
          .infer = infer_global_pool,
          .evaluate = evaluate};
}

double power_of(const Node& node) {
  const double p = node.opset < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  require(p > 0, "p must be positive");
  return p;
}

/// How many of a window's taps lie in the input or its padding; with ceil_mode, some lie beyond.
int64_t padded_taps(const Window& window, int64_t position) {
  int64_t count = 1;
  for (auto axis = window.axes.rbegin(); axis != window.axes.rend(); position /= axis++->output) {
    count *= std::min(axis->kernel, ceil_div(axis->input + axis->pad_end -
                                                 axis->source(position % axis->output, 0),
                                             axis->dilation));
  }
  return count;
}

/// Sums `term` over each window, and lets `finish` make the result of the sum, the number of taps
/// inside and the position.
void sum_windows(const Call& call, const Window& window, FunctionRef<double(double)> term,
                 FunctionRef<double(double, int64_t, int64_t)> finish) {
  const int64_t taps = window.taps();
  const int64_t input_size = window.input_size();
  const int64_t output_size = window.output_size();
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    window.for_each_block(
        kPositionsPerBlock, [&](int64_t first, int64_t count, const int64_t* sources) {
          for (int64_t plane = 0; plane < call.out().size() / output_size; ++plane) {
            for (int64_t i = 0; i < count; ++i) {
              double sum = 0;
              int64_t inside = 0;
              for (int64_t tap = 0; tap < taps; ++tap) {
                if (sources[tap * count + i] == Window::kOutside) continue;
                sum += term(raw<T>(call.in(0))[plane * input_size + sources[tap * count + i]]);
                ++inside;
              }
              raw<T>(call.out())[plane * output_size + first + i] = finish(sum, inside, first + i);
            }
          }
        });
  });
}

void evaluate_average_pool(const Call& call) {
  const Window window = pool_window(call);
  const bool counts_padding = call.node.flag("count_include_pad");
  require(counts_padding || window.always_meets_input(), "a window lies wholly in the padding");
  sum_windows(call, window, std::identity{}, [&](double sum, int64_t inside, int64_t position) {
    return sum / static_cast<double>(counts_padding ? padded_taps(window, position) : inside);
  });
}

void evaluate_lp_pool(const Call& call) {
  const double p = power_of(call.node);
  sum_windows(
      call, pool_window(call), [=](double x) { return std::pow(std::abs(x), p); },
      [=](double sum, int64_t, int64_t) { return std::pow(sum, 1 / p); });
}

Dims unpooled_shape(const Node& node, const Dims& x) {
  Dims shape = transposed_window_output(node, spatial_part(x),
                                        to_dims(node.attributes.get<Ints>("kernel_shape")));
  shape.insert(shape.begin(), {x[0], x[1]});
  return shape;
}

void infer_max_unpool(Inference& in) {
  in.expect_type(1, {DType::Int64});
  in.expect_shape(1, in.shape(0));
  in.expect_shape(2, {in.rank(0)});
  in.set_shape(0, in.has(2) ? in.elements(2) : unpooled_shape(in.node, in.shape(0)));
}

void evaluate_max_unpool(const Call& call) {
  broadcast_into(Tensor(call.out().dtype(), {}), call.out());
  for (int64_t i = 0; i < call.in(0).size(); ++i)
    copy_elements(call.in(0), i, call.out(), index_at(call.in(1), i, call.out().size()), 1);
}

}  // namespace

Operators pooling_operators() {
  return {
      {.name = "MaxPool",
       .outputs = {1, 2},
       .types = kFloats | TypeSet{DType::Int8, DType::UInt8},
       .traits = Widens,
       .infer = infer_pool,
       .evaluate = evaluate_max_pool},
      {.name = "AveragePool",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_pool,
       .evaluate = evaluate_average_pool},
      {.name = "LpPool",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_pool,
       .evaluate = evaluate_lp_pool},
      {.name = "MaxUnpool",
       .inputs = {2, 3},
       .types = kFloats,
       .infer = infer_max_unpool,
       .evaluate = evaluate_max_unpool},
      global_pool(
          "GlobalAveragePool",
          [](const Node&, auto x) { return std::accumulate(x.begin(), x.end(), 0.0) / x.size(); }),
      global_pool("GlobalMaxPool",
                  [](const Node&, auto x) {
                    return std::accumulate(x.begin(), x.end(), -HUGE_VAL, [](double a, double b) {
                      return a < b || std::isnan(b) ? b : a;
                    });
                  }),
      global_pool("GlobalLpPool",
                  [](const Node& node, auto x) {
                    const double p = power_of(node);
                    return std::pow(std::accumulate(x.begin(), x.end(), 0.0,
                                                    [=](double sum, double v) {
                                                      return sum + std::pow(std::abs(v), p);
                                                    }),
                                    1 / p);
                  }),
  };
}

}  // namespace onnxkit
