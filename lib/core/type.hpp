#pragma once

#include "core/dims.hpp"

namespace onnxkit {

/// What is known about a value without running anything. Any part may be unknown.
struct Type {
  /// A layer around the innermost tensor.
  struct Container {
    enum Kind : std::uint8_t { Sequence, Optional, Map };
    Kind kind;
    DType key = DType::Undefined;  // of a map

    bool operator==(const Container&) const = default;
  };

  DType dtype = DType::Undefined;
  /// Nothing when even the rank is unknown.
  std::optional<Dims> shape{};
  /// Outermost first; empty for a plain tensor.
  std::vector<Container> containers{};

  bool is_tensor() const { return containers.empty(); }
  bool is(Container::Kind kind) const { return !is_tensor() && containers.front().kind == kind; }
  /// The type of what a container holds.
  Type element() const;
  Type inside(Container container) const;
  /// The shape, if this is a tensor whose type and sizes are all settled.
  std::optional<Shape> static_shape() const;

  bool operator==(const Type&) const = default;
};

/// A sequence's type has no shape, since its tensors may differ.
Type type_of(const Value& value);

/// "float32[batch,3]", "sequence<int64>"
std::string to_string(const Type& type);

/// The reverse of that, for a type whose sizes are numbers and names.
Type parse_type(std::string_view text);

/// "1,3,224,224", "1x3x224x224", "[1,3,224,224]" or "batch,3,224,224".
Dims parse_shape(std::string_view text);

}  // namespace onnxkit
