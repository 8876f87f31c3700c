#pragma once

#include <functional>

#include "graph/attributes.hpp"

namespace onnxkit {

/// The inputs for one run. They are read when they are needed, so that any number fit in memory.
struct Sample {
  /// For messages: its file.
  std::string label;
  std::function<std::vector<NamedValue>()> read;
};

}  // namespace onnxkit
