#include "runtime/plan.hpp"

#include <cstring>

#include "core/memory.hpp"
#include "core/text.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/apply.hpp"

namespace onnxkit {
namespace {

bool same_form(const Value& a, const Value& b) {
  return a.is_tensor() && b.is_tensor() && a.tensor().dtype() == b.tensor().dtype() &&
         a.tensor().shape() == b.tensor().shape();
}

bool is_plain_tensor(const Value& value) {
  return value.is_tensor() && value.tensor().dtype() != DType::String;
}

Value deep_copy(const Value& value) {
  if (value.is_tensor()) return value.tensor().clone();
  if (const auto* map = std::get_if<Map>(&value))
    return Map{map->keys.clone(), map->values.clone()};
  if (value.is_none()) return value;
  Sequence items;
  for (const Value& item : value.sequence()) items.push_back(deep_copy(item));
  return items;
}

}  // namespace

Plan::Plan(const Graph& graph, std::span<const Value> inputs, Engine engine, RunState& state,
           Arena& arena)
    : graph_(graph), scope_(engine, state) {
  const Schedule schedule(graph, inputs, scope_);
  if (schedule.arena_bytes > arena.size) {
    // Room to spare keeps slowly growing inputs from needing a new arena each time.
    const int64_t size = checked_add(schedule.arena_bytes, arena.size / 2);
    arena = {allocate(size), size};
  }
  memory_ = arena.memory;
  report(Severity::Detail,
         str("planned {} in an arena of {}", plural(std::ssize(schedule.tasks), "step"),
             in_bytes(schedule.arena_bytes)));
  for (const Edge* input : graph.inputs) inputs_.push_back(value_of(schedule, input));
  for (const Edge* result : graph.results()) outputs_.push_back(value_of(schedule, result));
  for (int64_t i = 0; i < std::ssize(schedule.tasks); ++i) {
    const Schedule::Task& task = schedule.tasks[i];
    if (task.node == nullptr) continue;
    Step& step = steps_.emplace_back(Step{task.node, task.macs, {}, {}, {}});
    if (task.is_dynamic) {
      add_dynamic(schedule, i, step);
      continue;
    }
    for (const Edge* edge : task.node->inputs()) step.inputs.push_back(value_of(schedule, edge));
    for (const Edge* edge : task.node->outputs()) step.outputs.push_back(value_of(schedule, edge));
    step.launch = with_context(
        [&] { return describe(*task.node); },
        [&] { return prepare(*task.op, {*task.node, step.inputs, step.outputs, scope_}); });
  }
}

Value Plan::value_of(const Schedule& schedule, const Edge* edge) const {
  if (edge == nullptr) return None{};
  const Schedule::Slot* slot = schedule.find(edge);
  if (slot == nullptr) return edge->constant->load();
  if (slot->storage == nullptr) return slot->constant ? slot->constant->load() : Value();
  return Tensor(slot->type.dtype, *slot->type.static_shape(),
                static_cast<char*>(memory_.get()) + slot->storage->offset);
}

void Plan::add_dynamic(const Schedule& schedule, int64_t index, Step& step) {
  std::vector<const Edge*> finished;
  for (const Edge* edge : step.node->dependencies()) {
    const Schedule::Slot* slot = schedule.find(edge);
    if (slot == nullptr) continue;
    if (!slot->is_dynamic()) scope_.bind(*edge, value_of(schedule, edge));
    if (slot->is_dynamic() && slot->last_use == index) finished.push_back(edge);
  }
  step.launch = [this, node = step.node, finished] {
    scope_.execute(*node);
    for (const Edge* edge : finished) scope_.release(*edge);
  };
}

bool Plan::fits(std::span<const Value> inputs) const {
  return std::ranges::equal(inputs, inputs_, [](const Value& given, const Value& planned) {
    return planned.is_none() ? !is_plain_tensor(given) : same_form(given, planned);
  });
}

void Plan::copy_into(const Tensor& from, Tensor& to) const {
  scope_.engine.pool().split(
      ceil_div(static_cast<int64_t>(from.byte_size()), kAlignment), 2,
      [&](int64_t first, int64_t last) {
        const int64_t end = std::min<int64_t>(last * kAlignment, from.byte_size());
        std::memmove(raw<char>(to) + first * kAlignment, raw<char>(from) + first * kAlignment,
                     end - first * kAlignment);
      });
}

void Plan::run(std::span<const Value> inputs, std::span<NamedValue> outputs, Profile* profile) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs_[i].is_none() ? scope_.bind(*graph_.inputs[i], inputs[i])
                         : copy_into(inputs[i].tensor(), std::get<Tensor>(inputs_[i]));
  }
  if (profile != nullptr && profile->empty()) {
    for (const Step& step : steps_)
      profile->push_back({step.node->name.empty() ? step.node->output().name : step.node->name,
                          step.node->op, step.macs});
  }
  for (size_t i = 0; i < steps_.size(); ++i) {
    scope_.state->check_deadline();
    const auto start = profile != nullptr ? RunState::Clock::now() : RunState::Clock::time_point{};
    with_context([&] { return describe(*steps_[i].node); }, steps_[i].launch);
    if (profile != nullptr)
      profile->at(i).seconds +=
          std::chrono::duration<double>(RunState::Clock::now() - start).count();
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value found = outputs_[i].is_none() ? scope_.value_of(*graph_.results()[i]) : Value();
    const Value& result = outputs_[i].is_none() ? found : outputs_[i];
    if (is_plain_tensor(result) && same_form(result, outputs[i].value)) {
      copy_into(result.tensor(), std::get<Tensor>(outputs[i].value));
    } else {
      outputs[i].value = deep_copy(result);
    }
  }
}

}  // namespace onnxkit
