#include "generate/model_config.hpp"

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace onnxkit {
namespace {

using nlohmann::json;
using Keys = std::initializer_list<const char*>;

/// Objects of several files, of which the first to have a setting decides.
class Settings {
 public:
  /// Adds the objects at these JSON pointers, as far as the file has them.
  void add(const std::optional<Path>& file, Keys pointers) {
    if (!file) return;
    const auto root = std::make_shared<const json>(with_context(
        [&] { return file_label(*file); },
        [&] {
          json parsed = json::parse(read_file(*file).view, nullptr, /*allow_exceptions=*/false);
          require(parsed.is_object(), "it does not hold a JSON object");
          return parsed;
        }));
    for (const char* pointer : pointers) {
      if (const json::json_pointer place(pointer); root->contains(place))
        sections_.push_back({*file, {root, &root->at(place)}});
    }
  }

  /// A number or a list of them, under any of the names that architectures have for it.
  Ints numbers(Keys keys) const {
    for (const auto& [file, object] : sections_) {
      for (const char* key : keys) {
        const auto found = object->find(key);
        if (found == object->end() || found->empty()) continue;
        Ints values;
        for (const json& item : *found) {
          require(item.is_number_integer(), "{}: {} is not an integer", file_label(file), key);
          values.push_back(item.get<int64_t>());
        }
        return values;
      }
    }
    return {};
  }

  /// Some architectures write a negative number for none.
  std::optional<int64_t> number(Keys keys) const {
    const Ints values = numbers(keys);
    return values.size() == 1 && values[0] >= 0 ? std::optional(values[0]) : std::nullopt;
  }

  std::optional<std::string> text(const char* key) const {
    for (const auto& [file, object] : sections_) {
      const auto found = object->find(key);
      if (found != object->end() && found->is_string()) return found->get<std::string>();
    }
    return std::nullopt;
  }

 private:
  struct Section {
    Path file;
    std::shared_ptr<const json> object;
  };
  std::vector<Section> sections_;
};

constexpr const char* kGenAiFile = "genai_config.json";

void read_heads(const Settings& settings, ModelConfig& config) {
  const auto query_heads = settings.number(
      {"num_attention_heads", "decoder_attention_heads", "num_heads", "n_heads", "n_head"});
  const auto width = settings.number({"hidden_size", "d_model", "n_embd"});
  config.heads = settings.number({"num_key_value_heads", "num_kv_heads"});
  config.head_size = settings.number({"head_size", "head_dim", "d_kv"});
  if (!config.heads) config.heads = query_heads;
  if (!config.head_size && width && query_heads > 0) config.head_size = *width / *query_heads;
}

std::map<std::string, std::string> read_usual_names(const ModelFiles& files) {
  Settings inputs;
  inputs.add(files.find(kGenAiFile), {"/model/decoder/inputs"});
  std::map<std::string, std::string> names;
  for (const char* usual : {"input_ids", "attention_mask", "position_ids"}) {
    if (const auto name = inputs.text(usual)) names[*name] = usual;
  }
  return names;
}

std::optional<std::string> read_end_token_text(const ModelFiles& files) {
  Settings tokenizer;
  tokenizer.add(files.find("tokenizer_config.json"), {"", "/eos_token"});
  const auto text = tokenizer.text("eos_token");
  return text ? text : tokenizer.text("content");
}

}  // namespace

ModelConfig ModelConfig::read(const ModelFiles& files) {
  Settings settings;
  settings.add(files.find(kGenAiFile), {"/model", "/model/decoder"});
  settings.add(files.find("generation_config.json"), {""});
  settings.add(files.find("config.json"), {"", "/text_config", "/decoder"});
  ModelConfig config{.end_tokens = settings.numbers({"eos_token_id"}),
                     .start_token = settings.number({"decoder_start_token_id"}),
                     .forced_first_token = settings.number({"forced_bos_token_id"}),
                     .context = settings.number({"context_length", "max_position_embeddings",
                                                 "n_positions", "max_seq_len", "n_ctx"}),
                     .usual_names = read_usual_names(files)};
  if (config.end_tokens.empty()) config.end_token_text = read_end_token_text(files);
  read_heads(settings, config);
  return config;
}

std::string genai_decoder_name(const Path& folder) {
  std::error_code ignored;
  if (!std::filesystem::exists(folder / kGenAiFile, ignored)) return {};
  Settings decoder;
  decoder.add(folder / kGenAiFile, {"/model/decoder"});
  return Path(decoder.text("filename").value_or("")).stem();
}

}  // namespace onnxkit
