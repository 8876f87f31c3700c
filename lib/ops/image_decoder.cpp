#include "media/pictures/codecs.hpp"
#include "media/pictures/picture.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

enum class PixelFormat : std::uint8_t { Rgb, Bgr, Grey };

PixelFormat pixel_format_of(const Node& node) {
  return choice<PixelFormat>(node, "pixel_format", {"RGB", "BGR", "Grayscale"});
}

int64_t channels_of(const Node& node) { return pixel_format_of(node) == PixelFormat::Grey ? 1 : 3; }

/// The specification asks for these too, so an empty result would be a wrong one.
void refuse_other_formats(std::string_view file) {
  const bool is_portable_map =
      file.size() > 1 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6';
  const bool is_other = is_portable_map || file.starts_with("BM") || file.starts_with("II*") ||
                        file.starts_with("MM") || file.starts_with("RIFF") ||
                        file.starts_with("\xFF\x4F") || file.find("jP  ") == 4;
  require(!is_other, "only JPEG and PNG pictures can be decoded");
}

void evaluate_image_decoder(const Call& call) {
  const std::string_view file(raw<char>(call.in(0)), call.in(0).as<std::uint8_t>().size());
  refuse_other_formats(file);
  Tensor pixels(DType::UInt8, {0, 0, channels_of(call.node)});
  // The specification does not turn them.
  if (is_picture(file))
    pixels = with_channels(read_stored_picture(file).pixels, channels_of(call.node));
  for (int64_t i = 0; pixel_format_of(call.node) == PixelFormat::Bgr && i < pixels.size(); i += 3)
    std::swap(raw<std::uint8_t>(pixels)[i], raw<std::uint8_t>(pixels)[i + 2]);
  call.outputs[0] = pixels;
}

}  // namespace

Operators image_operators() {
  return {{.name = "ImageDecoder",
           .types = {DType::UInt8},
           .traits = Dynamic,
           .infer =
               [](Inference& in) {
                 in.set_shape(0, {Dim::unknown(), Dim::unknown(), channels_of(in.node)});
                 in.expect_shape(0, unknown_dims(1));
               },
           .evaluate = evaluate_image_decoder}};
}

}  // namespace onnxkit
