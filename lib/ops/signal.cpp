#include <cmath>

#include "core/cast.hpp"
#include "kernels/fourier.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

using Numbers = std::vector<double>;
using Complex = Fourier::Complex;

/// Of a transform for each point, as ThreadPool::split counts.
constexpr int64_t kCost = 32;

/// The last axis has a real part, and perhaps an imaginary one.
void require_signal(const Dims& shape) {
  require(shape.size() >= 2 && assume_at_most(1, shape.back()) && assume_at_most(shape.back(), 2),
          "the last axis of {} must have size 1 or 2", shape);
}

Dim only_element(Inference& in, size_t input) {
  const Dims elements = in.elements(input);
  require(elements.size() == 1 && assume_at_most(1, elements[0]),
          "input {} must be one positive number", input);
  return elements[0].is_known() ? elements[0] : Dim::unknown();
}

int64_t dft_axis(const Node& node, const Ints& given, int64_t rank) {
  const int64_t axis =
      normal_axis(given.empty() ? node.integer("axis", node.opset < 20 ? 1 : -2) : given[0], rank);
  require(axis < rank - 1, "the last axis holds the complex parts, and cannot be transformed");
  return axis;
}

void infer_dft(Inference& in) {
  Dims shape = in.shape(0);
  require_signal(shape);
  in.set_shape(0, unknown_dims(shape.size()));
  const auto given = in.integers(2);
  if (!given) return;
  const bool one_sided = in.node.flag("onesided");
  const bool to_real = one_sided && in.node.flag("inverse");
  Dim& size = shape[dft_axis(in.node, *given, in.rank(0))];
  if (to_real) size = 2 * (size - 1);
  if (in.has(1)) size = only_element(in, 1);
  if (one_sided && !to_real) size = floor_div(size, 2) + 1;
  shape.back() = to_real ? 1 : 2;
  in.set_shape(0, shape);
}

void evaluate_dft(const Call& call) {
  const int64_t axis = dft_axis(call.node, call.integers(2), call.in(0).rank());
  const AxisSplit from = split_at(call.in(0).shape(), axis);
  const AxisSplit to = split_at(call.out().shape(), axis);
  const int64_t from_parts = call.in(0).shape().back();
  const int64_t to_parts = call.out().shape().back();
  const bool to_real = to_parts == 1;
  const int64_t natural = to_real ? to.size : from.size;
  const int64_t length = call.has(1) ? to_scalar<int64_t>(call.in(1)) : natural;
  const Fourier fourier(length);
  const bool inverse = call.node.flag("inverse");
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    const auto transform_lines = [&](int64_t first, int64_t last) {
      std::vector<Complex> signal;
      for (int64_t line = first; line < last; ++line) {
        signal.assign(length, 0);
        const T* x = raw<T>(call.in(0)) + from.start_of(line * from_parts);
        for (int64_t i = 0; i < std::min(from.size, to_real ? length / 2 + 1 : length); ++i) {
          signal[i] = {x[i * from.inner], from_parts == 2 ? x[i * from.inner + 1] : 0};
          if (to_real && i > 0) signal[length - i] = std::conj(signal[i]);
        }
        fourier.transform(signal, inverse);
        T* y = raw<T>(call.out()) + to.start_of(line * to_parts);
        for (int64_t i = 0; i < to.size; ++i, y += to.inner) {
          y[0] = signal[i].real();
          if (!to_real) y[1] = signal[i].imag();
        }
      }
    };
    call.context.engine.pool().split(to.outer * to.inner / to_parts, kCost * length,
                                     transform_lines);
  });
}

void infer_stft(Inference& in) {
  in.set_shape(0, unknown_dims(4));
  const Dims& x = in.shape(0);
  require(x.size() == 2 || x.size() == 3, "it needs a batch of signals, not the shape {}", x);
  if (x.size() == 3) require_signal(x);
  const Dim natural = in.has(2) ? product(in.shape(2)) : x[1];
  const Dim length = in.has(3) ? only_element(in, 3) : natural;
  in.expect_shape(2, {length});
  in.set_shape(0, {x[0], floor_div(x[1] - length, only_element(in, 1)) + 1,
                   in.node.flag("onesided", true) ? floor_div(length, 2) + 1 : length, 2});
}

