#include "formats/value_file.hpp"

#include "formats/archives.hpp"
#include "formats/npy.hpp"
#include "formats/onnx/values.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {

std::vector<NamedValue> read_values(const Bytes& file, const Type& type) {
  if (is_npy(file.view)) return {{"", read_npy(file)}};
  if (is_zip(file.view)) return read_npz(file);
  if (is_safetensors(file.view)) return read_safetensors(file);
  // An empty sequence or optional may be an empty message, and many other files read as one.
  if (!type.is_tensor() && file.size() > 0) refuse_lookalike(file.view.substr(0, 16), "an array");
  try {
    return {read_onnx_value(file.view, type)};
  } catch (const Error&) {
    refuse_lookalike(file.view, "an array");
    throw;
  }
}

bool is_archive(std::string_view content) { return is_zip(content) || is_safetensors(content); }

std::string stored_name(const Bytes& file, const Type& type) {
  if (is_npy(file.view) || is_archive(file.view)) return "";
  try {
    return read_onnx_value(file.view, type).name;
  } catch (const Error&) {
    return "";
  }
}

}  // namespace onnxkit
