#include "passes/infer.hpp"

#include "graph/copy.hpp"
#include "ops/apply.hpp"
#include "ops/table.hpp"
#include "passes/functions.hpp"
#include "passes/propagate.hpp"

namespace onnxkit {
namespace {

/// What can be believed of a type in the file, whose shape may be stale.
Type trusted_part(const std::optional<Declaration>& declared) {
  return declared ? Type{declared->type.dtype, {}, declared->type.containers} : Type{};
}

/// Not an Error, so that it ends the whole inference and not just one node's.
struct ExpansionLimit : std::runtime_error {
  using runtime_error::runtime_error;
};

class Inferrer final : public GraphInference {
 public:
  Inferrer(const Module& module, Assume assume) : module_(module), assume_(assume) {}

  Inferred result;

  void infer(Graph& graph, const std::function<void(Node&)>& prepare = {}) {
    // A loop's body is inferred until its types settle, and only the last attempt counts.
    result.guards[&graph] = {};
    for (Node& node : graph.nodes()) {
      if (prepare) prepare(node);
      std::vector<Fact> facts(node.outputs().size());
      result.undecided.erase(&node);
      node.checks_data = false;
      try {
        facts = with_context([&] { return describe(node); }, [&] { return facts_of(node); });
      } catch (const Error& error) {
        node.checks_data = true;
        // A branch that cannot work is no fault unless it is taken.
        if (subgraph_depth_ == 0)
          result.problems.emplace_back(error.what(),
                                       "inspect --tensors shows the shapes that lead here");
      }
      if (node.checks_data) result.undecided.insert(&node);
      for (size_t i = 0; i < facts.size(); ++i) {
        Edge& edge = node.output(i);
        if (facts[i].type == Type{}) facts[i].type = trusted_part(edge.declared);
        static_cast<Fact&>(edge) = std::move(facts[i]);
      }
    }
  }

  std::vector<Fact> infer_subgraph(Graph& graph, const std::vector<Type>& inputs) override {
    require(inputs.size() == graph.inputs.size(), "its subgraph takes {} inputs, but gets {}",
            graph.inputs.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      Edge& input = *graph.inputs[i];
      input.type = inputs[i] == Type{} ? trusted_part(input.declared) : inputs[i];
    }
    descend(graph, subgraph_depth_);
    std::vector<Fact> facts;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      Fact& fact = facts.emplace_back(*graph.results()[i]);
      if (fact.type == Type{}) fact.type = trusted_part(graph.outputs[i].declared);
    }
    return facts;
  }

  bool grant(const Node& node, const Condition& condition, bool harmless) override {
    if (assume_ == Assume::IfHarmless && !harmless) return false;
    result.guards[&node.graph()].granted.add({condition, "simplifying past " + describe(node)});
    return true;
  }

 private:
  void descend(Graph& inner, int& depth) {
    inner_nodes_ += std::ssize(inner.nodes()) + 1;
    if (inner_nodes_ > kMaxExpandedNodes)
      throw ExpansionLimit(str("its functions and loops expand to more than {} nodes",
                               with_commas(kMaxExpandedNodes)));
    ++depth;
    infer(inner);
    --depth;
  }
  std::vector<Fact> facts_of(Node& node) {
    if (const auto function = function_for(module_, node)) return facts_of_call(node, *function);
    const Operator* op = find_operator(node);
    if (op == nullptr) return std::vector<Fact>(node.outputs().size());

    Inference inference(node, {node.inputs().begin(), node.inputs().end()}, this);
    Assumptions assumptions;
    const bool complete = apply_shape_rule(*op, inference);
    if (!complete || inference.lacked_a_value()) result.undecided.insert(&node);
    // Which axes such a node can take away depends on the rank.
    node.checks_data = !complete && op->is(View);
    if (op->macs) result.macs[&node] = macs_of(*op, inference);
    propagate_values(*op, inference);
    keep(assumptions.conditions, node);
    return std::move(inference.outputs);
  }

  void keep(const std::vector<Condition>& conditions, Node& node) {
    for (const Condition& condition : conditions) {
      if (condition.is_known()) {
        result.guards[&node.graph()].checked.add({condition, describe(node)});
      } else {
        node.checks_data = true;
      }
    }
  }

  static Dim macs_of(const Operator& op, const Inference& inference) {
    if (!inference.outputs[0].type.shape) return Dim::unknown();
    Assumptions of_the_count;
    try {
      return op.macs(inference);
    } catch (const Inference::UnknownRank&) {
      return Dim::unknown();
    }
  }

  /// Infers a throwaway copy of the function's body.
  std::vector<Fact> facts_of_call(const Node& call, const Function& function) {
    if (call_depth_ >= kMaxCallDepth)
      throw ExpansionLimit(str("functions call one another more than {} deep", kMaxCallDepth));
    Graph body;
    const std::vector<Edge*> results = instantiate(function, call, call.inputs(), body, nullptr);
    descend(body, call_depth_);
    const Inferred::OfGraph inner = std::move(result.guards.extract(&body).mapped());
    Inferred::OfGraph& outer = result.guards[&call.graph()];
    for (const Guard& guard : inner.checked) outer.checked.add({guard.condition, describe(call)});
    for (const Guard& guard : inner.granted) outer.granted.add({guard.condition, describe(call)});
    for_each_node(body, [&](const Node& node) {
      result.undecided.erase(&node);
      if (const auto cost = result.macs.extract(&node)) {
        result.macs[&call] = result.macs[&call] + cost.mapped();
      }
    });
    std::vector<Fact> facts;
    facts.reserve(results.size());
    for (const Edge* edge : results) facts.push_back(edge != nullptr ? Fact(*edge) : Fact{});
    return facts;
  }

  const Module& module_;
  Assume assume_;
  int64_t inner_nodes_ = 0;

  int call_depth_ = 0;
  int subgraph_depth_ = 0;
};

}  // namespace

void Inferred::require_valid() const {
  if (!problems.empty())
    throw Error(problems.front().what(),
                "onnxkit check lists every problem, and inspect --tensors the shapes");
}

void infer_node(const Node& node) {
  const Operator* op = find_operator(node);
  if (op == nullptr) return;
  Inference inference(node, {node.inputs().begin(), node.inputs().end()}, nullptr);
  apply_shape_rule(*op, inference);
  for (size_t i = 0; i < inference.outputs.size(); ++i) {
    static_cast<Fact&>(node.output(i)) = std::move(inference.outputs[i]);
  }
}

Inferred infer(Module& module, Assume assume, const std::function<void(Node&)>& prepare) {
  Inferrer inferrer(module, assume);
  try {
    inferrer.infer(*module.graph, prepare);
  } catch (const ExpansionLimit& limit) {
    throw Error(limit.what(), "this is beyond onnxkit's limits, and far beyond any real model");
  }
  return std::move(inferrer.result);
}

}  // namespace onnxkit
