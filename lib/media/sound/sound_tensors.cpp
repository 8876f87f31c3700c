// Between a sound and the tensors that a model takes and gives.
#include <soxr.h>

#include <cmath>
#include <numeric>

#include "core/cast.hpp"
#include "core/shared_library.hpp"
#include "core/strided.hpp"
#include "core/text.hpp"
#include "media/sound/sound.hpp"

namespace onnxkit {
namespace {

/// A longer axis is time, or features.
constexpr int64_t kMostChannels = 8;
constexpr float kInt16Scale = 32768;

struct Soxr : SharedLibrary {
  Soxr() : SharedLibrary("libsoxr.so.0") {}
  ONNXKIT_IMPORT(soxr_oneshot);
};

Sound resampled(const Sound& sound, int rate) {
  static const Soxr library;
  Sound result = new_sound(ceil_div(sound.length() * rate, sound.rate), sound.channels(), rate);
  size_t length = 0;
  const soxr_error_t error = library.soxr_oneshot(
      sound.rate, rate, sound.channels(), sound.samples.data(), sound.length(), nullptr,
      result.samples.data(), result.length(), &length, nullptr, nullptr, nullptr);
  if (error != nullptr) fail("the sound cannot be resampled: {}", error);
  // soxr rounds the length, where librosa and torchaudio round it up.
  std::ranges::fill(result.samples.as<float>().subspan(length * sound.channels()), 0.F);
  return result;
}

Sound with_channels(const Sound& sound, int64_t channels) {
  require(channels == 1 || sound.channels() == 1, "the sound has {} channels, but {} are needed",
          sound.channels(), channels);
  Sound result = new_sound(sound.length(), channels, sound.rate);
  const auto* from = raw<float>(sound.samples);
  for (int64_t i = 0; i < sound.length(); ++i, from += sound.channels()) {
    const float sum = std::accumulate(from, from + sound.channels(), 0.F);
    std::fill_n(raw<float>(result.samples) + i * channels, channels,
                sum / static_cast<float>(sound.channels()));
  }
  return result;
}

/// As wav2vec 2.0's feature extractor does.
void normalise(std::span<float> samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const float sample : samples) squares += (sample - mean) * (sample - mean);
  const double deviation = std::sqrt(squares / count + 1e-7);
  for (float& sample : samples) sample = static_cast<float>((sample - mean) / deviation);
}

struct Layout {
  size_t time_axis;
  /// None for one channel.
  std::optional<size_t> channel_axis;
};

Layout layout_of(const Type& wanted, const Dims& dims) {
  const auto is_long = [](const Dim& size) {
    return size.is_number() && size.number() > kMostChannels;
  };
  const auto can_be_time = [&](const Dim& size) { return !size.is_number() || is_long(size); };
  const auto time = std::ranges::find_if(dims.rbegin(), dims.rend(), can_be_time);
  const bool takes_samples =
      is_float(wanted.dtype) || wanted.dtype == DType::Int16 || wanted.dtype == DType::Undefined;
  // In [batch, time, 80] the long axis holds features.
  if (time == dims.rend() || dims.size() > 3 || !takes_samples || !wanted.is_tensor() ||
      std::any_of(time + 1, dims.rend(), is_long) ||
      (dims.size() == 3 && is_long(dims[2]) && !dims[1].is_number())) {
    throw Error(str("{} does not take a sound's samples", wanted),
                "a model that takes a spectrogram needs that computed first");
  }
  Layout layout{.time_axis = static_cast<size_t>(dims.rend() - time - 1)};
  if (dims.size() == 3 && layout.time_axis > 0) layout.channel_axis = 3 - layout.time_axis;
  if (dims.size() == 2 && dims[1 - layout.time_axis].is_number())
    layout.channel_axis = 1 - layout.time_axis;
  return layout;
}

}  // namespace

Tensor sound_input(Sound sound, const Type& wanted, const SoundSteps& steps,
                   std::vector<std::string>& done) {
  const Dims dims = wanted.shape.value_or(Dims{1, Dim::unknown()});
  const auto [time_axis, channel_axis] = layout_of(wanted, dims);
  done.push_back(
      str("{:.4g} s at {} Hz", static_cast<double>(sound.length()) / sound.rate, sound.rate));
  const Dim channels = channel_axis ? dims[*channel_axis] : 1;
  if (channels.is_number() && channels != sound.channels()) {
    require(channels != 0, "{} has no channels", wanted);
    sound = with_channels(sound, channels.number());
    done.push_back(channels == 1 ? "mixed to mono" : str("copied to {} channels", channels));
  }
  if (steps.rate != 0 && steps.rate != sound.rate) {
    sound = resampled(sound, steps.rate);
    done.push_back(str("resampled to {} Hz", steps.rate));
  }
  if (dims[time_axis].is_number() && dims[time_axis] != sound.length()) {
    throw Error(
        str("the sound has {} at {} Hz, but {} are needed", plural(sound.length(), "sample"),
            sound.rate, with_commas(dims[time_axis].number())),
        "check --rate, or cut it into parts of that length and run those with --each");
  }
  if (wanted.dtype == DType::Int16) {
    for (float& sample : sound.samples.as<float>())
      sample = std::clamp(std::nearbyint(sample * kInt16Scale), -kInt16Scale, kInt16Scale - 1);
  } else if (steps.normalises) {
    normalise(sound.samples.as<float>());
    done.emplace_back("normalised");
  }
  Shape shape(dims.size(), 1);
  shape[time_axis] = sound.length();
  if (channel_axis) shape[*channel_axis] = sound.channels();
  const bool is_planar = channel_axis && *channel_axis < time_axis;
  const Tensor values =
      (is_planar ? transposed(sound.samples, {1, 0}) : sound.samples).reshaped(shape);
  return wanted.dtype == DType::Undefined ? values : cast(values, wanted.dtype);
}

Sound sound_in(const Tensor& output, int rate) {
  Shape shape = output.shape();
  std::erase(shape, 1);
  shape.resize(std::max<size_t>(shape.size(), 2), 1);
  if (shape.size() > 2 || std::ranges::min(shape) > kMostChannels || output.size() == 0 ||
      (!is_float(output.dtype()) && output.dtype() != DType::Int16))
    throw Error(str("{} is not one sound", output), "write a .npy file");
  Tensor samples = cast(output, DType::Float32).reshaped(shape);
  if (output.dtype() == DType::Int16) {
    for (float& sample : samples.as<float>()) sample /= kInt16Scale;
  }
  return {shape[0] < shape[1] ? transposed(samples, {1, 0}) : samples, rate};
}

}  // namespace onnxkit
