#include "media/tokenizer/post_processors.hpp"

#include "core/text.hpp"

namespace onnxkit::tokenizing {
namespace {

Frame read_byte_level(Settings& settings) {
  // It changes only offsets.
  settings.ignore({"add_prefix_space", "trim_offsets", "use_regex"});
  return {};
}

Frame read_bert(Settings& settings) {
  return {.before = {settings.id_in_pair("cls")}, .after = {settings.id_in_pair("sep")}};
}

Frame read_roberta(Settings& settings) {
  settings.ignore({"add_prefix_space", "trim_offsets"});
  return read_bert(settings);
}

Frame read_template(Settings& settings) {
  constexpr std::size_t kMostIds = 1024;
  std::map<std::string, Ids> special;
  settings.read_members("special_tokens", [&](const std::string& name, Settings& token) {
    token.ignore({"id", "tokens"});
    special[name] = token.ids("ids");
  });
  Frame frame;
  int texts = 0;
  settings.ignore({"pair"});
  settings.read_list("single", [&](Settings& item) {
    const bool is_text = item.has("Sequence");
    item.read_object(is_text ? "Sequence" : "SpecialToken", [&](Settings& part) {
      part.ignore({"type_id"});
      const std::string name = part.text("id");
      if (is_text) {
        require(name == "A", "a single text is 'A', not {}", quote(name));
        ++texts;
        return;
      }
      require(special.contains(name), "{} is not among the 'special_tokens'", quote(name));
      Ids& side = texts == 0 ? frame.before : frame.after;
      side.insert(side.end(), special[name].begin(), special[name].end());
      require(side.size() <= kMostIds, "it adds more than {} tokens", kMostIds);
    });
  });
  require(texts == 1, "a template that has the text {} times is not supported", texts);
  return frame;
}

bool adds_tokens(const Frame& frame) { return !frame.before.empty() || !frame.after.empty(); }

}  // namespace

Frame read_post_processor(Settings& file) {
  const std::map<std::string_view, Frame (*)(Settings&)> readers = {
      {"BertProcessing", read_bert},
      {"ByteLevel", read_byte_level},
      {"RobertaProcessing", read_roberta},
      {"TemplateProcessing", read_template},
  };
  Frame frame;
  file.read_steps("post_processor", "processors", [&](Settings& step) {
    const auto read = step.choose("type", readers);
    Frame next = read(step);
    if (read == read_byte_level) return;
    // Hugging Face would take the parts of the first one's result for a pair of texts.
    require(!adds_tokens(frame), "{} after a step that adds tokens is not supported",
            step.text("type"));
    frame = std::move(next);
  });
  return frame;
}

}  // namespace onnxkit::tokenizing
