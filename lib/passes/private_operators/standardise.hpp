// The steps by which a model comes to have standard operators only.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

struct OpsetNeed {
  int64_t opset;
  /// In words.
  std::string node;
};

/// Translates what the module's opset can express. Returns the highest need among the rest.
std::optional<OpsetNeed> spell_out_private_operators(Module& module);

/// Refuses the first private operator that is left, and else drops their domains.
void require_standard(Module& module);

}  // namespace onnxkit
