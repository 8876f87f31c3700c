#include "formats/sniff.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace onnxkit {
namespace {

struct Signature {
  std::size_t offset;
  std::string_view magic;
  std::string_view what;
  std::string_view hint;
};

constexpr const char* kAsPicture = "save it as JPEG or PNG";

constexpr std::array<Signature, 16> kSignatures = {{
    {8, "WEBP", "a WebP image", kAsPicture},
    {0, "GIF8", "a GIF image", kAsPicture},
    {0, "II*", "a TIFF image", kAsPicture},
    {4, "ftyphei", "a HEIC image", kAsPicture},
    {4, "ftypavif", "an AVIF image", kAsPicture},
    {4, "ftypM4A", "an M4A recording", "save it as WAV or FLAC"},
    {257, "ustar", "a tar archive", "unpack it, and pass the .onnx file inside"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint",
     "unpack it, or export the model with torch.onnx.export"},
    {0, "\x1F\x8B", "a gzip archive", "unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model", "export the model to ONNX first"},
    {4, "TFL3", "a TensorFlow Lite model", "convert it to ONNX first"},
    {0, "GGUF", "a GGUF file", "look for an ONNX export of the model"},
    {8, "{\"", "a safetensors file", "it holds weights but no graph; export the model to ONNX"},
    {0, "\x93NUMPY", "a NumPy array", "pass arrays with --input"},
    {0, "\x89PNG", "a PNG image", "pass pictures with --input"},
    {0, "\xFF\xD8\xFF", "a JPEG image", "pass pictures with --input"},
}};

}  // namespace

bool looks_like_text(std::string_view content) {
  return std::ranges::none_of(content.substr(0, 512), [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t';
  });
}

void refuse_placeholder(std::string_view content) {
  if (content.empty()) throw Error("the file is empty", "download or save it again");
  if (content.starts_with("version https://git-lfs")) {
    throw Error("it is a Git LFS pointer, not the file itself", "fetch the file with git lfs pull");
  }
  const std::size_t first =
      std::min(content.substr(0, 256).find_first_not_of(" \t\r\n"), content.size());
  const std::string start = lower_case(std::string(content.substr(first, 16)));
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    throw Error("it is an HTML page", "download the raw file, not the page that shows it");
  }
}

void refuse_lookalike(std::string_view content, std::string_view wanted) {
  refuse_placeholder(content);
  for (const Signature& signature : kSignatures) {
    if (content.substr(std::min(signature.offset, content.size())).starts_with(signature.magic)) {
      throw Error(str("it is {}, not {}", signature.what, wanted), std::string(signature.hint));
    }
  }
}

}  // namespace onnxkit
