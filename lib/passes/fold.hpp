#pragma once

#include "graph/module.hpp"

namespace onnxkit {

enum class Growth : std::uint8_t {
  /// For a file: a result may not be larger than the weights that it makes unnecessary.
  Never,
  /// For running: a result may be of any size.
  Allowed,
  /// The same, but a quantised weight stays so.
  UnlessQuantised,
};

/// Turns nodes whose results follow from constants into initializers, using the facts that `infer`
/// left. Large results are computed only when read. Returns the number of nodes folded.
int64_t fold_constants(Module& module, Growth growth);

}  // namespace onnxkit
