#include "media/preparation.hpp"

#include <cmath>

#include "core/limits.hpp"
#include "core/type.hpp"
#include "formats/json_file.hpp"

namespace onnxkit {
namespace {

using nlohmann::json;

constexpr const char* kConfigName = "preprocessor_config.json";

bool has(const json& config, const char* key) {
  return config.contains(key) && !config.at(key).is_null();
}

bool is_on(const json& config, const char* key, bool otherwise) {
  return has(config, key) ? config.at(key).get<bool>() : otherwise;
}

std::vector<double> numbers_in(const json& value) {
  return value.is_array() ? value.get<std::vector<double>>() : std::vector{value.get<double>()};
}

Ints height_and_width(const json& size) {
  if (size.is_object()) return {size.at("height").get<int64_t>(), size.at("width").get<int64_t>()};
  if (size.is_array()) return {size.at(0).get<int64_t>(), size.at(1).get<int64_t>()};
  return {size.get<int64_t>(), size.get<int64_t>()};
}

void read_size(const json& config, PictureSteps& steps) {
  const json& size = config.at("size");
  // Older files give one number. It is the shorter side if a crop or a cap follows, else a square.
  const bool is_shorter_side =
      size.is_number() &&
      (!steps.crop.empty() || has(config, "crop_pct") || has(config, "max_size"));
  if (!is_shorter_side && !size.contains("shortest_edge")) {
    steps.resize = height_and_width(size);
    return;
  }
  const auto side = (is_shorter_side ? size : size.at("shortest_edge")).get<int64_t>();
  steps.resize = {side};
  if (has(config, "max_size")) steps.longest = config.at("max_size").get<int64_t>();
  if (has(size, "longest_edge")) steps.longest = size.at("longest_edge").get<int64_t>();
  if (!has(config, "crop_pct")) return;
  // ConvNeXt's rule, which ResNet's files follow too.
  constexpr int64_t kUncroppedFrom = 384;
  const auto share = config.at("crop_pct").get<double>();
  require(share >= 0.01 && share <= 1, "crop_pct is {}", share);
  steps.crop = {side, side};
  steps.resize = side < kUncroppedFrom
                     ? Ints{static_cast<int64_t>(static_cast<double>(side) / share)}
                     : steps.crop;
}

PictureSteps picture_steps_in(const json& config) {
  PictureSteps steps;
  if (has(config, "crop_size") && is_on(config, "do_center_crop", true))
    steps.crop = height_and_width(config.at("crop_size"));
  if (has(config, "size") && is_on(config, "do_resize", true)) read_size(config, steps);
  if (has(config, "resample")) {
    const auto number = config.at("resample").get<int64_t>();
    require(number >= 0 && number <= static_cast<int>(Filter::Hamming), "resample is {}", number);
    steps.filter = static_cast<Filter>(number);
  }
  if (has(config, "rescale_factor")) steps.scale = config.at("rescale_factor").get<double>();
  if (!is_on(config, "do_rescale", true)) steps.scale = 1;
  if (is_on(config, "do_normalize", true)) {
    if (has(config, "image_mean")) steps.mean = numbers_in(config.at("image_mean"));
    if (has(config, "image_std")) steps.deviation = numbers_in(config.at("image_std"));
  }
  steps.is_bgr =
      is_on(config, "do_flip_channel_order", false) || is_on(config, "do_flip_channels", false);
  for (const char* key : {"do_pad", "keep_aspect_ratio", "rescale_offset", "include_top",
                          "do_thumbnail", "do_align_long_axis", "do_image_splitting"}) {
    if (is_on(config, key, false)) warn("{} asks for {}, which is not done", kConfigName, key);
  }
  return steps;
}

Ints parse_resize(const std::string& text) {
  const Dims sizes =
      with_hint("write a size as 256, or as 224x320", [&] { return parse_shape(text); });
  if (sizes.empty() || sizes.size() > 2 || !std::ranges::all_of(sizes, &Dim::is_number))
    throw Error(str("{} is not a picture's size", quote(text)), "write it as 256, or as 224x320");
  Ints numbers;
  for (const Dim& size : sizes) numbers.push_back(size.number());
  return numbers;
}

void require_sensible(const PictureSteps& steps) {
  for (const Ints& sizes : {steps.resize, steps.crop, Ints{steps.longest.value_or(1)}}) {
    for (const int64_t size : sizes)
      require(size > 0 && size <= kMaxPixels, "a picture cannot be given the size {}", size);
  }
  for (const double deviation : steps.deviation)
    require(deviation > 0, "a standard deviation cannot be {}", deviation);
  const auto is_too_high = [&](double mean) { return std::abs(mean) > 256 * steps.scale; };
  if (std::ranges::any_of(steps.mean, is_too_high))
    warn("the mean is above 1, but pixels run from 0 to 1; divide mean and deviation by 255");
}

}  // namespace

PictureSteps picture_steps(const InputOptions& options, const Path& model) {
  PictureSteps steps;
  if (const auto file = file_beside(model, kConfigName))
    read_json_file(*file, [&](const json& config) { steps = picture_steps_in(config); });
  if (!options.resize.empty()) {
    steps.resize = parse_resize(options.resize);
    steps.longest.reset();
    steps.crop.clear();
  }
  if (!options.mean.empty()) steps.mean = options.mean;
  if (!options.deviation.empty()) steps.deviation = options.deviation;
  require_sensible(steps);
  return steps;
}

SoundSteps sound_steps(const InputOptions& options, const Path& model) {
  SoundSteps steps;
  if (const auto file = file_beside(model, kConfigName)) {
    read_json_file(*file, [&](const json& config) {
      if (has(config, "sampling_rate")) steps.rate = config.at("sampling_rate").get<int>();
      steps.normalises = steps.rate != 0 && is_on(config, "do_normalize", false);
    });
  }
  if (options.rate != 0) steps.rate = options.rate;
  require(steps.rate >= 0, "a rate cannot be {}", steps.rate);
  return steps;
}

}  // namespace onnxkit
