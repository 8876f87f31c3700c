#include "runtime/plan.hpp"

#include <ranges>
#include <unordered_map>

#include "ops/table.hpp"
#include "runtime/plan_memory.hpp"

namespace onnxkit {
namespace {

using Step = Plan::Step;
using Slot = Plan::Slot;

bool all_known(const std::optional<Dims>& sizes) {
  return sizes && std::ranges::all_of(*sizes, &Dim::is_known);
}

bool has_known_shape(const Edge* edge) {
  return edge == nullptr || (edge->type.is_tensor() && edge->type.dtype != DType::Undefined &&
                             all_known(edge->type.shape));
}

/// Whether running the shape rule for each new shape would be felt. Where it would not, it runs
/// anyway, so that few operators depend on guards for their safety.
bool is_quick(const Node& node, const Operator& op) {
  return node.kernel != nullptr || op.is(View) || op.is(Elementwise) || op.data_inputs > 0;
}

class Planner {
 public:
  Planner(const Graph& graph, const Inferred* inferred) : graph_(graph), inferred_(inferred) {}

  Plan make() && {
    plan_.graph = &graph_;
    plan_.relies_on_facts = inferred_ != nullptr;
    for (const Edge* input : graph_.inputs) add_slot(*input, Slot::Input);
    plan_.steps = needed_steps();
    put_lasting_steps_first();
    for (Plan::Index i = 0; i < plan_.steps.size(); ++i) connect(i);
    for (const Edge* result : graph_.results()) plan_.results.push_back(slot_of(*result));
    plan_memory(plan_, reads_);
    return std::move(plan_);
  }

 private:
  bool is_constant(const Edge& edge) const {
    return inferred_ != nullptr ? edge.constant.has_value() : edge.is_initializer();
  }

  Step::Kind kind_of(const Node& node, const Operator& op) const {
    if (inferred_ != nullptr && node.outputs().size() == 1 && all_known(node.output().elements))
      return Step::Sizes;
    if (inferred_ != nullptr && node.op == "If" && !node.checks_data) return Step::Branch;
    if (op.is(Dynamic) || op.is(Static)) return Step::Free;
    const bool is_foreseen = inferred_ != nullptr && !inferred_->undecided.contains(&node) &&
                             std::ranges::all_of(node.inputs(), has_known_shape) &&
                             std::ranges::all_of(node.outputs(), has_known_shape);
    return is_foreseen && is_quick(node, op) ? Step::Foreseen : Step::Checked;
  }

  /// The leading inputs that the step reads.
  static std::span<Edge* const> inputs_of(const Step& step) {
    const std::span inputs(step.node->inputs());
    if (step.kind == Step::Sizes) return {};
    return step.kind == Step::Foreseen && step.op->is(View) ? inputs.first(1) : inputs;
  }

  static std::vector<const Edge*> edges_read_by(const Step& step) {
    std::vector<const Edge*> edges(inputs_of(step).begin(), inputs_of(step).end());
    std::erase(edges, nullptr);
    std::unordered_set<const Edge*> captured;
    for (const Plan& body : step.bodies) {
      for (const Slot& slot : body.slots) {
        if (slot.source == Slot::Capture && captured.insert(slot.edge).second)
          edges.push_back(slot.edge);
      }
    }
    return edges;
  }

  /// Leaves out what only served to compute a shape that formulas now give.
  std::vector<Step> needed_steps() const {
    std::unordered_set<const Edge*> needed(graph_.results().begin(), graph_.results().end());
    const auto is_needed = [&](const Edge* edge) {
      return needed.contains(edge) && !is_constant(*edge);
    };
    std::vector<Step> steps;
    for (const Node& node : std::views::reverse(graph_.nodes())) {
      if (std::ranges::none_of(node.outputs(), is_needed)) continue;
      const Operator* op = find_operator(node);
      if (op == nullptr) fail("{}: the operator is not supported", describe(node));
      Step& step = steps.emplace_back(Step{.node = &node, .op = op, .kind = kind_of(node, *op)});
      for (const Subgraph& inner : node.subgraphs)
        step.bodies.push_back(Plan::of(*inner.graph, inferred_));
      for (const Edge* edge : edges_read_by(step)) needed.insert(edge);
    }
    std::ranges::reverse(steps);
    return steps;
  }

