// One HTML page to explore a model's graph. It takes Graphviz's `dot` program to make.
#pragma once

#include <filesystem>

#include "onnxkit/report.hpp"
#include "onnxkit/session.hpp"

namespace onnxkit {

struct ViewOptions {
  InputSizes sizes{};
  /// Whether to run the model and show each node's time: on `files`, which are as for
  /// `read_inputs`, and on seeded values for the other inputs.
  bool profile = false;
  std::vector<std::string> files{};
  SessionOptions session{};
};

/// The model need not be valid.
ONNXKIT_API Report view(const std::filesystem::path& model, const std::filesystem::path& page,
                        const ViewOptions& options = {});

}  // namespace onnxkit
