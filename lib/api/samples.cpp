#include "api/samples.hpp"

#include <set>

namespace onnxkit {

std::vector<Sample> samples_in(const Model& model, const Path& path, const Strings& shared) {
  std::error_code error;
  std::set<Path> files;
  if (std::filesystem::is_directory(path, error)) {
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
      if (!entry.is_directory() && !entry.path().filename().string().starts_with('.'))
        files.insert(entry.path());
    }
  } else if (!error) {
    files.insert(path);
  }
  require(!error, "cannot read {}: {}", file_label(path), error.message());
  require(!files.empty(), "the folder {} has no files", file_label(path));
  std::vector<Sample> samples;
  for (const Path& file : files) {
    Strings arguments = shared;
    arguments.push_back(file);
    samples.push_back({.label = file_label(file),
                       .read = [=] { return read_numbered_inputs(model, arguments); }});
  }
  return samples;
}

}  // namespace onnxkit
