// Reading the text forms of ONNX.

#include "core/annex.hpp"
#include "core/limits.hpp"
#include "core/unicode.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/reader.hpp"

namespace onnxkit {
namespace {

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

Annex::Syntax syntax_of(const std::string& text) {
  constexpr const char* kBlanks = " \t\r\n";
  size_t first = text.find_first_not_of(kBlanks);
  while (first != std::string::npos && text[first] == '#')
    first = text.find_first_not_of(kBlanks, text.find('\n', first));
  first = std::min(first, text.size());
  if (text[first] == '{') return Annex::Syntax::Json;
  const bool has_signature = text[first] == '<' || text.find("=>", first) < text.find('{', first);
  return has_signature ? Annex::Syntax::Onnx : Annex::Syntax::Protobuf;
}

/// `explain` words the parser's complaint for the user.
std::string parse(const std::string& text, Annex::Syntax syntax,
                  FunctionRef<std::string(std::string_view)> explain) {
  if (syntax == Annex::Syntax::Onnx) require_shallow(text);
  const Annex& library = annex();
  try {
    return library.parse(text, syntax);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(explain(error.what()));
  }
}

}  // namespace

std::string parse_text(std::string_view text) {
  const std::string content(without_byte_order_mark(text));
  return parse(content, syntax_of(content), [](std::string_view why) {
    return str("it is text, but not an ONNX model: {}", printable(why.substr(0, 300)));
  });
}

Module read_onnx_as_text(const Bytes& file, const Path& path) {
  return read_onnx_message(parse_text(file.view), weights_beside(file, path));
}

Module read_onnx_text(const std::string& text) {
  const auto as_it_is = [](std::string_view why) { return std::string(why); };
  return read_onnx_message(parse(text, Annex::Syntax::Onnx, as_it_is), {});
}

}  // namespace onnxkit
