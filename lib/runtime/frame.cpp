#include "runtime/frame.hpp"

#include "core/at_exit.hpp"
#include "core/text.hpp"
#include "ops/apply.hpp"
#include "ops/axes.hpp"
#include "runtime/tensor_editor.hpp"

namespace onnxkit {
namespace {

using Index = Plan::Index;
using Slot = Plan::Slot;
using Step = Plan::Step;

bool looks_the_same(const Argument& now, const Tensor& before) {
  if (!now.value->is_tensor()) return now.value->is_none() && before.dtype() == DType::Undefined;
  const Tensor& tensor = std::get<Tensor>(*now.value);
  if (before.data() != nullptr) return identical(tensor, before);
  return tensor.dtype() == before.dtype() && tensor.shape() == before.shape();
}

}  // namespace

Frame::Frame(const Plan& plan, Engine chosen, RunState& run_state, Frame* outer)
    : Context(chosen),
      plan_(plan),
      memory_(plan),
      values_(plan.slots.size()),
      inherits_(plan.slots.size()),
      tasks_(plan.steps.size()),
      symbol_values_(plan.symbols.size()) {
  state = &run_state;
  for (Index i = 0; i < values_.size(); ++i) {
    slots_.push_back(&values_[i]);
    if (plan.slots[i].source == Slot::Constant) values_[i] = plan.slots[i].edge->constant->load();
  }
  if (outer != nullptr) {
    const Step& owner = outer->plan_.steps[outer->current_];
    for (const auto& [edge, index] : plan.captures) {
      const Index there = owner.captured.at(edge);
      slots_[index] = outer->slots_[there];
      inherits_[index] = owner.node->op == "If" && outer->may_spend(owner, there);
    }
  }
  for (Index i = 0; i < tasks_.size(); ++i) {
    const Step& step = plan.steps[i];
    for (const Index input : step.inputs) {
      if (input == Plan::kNone) {
        tasks_[i].arguments.push_back({.value = &nothing_});
      } else {
        tasks_[i].arguments.push_back({.value = slots_[input], .is_spent = may_spend(step, input)});
      }
    }
    tasks_[i].outputs = std::span(values_).subspan(step.first_output, step.node->outputs().size());
    tasks_[i].bodies.resize(step.bodies.size());
  }
}

bool Frame::may_spend(const Step& step, Index slot) const {
  return std::ranges::binary_search(step.spends, slot) &&
         (plan_.slots[slot].source != Slot::Capture || inherits_[slot]);
}

void Frame::fit_to_sizes() {
  if (sizes_version_ == state->sizes_version && !memory_.is_outgrown()) return;
  has_lasting_values_ = false;
  if (std::exchange(sizes_version_, 0) == state->sizes_version) {
    memory_.lay_out();
  } else {
    plan_.graph->guards.check(state->sizes);
    mark_stale_tasks();
    memory_.resize(state->sizes);
  }
  sizes_version_ = state->sizes_version;
}

/// A decoder's new token changes only the length of its cache, on which few steps depend.
void Frame::mark_stale_tasks() {
  Plan::SymbolSet changed = 0;
  for (Index i = 0; i < symbol_values_.size(); ++i) {
    const int64_t now = state->sizes.at(plan_.symbols[i]);
    if (std::exchange(symbol_values_[i], now) != now) changed |= Plan::set_of(i);
  }
  for (Index i = 0; i < tasks_.size(); ++i)
    tasks_[i].is_stale |= (plan_.steps[i].symbols & changed) != 0;
}

void Frame::execute(Profile* profile) {
  if (profile != nullptr) profile->resize(plan_.steps.size());
  const auto run_steps = [&] {
    for (current_ = has_lasting_values_ ? plan_.lasting_steps : 0; current_ < tasks_.size();
         ++current_) {
      state->stop_if_due();
      if (profile != nullptr) {
        time_step(current_, (*profile)[current_]);
      } else {
        run_step(current_);
      }
      for (const Index slot : plan_.steps[current_].ends) TensorEditor::release(values_[slot]);
    }
  };
  with_context([&] { return describe(*plan_.steps[current_].node); }, run_steps);
  has_lasting_values_ = true;
}

void Frame::release() {
  for (Index i = 0; i < values_.size(); ++i) {
    const Slot::Source source = plan_.slots[i].source;
    if (source == Slot::Input || source == Slot::Computed) TensorEditor::release(values_[i]);
  }
}

void Frame::run_step(Index index) {
  const Step& step = plan_.steps[index];
  Task& task = tasks_[index];
  if (step.kind == Step::Sizes) return write_sizes(step, task);
  if (step.kind == Step::Foreseen) return run_foreseen(step, task);
  if (step.kind == Step::Branch) return run_branch(step, task);
  if (step.kind == Step::Checked &&
      !(task.seen && std::ranges::equal(task.arguments, *task.seen, looks_the_same)))
    apply_rule(step, task);
  const bool is_free = step.kind == Step::Free || task.makes_own_outputs;
  if (is_free)
    std::ranges::move(evaluate(*step.op, *step.node, task.arguments, *this), task.outputs.begin());
  for (size_t i = 0; i < task.outputs.size(); ++i) check_prediction(step.first_output + i);
  if (is_free) return;
  provide_outputs(step, task);
  launch(step, task);
}

void Frame::run_foreseen(const Step& step, Task& task) {
  const bool appends = step.op->is(Appends);
  // Spare rows may have changed the form of a cache.
  if (task.is_stale || appends) {
    for (size_t i = 0; i < task.outputs.size(); ++i)
      memory_.set_form(plan_.slots[step.first_output + i],
                       TensorEditor::tensor_in(task.outputs[i]));
  }
  if (std::exchange(task.is_stale, false)) task.launch = nullptr;
  if (!appends || !grow_in_place(step, task)) provide_outputs(step, task);
  launch(step, task);
}

void Frame::run_branch(const Step& step, Task& task) {
  const Tensor& condition = task.arguments[0].value->tensor();
  require(condition.size() == 1, "expected a single value, not {}", condition);
  Frame& body =
      frame_for(step.node->subgraph(condition.as<bool>()[0] ? "then_branch" : "else_branch"));
  const AtExit releases([&] { body.release(); });
  for (size_t i = 0; i < task.outputs.size(); ++i)
    body.memory_.destinations[i] = memory_.destination_of(step.first_output + i);
  body.fit_to_sizes();
  body.execute();
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    body.hand_over(i, task.outputs[i]);
    if (!body.memory_.destinations[i].takes_spare_rows) check_prediction(step.first_output + i);
  }
}

