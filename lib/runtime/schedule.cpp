#include "runtime/schedule.hpp"

#include <ranges>

#include "ops/apply.hpp"
#include "ops/table.hpp"
#include "passes/propagate.hpp"
#include "runtime/arena.hpp"

namespace onnxkit {
namespace {

bool fits_arena(const Fact& fact) {
  return fact.type.dtype != DType::String && fact.type.static_shape();
}

int64_t size_in_bytes(const Fact& fact) {
  return checked_multiply(element_count(*fact.type.static_shape()), element_size(fact.type.dtype));
}

}  // namespace

Schedule::Schedule(const Graph& graph, std::span<const Value> inputs, Context& context) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    Slot& slot = slots[graph.inputs[i]];
    slot.type = type_of(inputs[i]);
    if (fits_arena(slot)) slot.storage = &slot;
  }
  for (const Node& node : graph.nodes())
    with_context([&] { return describe(node); }, [&] { add(node, context); });
  drop_unused(graph);
  place(graph);
}

const Schedule::Slot* Schedule::find(const Edge* edge) const {
  const auto found = slots.find(edge);
  return found != slots.end() ? &found->second : nullptr;
}

void Schedule::add(const Node& node, Context& context) {
  const Operator* op = find_operator(node);
  require(op != nullptr, "the operator is not supported");
  bool dynamic = op->is(Dynamic);
  bool constant = !op->is(Random);
  std::vector<const Fact*> facts;
  for (const Edge* edge : node.inputs()) {
    const Slot* slot = find(edge);
    facts.push_back(slot != nullptr ? static_cast<const Fact*>(slot) : edge);
    dynamic = dynamic || (slot != nullptr && slot->is_dynamic());
    constant = constant && (edge == nullptr || facts.back()->constant);
  }
  Inference inference(node, facts, nullptr);
  if (!dynamic) apply_shape_rule(*op, inference);
  if (!dynamic && op->is(Static)) {
    propagate_values(*op, inference);
    static_cast<Fact&>(slots[&node.output()]) = inference.outputs[0];
    return;
  }
  dynamic =
      dynamic || inference.lacked_a_value() || !std::ranges::all_of(inference.outputs, fits_arena);
  std::vector<Value> values;
  if (constant && !dynamic) {
    for (const Fact* fact : facts)
      values.push_back(fact != nullptr ? fact->constant->load() : Value());
    values = evaluate(*op, node, values, context);
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Slot& slot = slots[&node.output(i)];
    if (dynamic) continue;
    static_cast<Fact&>(slot) = constant ? Fact::of(values[i]) : Fact{inference.outputs[i].type};
    if (!constant) slot.storage = op->is(View) ? slots.at(node.input(0)).storage : &slot;
  }
  if (!dynamic && (constant || op->is(View))) return;
  const Dim macs = !dynamic && op->macs ? op->macs(inference) : 0;
  tasks.push_back({&node, op, dynamic, macs.is_number() ? macs.number() : 0});
}

void Schedule::drop_unused(const Graph& graph) {
  const int64_t end = std::ssize(tasks);
  const auto use = [&](const Edge* edge, int64_t task, bool may_be_kept) {
    if (!slots.contains(edge)) return;
    Slot& slot = slots.at(edge);
    slot.last_use = std::max(slot.last_use, task);
    if (slot.storage != nullptr)
      slot.storage->last_use = std::max(slot.storage->last_use, may_be_kept ? end : task);
  };
  for (const Edge* result : graph.results()) use(result, end, true);
  for (int64_t i = end - 1; i >= 0; --i) {
    Task& task = tasks[i];
    if (std::ranges::all_of(task.node->outputs(),
                            [&](const Edge* edge) { return slots.at(edge).last_use < 0; })) {
      task.node = nullptr;
      continue;
    }
    // A dynamic task may hand its input on, as a view or inside a sequence.
    for (const Edge* edge : task.node->dependencies()) use(edge, i, task.is_dynamic);
  }
}

void Schedule::place(const Graph& graph) {
  ArenaLayout layout;
  std::vector<std::vector<const Slot*>> ending(tasks.size() + 1);
  const auto allot = [&](const Edge* edge, int64_t task) {
    Slot& slot = slots.at(edge);
    if (slot.storage == nullptr) return;
    slot.offset = layout.take(size_in_bytes(slot));
    ending[std::max(slot.last_use, task)].push_back(&slot);
  };
  for (const Edge* input : graph.inputs) allot(input, 0);
  for (int64_t i = 0; i < std::ssize(tasks); ++i) {
    if (tasks[i].node != nullptr) {
      for (const Edge* output : tasks[i].node->outputs()) allot(output, i);
    }
    for (const Slot* slot : ending[i]) layout.give_back(slot->offset, size_in_bytes(*slot));
  }
  arena_bytes = layout.size();
}

}  // namespace onnxkit
