#include "formats/model_file.hpp"

#include <zlib.h>

#include "core/limits.hpp"
#include "core/unicode.hpp"
#include "formats/okm.hpp"
#include "formats/onnx/checker.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/values.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";

Bytes unpacked(const Bytes& file) {
  if (!file.view.starts_with(kGzipMagic)) return file;
  z_stream stream{};
  require(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK, "there is not enough memory");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ends(&stream, inflateEnd);
  constexpr size_t kChunk = 1 << 16;
  std::string content;
  for (std::string_view rest = file.view;;) {
    require_plausible_expansion(file.size(), std::ssize(content));
    const size_t done = content.size();
    const size_t offered = std::min(rest.size(), kChunk);
    content.resize(done + kChunk);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest.data()));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(content.data()) + done;
    stream.avail_out = kChunk;
    const int status = inflate(&stream, Z_NO_FLUSH);
    require(status == Z_OK || status == Z_STREAM_END, "its gzip data is truncated or damaged");
    content.resize(content.size() - stream.avail_out);
    rest.remove_prefix(offered - stream.avail_in);
    if (status != Z_STREAM_END) continue;
    // Parallel compressors write one member after another.
    if (!rest.starts_with(kGzipMagic)) break;
    inflateReset(&stream);
  }
  return Bytes::of(std::move(content));
}

void refuse_tensor(std::string_view content) {
  std::string type;
  try {
    type = to_string(type_of(read_onnx_value(content, {}).value));
  } catch (const Error&) {
    return;
  }
  throw Error(str("it is a single ONNX tensor ({}), not a model", type),
              "pass tensors with --input");
}

}  // namespace

Module read_model(const Bytes& file, const Path& path, std::vector<Error>* flaws) {
  const Bytes content = unpacked(file);
  if (is_okm(content.view)) return read_okm(content);
  refuse_placeholder(content.view);
  refuse_utf16(content.view);
  try {
    if (looks_like_text(content.view)) return read_onnx_as_text(content, path);
    return with_hint("the file is not valid ONNX; export the model again",
                     [&] { return read_onnx(content, path, flaws); });
  } catch (const Error&) {
    // A model's names and weights may hold any signature, so these only explain a failure.
    refuse_lookalike(content.view, "an ONNX model");
    if (content.size() < int64_t{256} << 20) refuse_tensor(content.view);
    throw;
  }
}

std::optional<std::string> complaint_about(const Bytes& file) {
  const Bytes content = unpacked(file);
  return is_okm(content.view) ? std::nullopt : checker_complaint(content);
}

}  // namespace onnxkit
