// Writing the text forms of ONNX.

#include "core/annex.hpp"
#include "core/cast.hpp"
#include "core/text.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/writer.hpp"

namespace onnxkit {
namespace {

/// As the typed fields of a tensor hold them: narrow floats as their bits, and the narrowest
/// packed.
std::string elements_of(const Weight& weight) {
  const DType dtype = weight.dtype();
  Tensor numbers = weight.load();
  const auto view_as = [&](DType other) {
    const Bytes bytes = weight.bytes();
    numbers = from_stored(other, {bytes.size() / static_cast<int64_t>(element_size(other))}, bytes);
  };
  if (bit_width(dtype) < 8 || kNarrowFloats.contains(dtype))
    view_as(bit_width(dtype) == 16 ? DType::UInt16 : DType::UInt8);
  if (kComplex.contains(dtype))
    view_as(dtype == DType::Complex64 ? DType::Float32 : DType::Float64);
  return "{" + join(to_vector<std::string>(numbers), ",") + "}";
}

std::optional<std::string> printed(std::string_view message, Annex::Syntax syntax) {
  const Annex& library = annex();
  try {
    return library.print(message, syntax);
  } catch (const std::runtime_error& error) {
    throw Error(error.what());
  }
}

/// libonnx's printer knows few element types, so it gets a mark in the place of each tensor's data.
std::string in_onnx_syntax(const Module& module) {
  constexpr std::string_view kMark = "[\"\x01\": \"";
  std::vector<Weight> weights;
  const std::string message = write_onnx_message(module, [&](const Weight& weight) {
    weights.push_back(weight);
    return ExternalReference{{"\x01", std::to_string(weights.size() - 1)}};
  });
  const std::string marked = printed(message, Annex::Syntax::Onnx).value();
  std::string text;
  std::string_view rest = marked;
  for (size_t at = rest.find(kMark); at != std::string_view::npos; at = rest.find(kMark)) {
    const size_t number = std::stoul(std::string(rest.substr(at + kMark.size(), 16)));
    text.append(rest.substr(0, at)).append(" ").append(elements_of(weights.at(number)));
    rest.remove_prefix(rest.find(']', at) + 1);
  }
  text += rest;
  try {
    parse_text(text);
  } catch (const Error&) {
    throw Error("ONNX's own syntax cannot hold this model; it has no subnormal numbers, for one",
                "write a .textproto or .json file");
  }
  return text;
}

}  // namespace

void write_onnx_text(const Module& module, const Path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".onnxtxt") return write_file(path, in_onnx_syntax(module));
  const auto text = printed(write_onnx_message(module),
                            extension == ".json" ? Annex::Syntax::Json : Annex::Syntax::Protobuf);
  require(text.has_value(), "the model has a name that is not UTF-8, which text cannot hold");
  write_file(path, *text);
}

}  // namespace onnxkit
