#pragma once

#include "graph/module.hpp"

namespace onnxkit {

enum class Growth : std::uint8_t {
  /// For a file: results may not be larger than the weights that they make unnecessary, but for
  /// `spare_bytes` in all.
  Never,
  /// For running: a result may be of any size.
  Allowed,
  /// The same, but a quantised weight stays so.
  UnlessQuantised,
};

/// Turns nodes whose results follow from constants into initializers, using the facts that `infer`
/// left. Large results are computed only when read. Returns the number of nodes folded.
int64_t fold_constants(Module& module, Growth growth, int64_t spare_bytes = 0);

}  // namespace onnxkit
