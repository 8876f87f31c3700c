#pragma once

#include <map>

#include "graph/module.hpp"

namespace onnxkit {

struct Project {
  /// Text by file name.
  std::map<std::string, std::string> files;
  std::string weight_file;
  Module weights;
};

/// A CMake project with the model as a class. The graph needs its facts, and no dead code.
Project project_for(const Module& module, const std::string& name);

}  // namespace onnxkit