void Frame::write_sizes(const Step& step, Task& task) {
  const Slot& slot = plan_.slots[step.first_output];
  Tensor& tensor = TensorEditor::tensor_in(task.outputs[0]);
  memory_.set_form(slot, tensor);
  memory_.provide(slot, tensor);
  const auto write = [&](Tensor& into) {
    std::ranges::transform(*slot.edge->elements, raw<int64_t>(into), [&](const Dim& size) {
      return size.substituted(state->sizes).number();
    });
  };
  if (tensor.dtype() == DType::Int64) return write(tensor);
  Tensor wide = uninitialized(DType::Int64, tensor.shape());
  write(wide);
  cast_into(wide, tensor);
}

void Frame::apply_rule(const Step& step, Task& task) const {
  task.seen.reset();
  task.launch = nullptr;
  const InferenceOnValues inference(*step.op, *step.node, task.arguments);
  task.makes_own_outputs = false;
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    const Type& type = inference->outputs[i].type;
    if (const auto shape = type.static_shape()) {
      TensorEditor::set_form(TensorEditor::tensor_in(task.outputs[i]), type.dtype, *shape,
                             element_count(*shape));
    } else {
      task.makes_own_outputs = true;
    }
  }
  std::vector<Tensor> seen(task.arguments.size());
  for (size_t i = 0; i < seen.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(task.arguments[i].value))
      TensorEditor::set_form(seen[i], tensor->dtype(), tensor->shape(), tensor->size());
  }
  for (const size_t i : inference->values_read()) {
    if (plan_.slots[step.inputs[i]].source != Slot::Constant)
      seen[i] = task.arguments[i].value->tensor().clone();
  }
  task.seen = std::move(seen);
}

/// Returns false unless the step makes a carried result of the input that this will become.
bool Frame::grow_in_place(const Step& step, Task& task) {
  const Destination destination = memory_.destination_of(step.first_output);
  if (destination.carried == nullptr || step.node->input(0) != destination.past) return false;
  auto& present = std::get<Tensor>(task.outputs[0]);
  return destination.carried->make_room(task.arguments[0].value->tensor(), present,
                                        normal_axis(step.node->integer("axis", 1), present.rank()),
                                        destination.takes_spare_rows);
}

