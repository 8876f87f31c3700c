#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Whether it is proved that each row of every output follows from the same row of the `batched`
/// inputs alone, so that rows may be run in any portions. The values tell the inputs' other sizes.
bool has_independent_rows(Module module, std::span<const NamedValue> batched,
                          std::span<const NamedValue> others);

}  // namespace onnxkit
