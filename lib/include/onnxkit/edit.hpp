// Surgery on a model. The result is checked, and a failure writes nothing.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnxkit/model.hpp"
#include "onnxkit/report.hpp"

namespace onnxkit {

struct Edits {
  /// Each as "OLD=NEW", of a tensor or else a node. The other lists may use either name.
  std::vector<std::string> rename{};
  std::vector<std::string> add_outputs{};
  std::vector<std::string> remove_outputs{};
  /// By name or by output. Their readers get what they were given.
  std::vector<std::string> remove_nodes{};
  /// Each as "INPUT=1,2,3", which makes the input a constant.
  std::vector<std::string> values{};
  /// Each as "KEY=VALUE".
  std::vector<std::string> metadata{};
};

ONNXKIT_API Report edit(const Model& model, const std::filesystem::path& path, const Edits& edits);

/// Feeds outputs of `first` to inputs of `second`, each as "OUTPUT=INPUT". With none given, the
/// only output goes to the only input, or else each to the input of its name.
ONNXKIT_API Report merge(const Model& first, const Model& second, const std::filesystem::path& path,
                         const std::vector<std::string>& connections = {});

}  // namespace onnxkit