void Frame::provide_outputs(const Step& step, Task& task) {
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    auto& output = std::get<Tensor>(task.outputs[i]);
    if (step.shares != Plan::kNone) {
      TensorEditor::share_memory(output, task.arguments[step.shares].value->tensor());
    } else {
      memory_.provide(plan_.slots[step.first_output + i], output);
    }
  }
}

void Frame::launch(const Step& step, Task& task) {
  if (step.op->is(View)) return;
  const Call call{*step.node, task.arguments, task.outputs, *this};
  if (!step.op->prepare && !step.op->load) return evaluate_into(*step.op, call);
  if (!task.launch) task.launch = prepare(*step.op, call);
  task.launch();
}

/// Later steps rely on the facts, which here come from the rule's prediction for symbols.
void Frame::check_prediction(Index index) const {
  const Slot& slot = plan_.slots[index];
  const Type& type = slot.edge->type;
  if (!plan_.relies_on_facts || !type.is_tensor() || type == Type{}) return;
  const auto* tensor = std::get_if<Tensor>(slots_[index]);
  if (tensor == nullptr || (type.dtype != DType::Undefined && type.dtype != tensor->dtype()) ||
      (type.shape && std::ssize(*type.shape) != tensor->rank()))
    fail("{} should be {}, but is {}", quote(slot.edge->name), type, type_of(*slots_[index]));
  const Shape* shape = memory_.shape_of(slot);
  if (shape == nullptr || *shape == tensor->shape()) return;
  const auto axis = std::ranges::mismatch(*shape, tensor->shape()).in1 - shape->begin();
  throw BrokenGuard({{Condition::Equal, (*type.shape)[axis], tensor->shape()[axis]},
                     str("the shape of {}", quote(slot.edge->name))});
}

void Frame::time_step(Index index, StepTime& time) {
  const Step& step = plan_.steps[index];
  const auto start = RunState::Clock::now();
  run_step(index);
  const std::chrono::duration<double> elapsed = RunState::Clock::now() - start;
  if (index < plan_.lasting_steps || step.op->is(View)) return;
  if (time.node != step.node) {
    time = {.node = step.node};
    if (step.op->macs && step.kind != Step::Free) {
      const Dim macs =
          step.op->macs(*InferenceOnValues(*step.op, *step.node, tasks_[index].arguments));
      time.macs = macs.is_number() ? macs.number() : 0;
    }
  }
  time.seconds += elapsed.count();
}

Frame& Frame::frame_for(const Graph& subgraph) {
  const std::vector<Plan>& bodies = plan_.steps[current_].bodies;
  const auto body = std::ranges::find(bodies, &subgraph, &Plan::graph);
  std::unique_ptr<Frame>& frame = tasks_[current_].bodies.at(body - bodies.begin());
  if (frame == nullptr) frame = std::make_unique<Frame>(*body, engine, *state, this);
  return *frame;
}

std::vector<Value> Frame::run(const Graph& subgraph, std::vector<Value> inputs) {
  state->stop_if_due();
  Frame& frame = frame_for(subgraph);
  const AtExit releases([&] { frame.release(); });
  return frame.run_as_body(std::move(inputs));
}

std::vector<Value> Frame::run_as_body(std::vector<Value> inputs) {
  require(inputs.size() == plan_.graph->inputs.size(), "the graph takes {} inputs, but gets {}",
          plan_.graph->inputs.size(), inputs.size());
  fit_to_sizes();
  for (Index i = 0; i < inputs.size(); ++i) {
    values_[i] = std::move(inputs[i]);
    check_prediction(i);
  }
  execute();
  std::vector<Value> results(plan_.results.size());
  for (Index i = 0; i < results.size(); ++i) hand_over(i, results[i]);
  return results;
}

void Frame::hand_over(Index result, Value& receiver) {
  const Index index = plan_.results[result];
  const Slot::Source source = plan_.slots[index].source;
  Value& value = *slots_[index];
  const bool is_spent = !value.is_tensor() &&
                        (source == Slot::Input || source == Slot::Computed || inherits_[index]) &&
                        std::ranges::count(plan_.results, index) == 1;
  if (is_spent) {
    receiver = std::exchange(value, {});
  } else {
    receiver = value;
  }
}

}  // namespace onnxkit
