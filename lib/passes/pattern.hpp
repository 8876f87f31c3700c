// Rewrites that read as formulas: a pattern, a guard and a replacement.
#pragma once

#include <functional>
#include <memory>

#include "graph/graph.hpp"
#include "passes/facts.hpp"

namespace onnxkit {

class Pattern {
 public:
  /// Any edge; the same one wherever this pattern recurs.
  Pattern();
  /// The first output of an operator whose leading inputs match. Add and Mul match either way
  /// round.
  Pattern(std::string op, std::vector<Pattern> inputs);
  static Pattern constant();
  /// A constant of one element that does not raise its neighbour's rank.
  static Pattern scalar();

  /// The same node, which others may read too. It then stays in the graph for them.
  Pattern shared() const;
  /// The same node, which the replacement has again on the same input, and with it all its checks.
  Pattern rebuilt() const;

  friend Pattern operator+(const Pattern& a, const Pattern& b) { return {"Add", {a, b}}; }
  friend Pattern operator-(const Pattern& a, const Pattern& b) { return {"Sub", {a, b}}; }
  friend Pattern operator*(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
  friend Pattern operator/(const Pattern& a, const Pattern& b) { return {"Div", {a, b}}; }
  /// Either of the two.
  friend Pattern operator|(const Pattern& a, const Pattern& b);
  /// A `scalar` that is `value`, to the precision of its type.
  friend Pattern near(double value);

 private:
  friend class Match;
  struct Term;

  explicit Pattern(Term term);

  std::shared_ptr<const Term> term_;
};

Pattern near(double value);

/// Where a pattern fits, and the means to build its replacement in front of that place.
class Match {
 public:
  /// New nodes get the root's opset, or `opset` if it is given.
  explicit Match(Node& root, std::optional<int64_t> opset = {})
      : root_(root), opset_(opset.value_or(root.opset)) {}

  /// Offers each way in which the pattern fits, until `accept` takes one. A way in which an inner
  /// value is also used elsewhere, by a subgraph or as an output, does not count; nor does one
  /// that would drop a node which `checks_data`, or take in a lowered one.
  bool find(const Pattern& pattern, FunctionRef<bool()> accept);

  Node& root() const { return root_; }
  Edge& result() const { return root_.output(); }
  int64_t opset() const { return opset_; }
  bool has(const Pattern& pattern) const { return bound(pattern) != nullptr; }
  Edge* operator[](const Pattern& pattern) const { return bound(pattern); }
  Node& node(const Pattern& pattern) const { return *bound(pattern)->producer; }

  Edge* build(std::string op, const std::vector<Edge*>& inputs, Attributes attributes = {}) const;
  Edge* constant(const Weight& weight, std::string_view role) const;
  Edge* integers(const Ints& values, std::string_view role) const {
    return constant(vector_of(values), role);
  }

 private:
  Edge* bound(const Pattern& pattern) const;
  bool fit(const Pattern& pattern, Edge* edge, FunctionRef<bool()> then);
  bool fit_node(const Pattern::Term& term, const Node& node, FunctionRef<bool()> then);
  bool fit_inputs(const Pattern::Term& term, const Node& node, size_t index, size_t swap,
                  FunctionRef<bool()> then);
  bool is_self_contained() const;

  Node& root_;
  int64_t opset_;
  std::vector<std::pair<const Pattern::Term*, Edge*>> bindings_;
};

struct Rule {
  Pattern pattern;
  /// Returns the edge that replaces the match, or null to decline before building anything.
  std::function<Edge*(const Match&)> rewrite;
};
using Rules = std::vector<Rule>;

/// One sweep over the graph and its subgraphs, on the facts that `infer` left. Returns the number
/// of rewrites.
int64_t apply_rules(Graph& graph, const Rules& rules, std::optional<int64_t> opset = {});

/// Puts `replacement` in the place of the node's first output, and removes what only that needed.
/// A new edge takes over the old one's name.
void replace_node(Node& node, Edge& replacement);

}  // namespace onnxkit
