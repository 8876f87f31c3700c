// Reading the text forms of ONNX.
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>
#include <onnx/defs/parser.h>

#include "core/classic_locale.hpp"
#include "core/limits.hpp"
#include "core/unicode.hpp"
#include "formats/onnx/messages.hpp"
#include "formats/onnx/reader.hpp"

namespace onnxkit {
namespace {

struct FirstError final : google::protobuf::io::ErrorCollector {
  std::string text;

  void RecordError(int line, int /*column*/, absl::string_view message) override {
    if (text.empty()) text = str("line {}: {}", line + 1, std::string(message));
  }
};

/// ONNX's parser recurses without a limit of its own.
void require_shallow(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); i += quoted && text[i] == '\\' ? 2 : 1) {
    quoted = quoted != (text[i] == '"');
    if (quoted) continue;
    if (text[i] == '#') i = std::min(text.find('\n', i), text.size() - 1);
    if (text[i] == '{' || text[i] == '(')
      require(++depth < kMaxMessageDepth, "its graphs are nested too deeply");
    if (text[i] == '}' || text[i] == ')') depth = std::max(depth - 1, 0);
  }
}

// Each of these gives the first error, or nothing.

std::string parse_onnx_syntax(const std::string& text, onnx::ModelProto& proto) {
  require_shallow(text);
  const ClassicLocale locale;
  try {
    const auto status = onnx::OnnxParser::Parse(proto, text.c_str());
    return status.IsOK() ? "" : status.ErrorMessage();
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string parse_protobuf_text(const std::string& text, onnx::ModelProto& proto) {
  FirstError errors;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(kMaxMessageDepth);
  return parser.ParseFromString(text, &proto) ? "" : errors.text;
}

std::string parse_any(const std::string& text, onnx::ModelProto& proto) {
  constexpr const char* kBlanks = " \t\r\n";
  size_t first = text.find_first_not_of(kBlanks);
  while (first != std::string::npos && text[first] == '#')
    first = text.find_first_not_of(kBlanks, text.find('\n', first));
  first = std::min(first, text.size());
  if (text[first] == '{')
    return std::string(google::protobuf::util::JsonStringToMessage(text, &proto).message());
  const bool has_signature = text[first] == '<' || text.find("=>", first) < text.find('{', first);
  return has_signature ? parse_onnx_syntax(text, proto) : parse_protobuf_text(text, proto);
}

}  // namespace

void parse_text(std::string_view text, onnx::ModelProto& proto) {
  proto.Clear();
  const std::string error = parse_any(std::string(without_byte_order_mark(text)), proto);
  require(error.empty(), "it is text, but not an ONNX model: {}", printable(error.substr(0, 300)));
}

Module read_onnx_as_text(const Bytes& file, const Path& path) {
  onnx::ModelProto proto;
  parse_text(file.view, proto);
  return read_module(proto, weights_beside(file, path));
}

Module read_onnx_text(const std::string& text) {
  onnx::ModelProto proto;
  const std::string error = parse_onnx_syntax(text, proto);
  require(error.empty(), "{}", error);
  return read_module(proto, {});
}

}  // namespace onnxkit
