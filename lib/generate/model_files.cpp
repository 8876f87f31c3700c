#include "generate/model_files.hpp"

#include <map>

#include "core/text.hpp"
#include "generate/model_config.hpp"

namespace onnxkit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMergedDecoder = "decoder_model_merged";
constexpr std::string_view kEncoder = "encoder_model";

/// What cannot be looked at counts as missing.
fs::file_status status_of(const Path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

using ModelsByStem = std::map<std::string, Path>;

/// As everywhere, a .onnx file goes before a .okm file.
ModelsByStem models_in(const Path& folder) {
  ModelsByStem models;
  std::error_code ignored;
  for (const Path& file : fs::directory_iterator(folder, ignored)) {
    if (extension_of(file) == ".onnx") models[file.stem()] = file;
    if (extension_of(file) == ".okm") models.emplace(file.stem(), file);
  }
  return models;
}

std::optional<Path> decoder_in(const Path& folder) {
  ModelsByStem models = models_in(folder);
  for (const std::string& usual :
       {genai_decoder_name(folder), std::string("model"), std::string(kMergedDecoder)}) {
    if (models.contains(usual)) return models[usual];
  }
  const auto is_merged = [](const auto& model) { return model.first.starts_with(kMergedDecoder); };
  const bool has_merged = std::ranges::any_of(models, is_merged);
  std::erase_if(models, [&](const auto& model) {
    return model.first.starts_with(kEncoder) || (has_merged && !is_merged(model));
  });
  if (models.empty()) return std::nullopt;
  if (models.size() == 1) return models.begin()->second;
  std::vector<std::string> names;
  for (const auto& [stem, file] : models) names.push_back(printable(file.filename().string()));
  throw Error(str("{} has several models: {}", file_label(folder), join(names, ", ")),
              "give the path of one");
}

Path decoder_at(const Path& path) {
  if (!fs::exists(status_of(path)))
    throw Error(str("there is no folder or file {}", file_label(path)), "check the path");
  if (!fs::is_directory(status_of(path))) return path;
  for (const Path& folder : {path, path / kHubFolder}) {
    if (auto found = decoder_in(folder)) return *found;
  }
  throw Error(
      str("{} has no decoder, such as model.onnx or {}.onnx", file_label(path), kMergedDecoder),
      "export one, as with optimum-cli export onnx");
}

}  // namespace

ModelFiles::ModelFiles(const Path& path) : decoder_(decoder_at(path)) {}

Path ModelFiles::encoder() const {
  const Path folder = folder_of(decoder_);
  std::string stem = decoder_.stem();
  if (!stem.starts_with(kMergedDecoder)) stem = kMergedDecoder;
  stem.replace(0, kMergedDecoder.size(), kEncoder);
  Path twin = folder / (stem + decoder_.extension().string());
  if (fs::exists(status_of(twin))) return twin;
  ModelsByStem models = models_in(folder);
  for (const std::string& name : {stem, std::string(kEncoder)}) {
    if (models.contains(name)) return models[name];
  }
  throw Error(str("the decoder needs an encoder, but there is no {}", file_label(twin)),
              "copy it from the same export");
}

Path ModelFiles::tokenizer() const {
  if (auto found = find("tokenizer.json")) return *found;
  throw Error(str("there is no tokenizer.json beside {}", file_label(decoder_)),
              "copy it from the folder that the model was exported from");
}

std::optional<Path> ModelFiles::find(const Path& name) const { return file_beside(decoder_, name); }

}  // namespace onnxkit
