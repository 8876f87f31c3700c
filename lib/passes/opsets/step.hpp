// One node on its way into the next version of its operator, or the one before.
#pragma once

#include <span>

#include "graph/graph.hpp"

namespace onnxkit {

/// New nodes go in front of the node and are written in `version`; later rules move them in turn.
struct OpsetStep {
  Node& node;
  int64_t version;
  /// Where the model is going.
  int64_t target;
  mutable bool is_replaced = false;

  Edge* constant(std::string_view role, const Weight& value) const;
  Edge* integers(std::string_view role, const Ints& values) const;
  Edge* op(const std::string& name, const std::vector<Edge*>& inputs, Attributes attributes = {},
           std::optional<int64_t> opset = {}) const;
  Edge* cast(Edge* x, DType to) const;
  /// Adds the node again on other inputs, without outputs, to take its place.
  Node& successor(const std::vector<Edge*>& inputs) const;
  /// Removes the node in favour of these values, which take over its outputs' names.
  void replace(const std::vector<Edge*>& results) const;

  /// Removes the inputs at the end that are left out, and the outputs there.
  void drop_unused_ends() const;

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
std::span<const OpsetRule> downward_rules();

/// The one for the node's operator and opset, or null.
const OpsetRule* rule_for(std::span<const OpsetRule> rules, const Node& node);

/// Opset 11 was the first with negative axes.
void count_axes_from_the_front(const OpsetStep& s);

/// The nodes that cannot move, and why.
class Obstacles {
 public:
  void add(const Node& node, const std::string& why);
  bool has(const Node& node) const { return nodes_.contains(&node); }
  /// Unless there are none.
  void refuse(int64_t opset) const;

 private:
  std::set<const Node*> nodes_;
  std::map<std::string, Strings> by_reason_;
};

}  // namespace onnxkit
