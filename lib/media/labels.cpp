#include "media/labels.hpp"

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "formats/json_file.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {
namespace {

std::vector<std::string> lines_of(std::string_view text) {
  refuse_placeholder(text);
  refuse_utf16(text);
  if (!is_utf8(text)) throw Error("it is not UTF-8 text", "save it as UTF-8, with one name a line");
  text = without_byte_order_mark(text);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  }
  return lines;
}

}  // namespace

Labels::Labels(const Path& path) {
  if (extension_of(path) == ".json") {
    read_json_file(path, [&](const nlohmann::json& config) {
      const auto names = config.find("id2label");
      for (size_t id = 0; names != config.end() && id < names->size(); ++id)
        names_.push_back(names->value(std::to_string(id), std::to_string(id)));
    });
    return;
  }
  lines_ = with_context([&] { return file_label(path); },
                        [&] { return lines_of(read_file(path).view); });
  std::ranges::remove_copy(lines_, std::back_inserter(names_), "");
}

const std::vector<std::string>* Labels::for_classes(int64_t count) const {
  if (std::ssize(names_) == count) return &names_;
  return std::ssize(lines_) == count ? &lines_ : nullptr;
}

}  // namespace onnxkit
