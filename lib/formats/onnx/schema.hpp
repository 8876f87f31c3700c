// What the specification says about each operator's inputs, outputs and attributes. The first call
// loads libonnx and sets up its registry, in about 30 ms, so running a .okm file calls none of
// this.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

struct Schema {
  struct Parameter {
    enum Count : std::uint8_t { One, Optional, Many };
    std::string name;
    /// A key of `types`. Parameters of one key have one type, unless they are `mixed`.
    std::string type;
    Count count = One;
    bool mixed = false;
  };
  struct Setting {
    /// The first eight are in the order of Attribute::Content.
    enum Kind : std::uint8_t {
      Int,
      Float,
      String,
      Ints,
      Floats,
      Strings,
      Tensor,
      Type,
      Graph,
      Other
    };
    Kind kind;
    bool required = false;
    std::optional<Attribute::Content> fallback{};
    /// Whether libonnx does not know it yet.
    bool is_recent = false;
  };
  struct Types {
    TypeSet tensors{}, sequences{}, optional_tensors{}, optional_sequences{};
    bool has_maps = false;

    /// True as well where too little is known.
    bool allow(const Type& type) const;
  };

  std::string op;
  int64_t since;
  std::vector<Parameter> inputs{}, outputs{};
  std::map<std::string, Setting, std::less<>> settings{};
  std::map<std::string, Types> types{};
  bool is_deprecated = false;
  /// Whether libonnx defines the operator by others.
  bool is_function = false;
  /// Whether libonnx does not know this version yet.
  bool is_recent = false;

  /// Null past the end. The last may stand for any number.
  static const Parameter* at(const std::vector<Parameter>& parameters, size_t index);
};

/// The version of the operator that holds in this opset, or null.
const Schema* schema_of(std::string_view op, int64_t opset);

/// The names of all operators of the standard domains, sorted.
Strings standard_operators();

/// Oldest first; empty for a name that is not standard.
const std::vector<Schema>& versions_of(std::string_view op);

/// Whether the node would mean the same without the attribute.
bool is_default(const Node& node, const Attribute& attribute);

/// The function by which libonnx defines the node's operator, or null if there is none. Some depend
/// on the inputs' types, and are null while those are unknown.
std::shared_ptr<const Function> standard_function(const Node& node);

}  // namespace onnxkit
