// Rotary position embedding: each pair of elements is turned by an angle of its own.
#pragma once

#include "core/integer.hpp"

namespace onnxkit {

struct Rotary {
  int64_t pairs;
  /// Whether partners are neighbours, or lie `pairs` apart.
  bool interleaved = false;
  /// How far behind the first partner's cosine and sine the second finds its own.
  int64_t table_step = 0;

  /// Reads and writes `2 * pairs` floats.
  void turn(const float* x, const float* cosines, const float* sines, float* y) const;
};

}  // namespace onnxkit
