#include <cmath>
#include <numeric>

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
  for (auto axis = window.axes.rbegin(); axis != window.axes.rend(); ++axis) {
    result = result * axis->input + position % axis->input;
    position /= axis->input;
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

void evaluate_global_average_pool(const Call& call) {
  const AxisSplit split = split_at(call.in(0).shape(), 2, call.in(0).rank());
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    for (int64_t plane = 0; plane < split.outer; ++plane) {
      const auto x = call.in(0).as<T>().subspan(plane * split.size, split.size);
      call.out().as<T>()[plane] = std::accumulate(x.begin(), x.end(), 0.0) / split.size;
    }
  });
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
      {.name = "GlobalAveragePool",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_global_pool,
       .evaluate = evaluate_global_average_pool},
  };
}

}  // namespace onnxkit