  void put_lasting_steps_first() {
    std::unordered_set<const Node*> lasting;
    const auto lasts = [&](const Edge* edge) {
      return is_constant(*edge) || lasting.contains(edge->producer);
    };
    for (const Step& step : plan_.steps) {
      if (!step.op->is(Random) && step.bodies.empty() &&
          std::ranges::all_of(edges_read_by(step), lasts))
        lasting.insert(step.node);
    }
    std::ranges::stable_partition(plan_.steps,
                                  [&](const Step& step) { return lasting.contains(step.node); });
    plan_.lasting_steps = lasting.size();
  }

  void connect(Plan::Index index) {
    Step& step = plan_.steps[index];
    for (const Edge* edge : inputs_of(step))
      step.inputs.push_back(edge != nullptr ? slot_of(*edge) : Plan::kNone);
    step.inputs.resize(step.node->inputs().size(), Plan::kNone);
    std::vector<Plan::Index>& reads = reads_.emplace_back();
    for (const Edge* edge : edges_read_by(step)) reads.push_back(slot_of(*edge));
    for (const Plan& body : step.bodies) {
      for (const auto& [edge, inner] : body.captures) step.captured[edge] = slot_of(*edge);
    }
    step.first_output = plan_.slots.size();
    for (const Edge* edge : step.node->outputs())
      add_slot(*edge, index < plan_.lasting_steps ? Slot::Lasting : Slot::Computed);
    if (step.kind == Step::Foreseen) step.symbols = symbols_of(step);
  }

  /// Those in the shapes of its tensors, and in any lists of sizes among its inputs.
  Plan::SymbolSet symbols_of(const Step& step) {
    Plan::SymbolSet set = 0;
    const auto add = [&](Plan::Index index) {
      const Slot& slot = plan_.slots[index];
      if (slot.shape != Plan::kNone) set |= symbols_of_shape_[slot.shape];
      if (slot.edge->elements) set |= symbols_in(*slot.edge->elements);
    };
    for (const Plan::Index input : step.inputs) {
      if (input != Plan::kNone) add(input);
    }
    for (size_t i = 0; i < step.node->outputs().size(); ++i) add(step.first_output + i);
    return set;
  }

  Plan::SymbolSet symbols_in(const Dims& sizes) {
    std::set<std::string> names;
    for (const Dim& size : sizes) size.collect_names(names);
    Plan::SymbolSet set = 0;
    for (const std::string& name : names) {
      const auto [entry, is_new] = symbols_.try_emplace(name, plan_.symbols.size());
      if (is_new) plan_.symbols.push_back(name);
      set |= Plan::set_of(entry->second);
    }
    return set;
  }

  Plan::Index slot_of(const Edge& edge) {
    if (const auto found = slots_.find(&edge); found != slots_.end()) return found->second;
    if (is_constant(edge)) return add_slot(edge, Slot::Constant);
    require(edge.graph != &graph_, "the tensor '{}' has no value", edge.name);
    return plan_.captures[&edge] = add_slot(edge, Slot::Capture);
  }

  Plan::Index add_slot(const Edge& edge, Slot::Source source) {
    Slot& slot = plan_.slots.emplace_back(Slot{.edge = &edge, .source = source});
    if (inferred_ != nullptr && source != Slot::Constant && has_known_shape(&edge)) {
      const auto [entry, is_new] =
          shapes_.try_emplace(key_of(*edge.type.shape), plan_.shapes.size());
      if (is_new) {
        plan_.shapes.push_back(*edge.type.shape);
        symbols_of_shape_.push_back(symbols_in(*edge.type.shape));
      }
      slot.shape = entry->second;
    }
    return slots_[&edge] = plan_.slots.size() - 1;
  }

  const Graph& graph_;
  const Inferred* inferred_;
  Plan plan_;
  std::unordered_map<const Edge*, Plan::Index> slots_;
  std::unordered_map<std::string, Plan::Index> shapes_, symbols_;
  std::vector<Plan::SymbolSet> symbols_of_shape_;
  std::vector<std::vector<Plan::Index>> reads_;
};

}  // namespace

Plan Plan::of(const Graph& graph, const Inferred* inferred) {
  return Planner(graph, inferred).make();
}

}  // namespace onnxkit
