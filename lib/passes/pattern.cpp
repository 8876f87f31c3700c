#include "passes/pattern.hpp"

#include <cmath>

#include "graph/edit.hpp"
#include "graph/module.hpp"
#include "ops/table.hpp"
#include "passes/infer.hpp"

namespace onnxkit {

struct Pattern::Term {
  enum Kind : std::uint8_t { Any, Constant, Scalar, Operation, Either };

  Kind kind = Any;
  std::string op{};
  std::vector<Pattern> parts{};
  std::optional<double> value{};
  bool shared = false;
  bool rebuilt = false;
};

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}
Pattern::Pattern() : Pattern(Term{}) {}
Pattern::Pattern(std::string op, std::vector<Pattern> inputs)
    : Pattern(Term{Term::Operation, std::move(op), std::move(inputs)}) {}
Pattern Pattern::constant() { return Pattern(Term{Term::Constant}); }
Pattern Pattern::scalar() { return Pattern(Term{Term::Scalar}); }

Pattern Pattern::shared() const {
  Term term = *term_;
  term.shared = true;
  return Pattern(std::move(term));
}

Pattern Pattern::rebuilt() const {
  Term term = *term_;
  term.rebuilt = true;
  return Pattern(std::move(term));
}

Pattern operator|(const Pattern& a, const Pattern& b) {
  return Pattern(Pattern::Term{Pattern::Term::Either, "", {a, b}});
}

Pattern near(double value) {
  return Pattern(Pattern::Term{.kind = Pattern::Term::Scalar, .value = value});
}

namespace {

bool is_near(const Edge& edge, std::optional<double> wanted) {
  const auto value = scalar_value(&edge);
  if (!value || !wanted) return value.has_value();
  const int bits = bit_width(edge.type.dtype);
  const double narrow = bits == 32 ? 3e-7 : 1e-3;
  const bool exact = *wanted == std::round(*wanted) || !is_float(edge.type.dtype);
  const double slack = bits == 64 ? 1e-15 : narrow;
  return std::abs(*value - *wanted) <= (exact ? 0 : slack * std::abs(*wanted));
}

}  // namespace

Edge* Match::bound(const Pattern& pattern) const {
  for (const auto& [term, edge] : bindings_) {
    if (term == pattern.term_.get()) return edge;
  }
  return nullptr;
}

bool Match::find(const Pattern& pattern, FunctionRef<bool()> accept) {
  return !root_.outputs().empty() &&
         fit(pattern, &result(), [&] { return is_self_contained() && accept(); });
}

bool Match::fit(const Pattern& pattern, Edge* edge, FunctionRef<bool()> then) {
  using Term = Pattern::Term;
  const Term& term = *pattern.term_;
  if (edge == nullptr) return false;
  if (term.kind == Term::Operation &&
      (made_by(edge, term.op) == nullptr || &edge->producer->output() != edge))
    return false;
  if (const Edge* known = bound(pattern); known != nullptr && !term.value)
    return known == edge && then();
  if (term.kind == Term::Constant && !edge->is_initializer()) return false;
  if (term.kind == Term::Scalar && !is_near(*edge, term.value)) return false;
  bindings_.emplace_back(&term, edge);
  bool fits = false;
  if (term.kind == Term::Either) {
    fits = fit(term.parts[0], edge, then) || fit(term.parts[1], edge, then);
  } else {
    fits = term.kind == Term::Operation ? fit_node(term, *edge->producer, then) : then();
  }
  bindings_.pop_back();
  return fits;
}

bool Match::fit_node(const Pattern::Term& term, const Node& node, FunctionRef<bool()> then) {
  if (is_doubtful(node) || (node.checks_data && !term.rebuilt)) return false;
  // Before opset 7, broadcasting and much else meant something different.
  if (find_operator(node) == nullptr || (node.opset < 7 && domain_of(node.op).empty()))
    return false;
  const bool commutes = node.op == "Add" || node.op == "Mul" || node.op == "And" || node.op == "Or";
  return fit_inputs(term, node, 0, 0, then) || (commutes && fit_inputs(term, node, 0, 1, then));
}

bool Match::fit_inputs(const Pattern::Term& term, const Node& node, size_t index, size_t swap,
                       FunctionRef<bool()> then) {
  if (index == term.parts.size()) return then();
  Edge* input = node.input(index ^ swap);
  if (input != nullptr && term.parts[index].term_->kind == Pattern::Term::Scalar &&
      rank_of(*input) > 0) {
    const auto covers = [&](const Edge* other) {
      return other != nullptr && other != input && rank_of(*other) >= rank_of(*input);
    };
    if (std::ranges::none_of(node.inputs(), covers)) return false;
  }
  return fit(term.parts[index], input,
             [&] { return fit_inputs(term, node, index + 1, swap, then); });
}

bool Match::is_self_contained() const {
  const auto is_inside = [&](const Node* node) {
    return std::ranges::any_of(bindings_, [&](const auto& binding) {
      return binding.first->kind == Pattern::Term::Operation && binding.second->producer == node;
    });
  };
  for (const auto& [term, edge] : bindings_) {
    if (term->kind != Pattern::Term::Operation || term->shared) continue;
    if (edge->graph != &root_.graph()) return false;
    for (const Edge* output : edge->producer->outputs()) {
      if (output != &result() && !std::ranges::all_of(output->readers, is_inside)) return false;
    }
  }
  return true;
}

Edge* Match::build(std::string op, const std::vector<Edge*>& inputs, Attributes attributes) const {
  std::vector<Edge*> given = inputs;
  while (!given.empty() && given.back() == nullptr) given.pop_back();
  Node& node = root_.graph().add_node(std::move(op), opset_, given, &root_);
  node.attributes = std::move(attributes);
  node.add_output(str("{}/{}", result().name, node.op));
  infer_node(node);
  return &node.output();
}

Edge* Match::constant(const Weight& weight, std::string_view role) const {
  return &root_.graph().add_initializer(str("{}/{}", result().name, role), weight);
}

void replace_node(Node& node, Edge& replacement) {
  Edge& old = node.output();
  if (replacement.producer != nullptr && replacement.readers.empty() &&
      replacement.producer->name.empty()) {
    replacement.name = old.name;
    replacement.producer->name = node.name;
    replacement.type = old.type;
  }
  replace_uses(old, replacement);
  Graph& graph = node.graph();
  std::vector<Edge*> doubtful = {&old};
  while (!doubtful.empty()) {
    Node* producer = doubtful.back()->producer;
    doubtful.pop_back();
    if (producer == nullptr || &producer->graph() != &graph || !is_unused(*producer)) continue;
    std::ranges::copy(producer->dependencies(), std::back_inserter(doubtful));
    graph.erase(*producer);
  }
}

int64_t apply_rules(Graph& graph, const Rules& rules, std::optional<int64_t> opset) {
  int64_t count = 0;
  for_each_graph(graph, [&](Graph& inner) {
    for (auto next = inner.nodes().begin(); next != inner.nodes().end();) {
      Node& node = *next++;
      Match match(node, opset);
      for (const Rule& rule : rules) {
        Edge* replacement = nullptr;
        const auto rewrites = [&] {
          replacement = rule.rewrite(match);
          return replacement != nullptr;
        };
        if (!match.find(rule.pattern, rewrites)) continue;
        replace_node(node, *replacement);
        ++count;
        break;
      }
    }
  });
  return count;
}

}  // namespace onnxkit
