// Matching the caller's values to a graph's inputs.
#pragma once

#include <unordered_map>

#include "graph/graph.hpp"

namespace onnxkit {

class InputBinder {
 public:
  explicit InputBinder(const Graph& graph);

  bool has(std::string_view name) const { return places_.contains(name); }

  /// Puts each value in its input's place, and null in the others. Refuses a name that is repeated
  /// or is no input's.
  void place(std::span<const NamedValue> given, std::vector<const Value*>& values) const;

  /// Refuses a value that does not have its input's type or fixed sizes, and one that is missing
  /// but has no default. A missing optional becomes an empty one.
  void check(std::vector<const Value*>& values) const;

 private:
  const Graph& graph_;
  std::unordered_map<std::string_view, size_t> places_;
};

}  // namespace onnxkit
