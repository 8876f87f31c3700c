// What a page shows of single nodes, beyond the model itself.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace onnxkit {

struct Mark {
  /// "added", "removed" or "changed", against another model.
  std::string change{};
  std::vector<std::string> details{};
  /// Relative to the other model's values: what the node adds itself, and with all it inherits.
  std::optional<double> own_error{}, error{};
  std::optional<double> milliseconds{};
  std::string kernel{};
};

/// By the node's name, or else by an output's.
using Marks = std::map<std::string, Mark>;

}  // namespace onnxkit
