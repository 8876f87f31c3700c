#include "ops/convolution.hpp"

#include "kernels/thread_pool.hpp"
#include "ops/families.hpp"
#include "ops/window.hpp"

namespace onnxkit {

Dims convolution_shape(const Node& node, const Dims& x, const Dims& w) {
  const Dims kernel = spatial_part(w);
  Dims shape = window_output(node, spatial_part(x), kernel);
  const int64_t groups = node.integer("group", 1);
  require(groups > 0 && assume_equal(floor_mod(w[0], groups), 0),
          "{} filters do not form {} groups", w[0], groups);
  require(assume_equal(x[1], w[1] * groups),
          "the weight {} takes {} channels, but the input {} has {}", w, w[1] * groups, x, x[1]);
  const Ints stated = node.integers("kernel_shape");
  require(stated.empty() || std::ranges::equal(to_dims(stated), kernel, assume_equal),
          "kernel_shape is {}, but the weight has the shape {}", stated, w);
  shape.insert(shape.begin(), {x[0], w[0]});
  return shape;
}

Dims transposed_convolution_shape(const Node& node, const Dims& x, const Dims& w) {
  Dims shape = transposed_window_output(node, spatial_part(x), spatial_part(w));
  const int64_t groups = node.integer("group", 1);
  require(groups > 0 && assume_equal(floor_mod(w[0], groups), 0),
          "{} channels do not form {} groups", w[0], groups);
  require(assume_equal(x[1], w[0]), "the weight {} takes {} channels, but the input {} has {}", w,
          w[0], x, x[1]);
  shape.insert(shape.begin(), {x[0], w[1] * groups});
  return shape;
}

namespace {

/// Part of a row of patches, whose sources lie a stride apart or all in the padding.
struct Stretch {
  int64_t source, length;
};

std::vector<Stretch> stretches_of(std::span<const int64_t> sources, int64_t stride) {
  std::vector<Stretch> stretches;
  int64_t expected = Window::kOutside;
  for (const int64_t source : sources) {
    if (stretches.empty() || source != expected) stretches.push_back({source, 0});
    ++stretches.back().length;
    expected = source == Window::kOutside ? source : source + stride;
  }
  return stretches;
}

template <class T>
void gather(const T* plane, std::span<const Stretch> stretches, int64_t stride, T* to) {
  for (const auto [source, length] : stretches) {
    if (source == Window::kOutside) {
      to = std::fill_n(to, length, T{});
    } else if (stride == 1) {
      to = std::copy_n(plane + source, length, to);
    } else {
      for (int64_t i = 0; i < length; ++i) *to++ = plane[source + i * stride];
    }
  }
}

}  // namespace

void convolve_into(const Node& node, const Tensor& x, const Tensor& w, Tensor& y,
                   const Engine& engine) {
  const Window window =
      window_of(node, std::span(x.shape()).subspan(2), std::span(w.shape()).subspan(2));
  const int64_t groups = node.integer("group", 1);
  const int64_t filters = w.shape()[0] / groups;
  const int64_t channels = w.shape()[1];
  const int64_t taps = window.taps();
  const int64_t depth = channels * taps;
  const int64_t input_size = window.input_size();
  const int64_t output_size = window.output_size();

  // The windows of a block of positions are laid out as a matrix's columns, about a million
  // numbers.
  const int64_t block = std::min(output_size, std::max<int64_t>((1 << 20) / (depth + 1), 64));
  Tensor columns = uninitialized(y.dtype(), {depth, block});
  dispatch<float, double, int64_t>(y.dtype(), [&]<class T>() {
    T* patches = columns.as<T>().data();
    window.for_each_block(block, [&](int64_t first, int64_t count, const int64_t* sources) {
      const int64_t stride = window.axes.back().stride;
      const std::vector<Stretch> stretches =
          stretches_of({sources, sources + taps * count}, stride);
      for (int64_t part = 0; part < x.shape()[0] * groups; ++part) {
        engine.pool().split(channels, taps * count, [&](int64_t from, int64_t to) {
          for (int64_t channel = from; channel < to; ++channel) {
            const T* plane = x.as<T>().data() + (part * channels + channel) * input_size;
            gather(plane, stretches, stride, patches + channel * taps * count);
          }
        });
        engine.multiply<T>({filters,
                            count,
                            depth,
                            {w.as<T>().data() + part % groups * filters * depth, depth},
                            {patches, count},
                            y.as<T>().data() + part * filters * output_size + first,
                            output_size});
      }
    });
  });
}

namespace {

void infer_conv(Inference& in) {
  in.expect_same_type();
  in.set_shape(0, convolution_shape(in.node, in.shape(0), in.shape(1)));
  in.expect_shape(2, {in.shape(1)[0]});
}

void add_channel_bias(const Tensor& bias, Tensor& y) {
  const AxisSplit split = split_at(y.shape(), 1);
  dispatch_floats(y.dtype(), [&]<class T>() {
    for (int64_t plane = 0; plane < split.outer * split.size; ++plane) {
      const T offset = bias.as<T>()[plane % split.size];
      for (T& element : y.as<T>().subspan(plane * split.inner, split.inner)) element += offset;
    }
  });
}

void evaluate_conv(const Call& call) {
  convolve_into(call.node, call.in(0), call.in(1), call.out(), call.context.engine);
  if (call.has(2)) add_channel_bias(call.in(2), call.out());
}

void infer_conv_transpose(Inference& in) {
  in.expect_same_type();
  const Dims shape = transposed_convolution_shape(in.node, in.shape(0), in.shape(1));
  in.set_shape(0, shape);
  in.expect_shape(2, {shape[1]});
}

void evaluate_conv_transpose(const Call& call) {
  const Tensor& x = call.in(0);
  const Tensor& w = call.in(1);
  const Window window = transposed_window_of(call.node, std::span(x.shape()).subspan(2),
                                             std::span(w.shape()).subspan(2));
  const int64_t groups = call.node.integer("group", 1);
  const int64_t channels = w.shape()[0] / groups;
  const int64_t taps = window.taps();
  const int64_t rows = w.shape()[1] * taps;
  const int64_t pixels = window.output_size();
  const int64_t block = std::min(pixels, std::max<int64_t>((1 << 20) / (rows + 1), 64));
  Tensor shares = uninitialized(x.dtype(), {rows, block});
  dispatch_floats(x.dtype(), [&]<class T>() {
    std::ranges::fill(call.out().as<T>(), 0);
    window.for_each_block(block, [&](int64_t first, int64_t count, const int64_t* targets) {
      for (int64_t part = 0; part < x.shape()[0] * groups; ++part) {
        call.context.engine.multiply<T>({rows,
                                         count,
                                         channels,
                                         {raw<T>(w) + part % groups * channels * rows, 1, rows},
                                         {raw<T>(x) + part * channels * pixels + first, pixels},
                                         raw<T>(shares),
                                         count});
        for (int64_t filter = 0; filter < w.shape()[1]; ++filter) {
          T* plane = raw<T>(call.out()) + (part * w.shape()[1] + filter) * window.input_size();
          for (int64_t i = 0; i < taps * count; ++i) {
            if (targets[i] != Window::kOutside)
              plane[targets[i]] += raw<T>(shares)[filter * taps * count + i];
          }
        }
      }
    });
  });
  if (call.has(2)) add_channel_bias(call.in(2), call.out());
}

Dim conv_macs(const Inference& in) {
  return product(*in.outputs[0].type.shape) * product(std::span(in.shape(1)).subspan(1));
}

}  // namespace

Operators convolution_operators() {
  return {
      {.name = "Conv",
       .inputs = {2, 3},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_conv,
       .evaluate = evaluate_conv,
       .macs = conv_macs},
      {.name = "ConvTranspose",
       .inputs = {2, 3},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_conv_transpose,
       .evaluate = evaluate_conv_transpose,
       .macs =
           [](const Inference& in) {
             return product(in.shape(0)) * product(std::span(in.shape(1)).subspan(1));
           }},
  };
}

}  // namespace onnxkit
