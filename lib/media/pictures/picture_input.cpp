#include "media/pictures/picture_input.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "media/pictures/picture.hpp"

namespace onnxkit {
namespace {

using Words = std::vector<std::string>;

/// Where an input has its height, with its width right after that, and its channels.
struct Layout {
  size_t rank, height_axis;
  std::optional<size_t> channel_axis;
};

bool holds_channels(const Dim& size) { return size == 1 || size == 3; }

bool is_named_channels(const Dim& size) {
  const std::string name = lower_case(size.name().value_or(""));
  return name == "c" || name.find("chan") != std::string::npos;
}

std::optional<Layout> layout_of(const Dims& shape) {
  const size_t rank = shape.size();
  // A batch of flat rows is no picture, and nothing says how to fold one.
  if (rank == 2 && shape[0] != 1 && shape[0].is_number() == shape[1].is_number())
    return Layout{rank, 0, {}};
  if (rank != 3 && rank != 4) return std::nullopt;
  const Layout channels_first{rank, rank - 2, rank - 3};
  const Layout channels_last{rank, rank - 3, rank - 1};
  for (const auto says_so : {holds_channels, is_named_channels}) {
    if (says_so(shape[rank - 3])) return channels_first;
    if (says_so(shape.back())) return channels_last;
  }
  if (shape[rank - 3].is_number()) return std::nullopt;
  return rank == 3 && shape[1].is_number() ? Layout{rank, 1, {}} : channels_first;
}

struct Size {
  int64_t height, width;