void evaluate_stft(const Call& call) {
  const AxisSplit from = split_at(call.in(0).shape(), 1);
  const Shape& shape = call.out().shape();
  const auto step = to_scalar<int64_t>(call.in(1));
  const int64_t length = call.has(3) ? to_scalar<int64_t>(call.in(3)) : from.size;
  const Numbers window = call.has(2) ? to_vector<double>(call.in(2)) : Numbers(length, 1);
  const Fourier fourier(std::ssize(window));
  dispatch_floats(call.in(0).dtype(), [&]<class T>() {
    const auto transform_frames = [&](int64_t first, int64_t last) {
      std::vector<Complex> signal(window.size());
      T* y = raw<T>(call.out()) + 2 * first * shape[2];
      for (int64_t frame = first; frame < last; ++frame) {
        const T* x = raw<T>(call.in(0)) +
                     (frame / shape[1] * from.size + frame % shape[1] * step) * from.inner;
        for (size_t i = 0; i < window.size(); ++i)
          signal[i] = window[i] * Complex(x[i * from.inner], from.inner == 2 ? x[2 * i + 1] : 0);
        fourier.transform(signal, false);
        for (const Complex& bin : std::span(signal).first(shape[2])) {
          *y++ = bin.real();
          *y++ = bin.imag();
        }
      }
    };
    call.context.engine.pool().split(shape[0] * shape[1], kCost * std::ssize(window),
                                     transform_frames);
  });
}

void infer_mel_weights(Inference& in) {
  in.set_dtype(0, dtype_from_onnx(in.node.integer("output_datatype", 1)));
  in.set_shape(0, {floor_div(only_element(in, 1), 2) + 1, only_element(in, 0)});
}

void evaluate_mel_weights(const Call& call) {
  const auto number = [&](size_t input) { return to_scalar<double>(call.in(input)); };
  const auto mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const int64_t bins = call.out().shape()[0];
  const int64_t bands = call.out().shape()[1];
  // The spectrum's bin at which the i-th triangle starts.
  const auto corner = [&, low = mel(number(3)), high = mel(number(4)), length = number(1),
                       rate = number(2)](int64_t i) {
    const double pitch =
        std::lerp(low, high, static_cast<double>(i) / static_cast<double>(bands + 2));
    const double bin = std::floor((length + 1) * 700 * (std::pow(10, pitch / 2595) - 1) / rate);
    require(bin >= 0 && bin <= static_cast<double>(bins), "its edges lie outside the spectrum");
    return bin;
  };
  Tensor weights(DType::Float64, {bins, bands});
  const std::span<double> y = weights.as<double>();
  double peak = corner(0);
  double right = corner(1);
  for (int64_t band = 0; band < bands; ++band) {
    const double left = std::exchange(peak, std::exchange(right, corner(band + 2)));
    for (auto bin = static_cast<int64_t>(left); bin < bins && static_cast<double>(bin) <= right;
         ++bin) {
      const auto at = static_cast<double>(bin);
      const double foot = at < peak ? left : right;
      y[bin * bands + band] = at == peak ? 1 : (at - foot) / (peak - foot);
    }
  }
  cast_into(weights, call.out());
}

}  // namespace

Operators signal_operators() {
  return {
      {.name = "DFT",
       .inputs = {1, 3},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_dft,
       .evaluate = evaluate_dft},
      {.name = "STFT",
       .inputs = {2, 4},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_stft,
       .evaluate = evaluate_stft},
      {.name = "MelWeightMatrix",
       .inputs = {5},
       .types = kIndices,
       .infer = infer_mel_weights,
       .evaluate = evaluate_mel_weights},
  };
}

}  // namespace onnxkit
