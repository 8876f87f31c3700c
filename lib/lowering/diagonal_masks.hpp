// A causal mask or a window depends only on how far a key is from its query. Each row is then the
// one above it, moved by a step, and one line holds them all:
//
//     distance   -3 -2 -1  0  1  2  3
//     line        1  1  1  1  0  0  0
//     query 0              1  0  0  0
//     query 1           1  1  0  0
//     query 2        1  1  1  0
#pragma once

#include "lowering/lowering.hpp"

namespace onnxkit {

/// Builds that line, for the distances from `-queries` to `keys - 1`, in front of the match.
/// Null if the mask is not known to be of this kind.
Edge* line_of_mask(Lowering& lowering, const Match& m, Edge* mask, const Dim& queries,
                   const Dim& keys);

}  // namespace onnxkit
