// Names and values as C++.
#pragma once

#include <optional>
#include <set>

#include "graph/attributes.hpp"

namespace onnxkit {

/// Hands out identifiers that are valid, free of keywords and macros, and different.
class Identifiers {
 public:
  std::string fresh(std::string_view wanted);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> last_suffix_;
};

std::string string_literal(std::string_view text);
std::string float_literal(float number);
std::string dtype_literal(DType dtype);

/// The C++ type of the elements, if there is one.
std::optional<std::string> element_type(DType dtype);

/// The elements of a short tensor, if they can be written exactly.
std::optional<Strings> element_literals(const Weight& weight);

/// "{a, b}"
std::string braced(const Strings& items);

/// Breaks a long line of code after commas.
std::string wrapped(const std::string& code, const std::string& indent);

}  // namespace onnxkit
