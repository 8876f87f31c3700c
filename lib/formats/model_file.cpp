#include "formats/model_file.hpp"

#include <zlib.h>

#include "core/limits.hpp"
#include "formats/okm.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/values.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {
namespace {

Bytes gunzip(const Bytes& file) {
  z_stream stream{};
  require(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK, "there is not enough memory");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ends(&stream, inflateEnd);
  constexpr size_t kChunk = 1 << 20;
  std::string content;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    require_plausible_expansion(file.size(), std::ssize(content));
    content.resize(stream.total_out + kChunk);
    stream.next_in =
        reinterpret_cast<Bytef*>(const_cast<char*>(file.view.data())) + stream.total_in;
    stream.avail_in = std::min(file.view.size() - stream.total_in, kChunk);
    stream.next_out = reinterpret_cast<Bytef*>(content.data()) + stream.total_out;
    stream.avail_out = kChunk;
    status = inflate(&stream, Z_NO_FLUSH);
    require(status == Z_OK || status == Z_STREAM_END, "its gzip data is truncated or damaged");
  }
  content.resize(stream.total_out);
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
  const Bytes content = file.view.starts_with("\x1F\x8B") ? gunzip(file) : file;
  if (is_okm(content.view)) return read_okm(content);
  refuse_lookalike(content.view, "an ONNX model");
  if (looks_like_text(content.view)) return read_onnx_as_text(content, path);
  try {
    return with_hint("the file is not valid ONNX; export the model again",
                     [&] { return read_onnx(content, path, flaws); });
  } catch (const Error&) {
    if (content.size() < int64_t{256} << 20) refuse_tensor(content.view);
    throw;
  }
}

}  // namespace onnxkit
