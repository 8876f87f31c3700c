// One node on its way into the next version of its operator.
#pragma once

#include <span>

#include "graph/graph.hpp"

namespace onnxkit {

/// New nodes go in front of the node and are written in `version`; later rules raise them in turn.
struct OpsetStep {
  Node& node;
  int64_t version;
  /// Where the model is going.
  int64_t target;

  Edge* constant(std::string_view role, const Weight& value) const;
  Edge* integers(std::string_view role, const Ints& values) const;
  Edge* op(const std::string& name, const std::vector<Edge*>& inputs,
           Attributes attributes = {}) const;
  /// Adds the node again on other inputs, without outputs, to take its place.
  Node& successor(const std::vector<Edge*>& inputs) const;
  /// Removes the node in favour of these values, which take over its outputs' names.
  void replace(const std::vector<Edge*>& results) const;

  /// Refuses an input that is missing.
  Edge* in(size_t input) const;
  bool wants(size_t output) const;
};

struct OpsetRule {
  int64_t version;
  std::vector<std::string_view> operators;
  void (*apply)(const OpsetStep&);
};

/// A version without a rule only adds types, or options whose defaults keep the old meaning.
std::span<const OpsetRule> upward_rules();

}  // namespace onnxkit
