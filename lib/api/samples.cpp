#include "api/samples.hpp"

#include "api/input_reader.hpp"
#include "core/notes_once.hpp"
#include "core/text.hpp"

namespace onnxkit {
namespace {

/// Sorts as people do: each number gets its count of digits in front, and loses its leading zeros.
std::string natural_key(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  std::string key;
  while (!name.empty()) {
    const std::string_view words = name.substr(0, name.find_first_of(kDigits));
    name.remove_prefix(words.size());
    std::string_view number = name.substr(0, name.find_first_not_of(kDigits));
    name.remove_prefix(number.size());
    key += words;
    if (number.empty()) break;
    number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
    key += str("{:04}{}", number.size(), number);
  }
  return key;
}

}  // namespace

std::vector<Path> files_in(const Path& folder) {
  std::vector<std::pair<std::string, std::string>> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (std::error_code ignored; !entry.is_directory(ignored) && !name.starts_with('.'))
      names.emplace_back(natural_key(name), name);
  }
  require(!error, "cannot read the folder {}: {}", file_label(folder), lower_case(error.message()));
  require(!names.empty(), "the folder {} has no files", file_label(folder));
  std::ranges::sort(names);
  std::vector<Path> files;
  for (const auto& [key, name] : names) files.emplace_back(name);
  return files;
}

std::vector<Sample> samples_in(const Model& model, const Path& path, const InputOptions& options,
                               const Strings& shared) {
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(path, error);
  require(!error, "cannot read {}: {}", file_label(path), error.message());
  const auto reader =
      std::make_shared<const InputReader>(model, shared, options, InputReader::Positions::Unnoted);
  const auto notes = std::make_shared<NotesOnce>();
  std::vector<Sample> samples;
  for (const Path& name : is_folder ? files_in(path) : std::vector<Path>(1)) {
    const Path file = is_folder ? path / name : path;
    samples.push_back({.label = file_label(file), .read = [=] {
                         std::vector<NamedValue> values;
                         notes->say(hold_notes([&] { values = reader->read(file).whole(); }));
                         return values;
                       }});
  }
  return samples;
}

}  // namespace onnxkit
