#pragma once

#include <vector>

#include "core/files.hpp"

namespace onnxkit {

/// The names of a model's classes.
class Labels {
 public:
  Labels() = default;
  /// From a file with one a line, or from the `id2label` of a JSON file.
  explicit Labels(const Path& path);

  /// Null unless there are that many: a list that is off by one would give wrong names in silence.
  const std::vector<std::string>* for_classes(int64_t count) const;
  int64_t size() const { return std::ssize(names_); }

 private:
  std::vector<std::string> names_;
  /// With the blank lines, which a vocabulary may count.
  std::vector<std::string> lines_;
};

}  // namespace onnxkit
