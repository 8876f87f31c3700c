// Each standard operator as a C++ method that serves all of its versions.
#pragma once

#include <map>

#include "graph/graph.hpp"

namespace onnxkit {

struct Signature {
  struct Input {
    std::string name;
    bool required;
  };
  struct Setting {
    enum Kind : std::uint8_t {
      Integer,
      Real,
      Text,
      Integers,
      Reals,
      Texts,
      Tensor,
      ElementType,
      Graph
    };
    Kind kind;
    /// Required in every version, so that an empty list is a value too.
    bool required;
  };

  std::string op;
  std::vector<Input> inputs{};
  /// Whether the last input stands for any number.
  bool variadic = false;
  /// In the order of their struct.
  std::vector<std::pair<std::string, Setting>> settings{};
  size_t least_outputs = 1, most_outputs = 1;
};

const std::map<std::string, Signature>& signatures();

}  // namespace onnxkit
