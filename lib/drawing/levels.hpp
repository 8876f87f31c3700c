// The arrows within each box of an outline.
#pragma once

#include "drawing/outline.hpp"

namespace onnxkit {

/// Places count through the box's children, and then through its stubs.
struct Level {
  /// Stands for values that come from outside the box, or leave it.
  struct Stub {
    bool leaves;
    std::vector<const Edge*> values;
  };
  struct Arrow {
    size_t from, to;
    /// The first of those that it carries.
    const Edge* value;
  };

  std::vector<Stub> stubs;
  std::vector<Arrow> arrows;
  /// What a place gives to many, or takes from many, is noted on those in place of an arrow.
  std::vector<Arrow> far_sources, far_targets;
};

/// By the boxes' indices.
std::vector<Level> levels_of(const Outline& outline);

}  // namespace onnxkit