  bool operator==(const Size&) const = default;
};

/// With the other side in proportion, and rounded down as torchvision does.
Size with_height(Size size, int64_t height) {
  return {height, std::max<int64_t>(checked_multiply(height, size.width) / size.height, 1)};
}

Size with_width(Size size, int64_t width) {
  return {std::max<int64_t>(checked_multiply(width, size.height) / size.width, 1), width};
}

/// `crop` has 0 for a side that is open.
Size scaled_size(Size size, Size crop, const PictureSteps& steps) {
  if (steps.resize.size() == 2) return {steps.resize[0], steps.resize[1]};
  if (steps.resize.size() == 1) {
    const bool is_wide = size.width >= size.height;
    const Size scaled = (is_wide ? with_height : with_width)(size, steps.resize[0]);
    if (!steps.longest || std::max(scaled.height, scaled.width) <= *steps.longest) return scaled;
    return (is_wide ? with_width : with_height)(size, *steps.longest);
  }
  if (crop == Size{}) return size;
  return checked_multiply(crop.height, size.width) >= checked_multiply(crop.width, size.height)
             ? with_height(size, crop.height)
             : with_width(size, crop.width);
}

Extent centre_of(int64_t size, int64_t crop) {
  // Halves go to the even side, as Python rounds them.
  return {size, std::llrint(static_cast<double>(size - crop) / 2), crop};
}

Tensor fitted(const Tensor& pixels, const Dim& height, const Dim& width, const PictureSteps& steps,
              Words& done) {
  const Size size{pixels.shape()[0], pixels.shape()[1]};
  Size crop = steps.crop.empty() ? Size{} : Size{steps.crop[0], steps.crop[1]};
  if (height.is_number()) crop.height = height.number();
  if (width.is_number()) crop.width = width.number();
  const Size scaled = scaled_size(size, crop, steps);
  if (crop.height == 0) crop.height = scaled.height;
  if (crop.width == 0) crop.width = scaled.width;
  if (crop.height > scaled.height || crop.width > scaled.width) {
    throw Error(str("scaled to {}x{}, the picture is smaller than the {}x{} that are needed",
                    scaled.height, scaled.width, crop.height, crop.width),
                "give --resize a larger size");
  }
  if (scaled != size) done.push_back(str("scaled to {}x{}", scaled.height, scaled.width));
  if (crop != scaled) done.push_back(str("cropped to {}x{}", crop.height, crop.width));
  return scale_and_crop(pixels, centre_of(scaled.height, crop.height),
                        centre_of(scaled.width, crop.width), steps.filter);
}

std::string listed(const std::vector<double>& numbers, double otherwise) {
  Words parts;
  for (const double number : numbers) parts.push_back(str("{:.4g}", number));
  return parts.empty() ? str("{}", otherwise) : join(parts, ",");
}

using Levels = std::array<float, 256>;

/// For each channel, what each byte becomes.
std::vector<Levels> levels_for(size_t channels, const PictureSteps& steps, Words& done) {
  const auto of_channel = [&](const std::vector<double>& numbers, size_t channel,
                              double otherwise) {
    if (numbers.empty()) return otherwise;
    if (std::ranges::count(numbers, numbers[0]) == std::ssize(numbers)) return numbers[0];
    require(numbers.size() == channels, "{} do not suit {}", listed(numbers, 0),
            plural(channels, "channel"));
    return numbers[channel];
  };
  std::vector<Levels> all(channels);
  for (size_t channel = 0; channel < channels; ++channel) {
    const double mean = of_channel(steps.mean, channel, 0);
    const double deviation = of_channel(steps.deviation, channel, 1);
    for (int byte = 0; byte <= UINT8_MAX; ++byte)
      all[channel][byte] = static_cast<float>((byte * steps.scale - mean) / deviation);
  }
  done.push_back(str("from 0 to {:.4g}", UINT8_MAX * steps.scale));
  if (!steps.mean.empty() || !steps.deviation.empty())
    done.push_back(str("less {} and over {}", listed(steps.mean, 0), listed(steps.deviation, 1)));
  return all;
}

}  // namespace

Tensor picture_input(const Tensor& pixels, const Type& wanted, const PictureSteps& steps,
                     Words& done) {
  const DType dtype = wanted.dtype == DType::Undefined ? DType::Float32 : wanted.dtype;
  const Dims dims = wanted.shape.value_or(Dims{1, 3, Dim::unknown(), Dim::unknown()});
  const std::optional<Layout> layout = layout_of(dims);
  const bool holds_pixels = is_float(dtype) || dtype == DType::UInt8 || kIndices.contains(dtype);
  if (!layout || !wanted.is_tensor() || !holds_pixels)
    throw Error(str("{} does not take a picture", wanted), "name its input, as in NAME=FILE");
  const size_t down = layout->height_axis;
  const int64_t channels = !layout->channel_axis || dims[*layout->channel_axis] == 1 ? 1 : 3;
  done.push_back(str("{}x{} pixels", pixels.shape()[0], pixels.shape()[1]));
  if (channels < pixels.shape()[2]) done.emplace_back("in grey");
  const Tensor kept =
      with_channels(fitted(with_channels(pixels, std::min(channels, pixels.shape()[2])), dims[down],
                           dims[down + 1], steps, done),
                    channels);
  if (steps.is_bgr) done.emplace_back("as BGR");

  Shape shape(layout->rank, 1);
  shape[down] = kept.shape()[0];
  shape[down + 1] = kept.shape()[1];
  if (layout->channel_axis) shape[*layout->channel_axis] = channels;
  const std::vector<Levels> levels =
      levels_for(channels, is_float(dtype) ? steps : PictureSteps{.scale = 1}, done);
  Tensor values = uninitialized(DType::Float32, shape);
  const int64_t area = kept.size() / channels;
  const bool is_planar = layout->channel_axis < down;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t place = steps.is_bgr ? channels - 1 - channel : channel;
    float* to = raw<float>(values) + (is_planar ? place * area : place);
    const auto* from = raw<std::uint8_t>(kept) + channel;
    for (int64_t i = 0; i < area; ++i)
      to[is_planar ? i : i * channels] = levels[channel][from[i * channels]];
  }
  return cast(values, dtype);
}

}  // namespace onnxkit
