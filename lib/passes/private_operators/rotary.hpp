// Rotary position embedding, which is an operator of its own and a part of others.
#pragma once

#include "passes/translation.hpp"

namespace onnxkit {

struct Rotation {
  /// Both broadcast against the pairs of the heads that are turned.
  Term cosines, sines;
  /// A head's first `2 * pairs` elements turn, and any others stay.
  int64_t pairs;
  /// Whether partners are neighbours, or lie `pairs` apart.
  bool interleaved;

  /// Input `table` has the cosines and the next one the sines, in a row for each position.
  /// `positions` is [batch, length], and the heads will be on `head_axis`.
  static Rotation at(Translation& t, Term positions, size_t table, int64_t head_axis,
                     bool interleaved);

  /// `heads` has four axes, and `depth` elements along the last.
  Term turn(Translation& t, Term heads, int64_t depth) const;
};

/// The indices, with each negative one beyond any axis. Gather would count it from the back.
Term from_the_front(Translation& t, Term indices);

}  // namespace onnxkit
