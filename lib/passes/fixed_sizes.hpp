#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// A size that the inputs declare open, but that some node takes at one value only.
struct FixedSize {
  std::string name;
  int64_t value;
  std::string node;
};

std::vector<FixedSize> sizes_fixed_inside(const Module& module);

/// "the size 'batch' is declared open, but node 'r' (Reshape) fixes it at 1"
std::string to_string(const FixedSize& size);

}  // namespace onnxkit
