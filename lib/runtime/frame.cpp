#include "runtime/frame.hpp"

#include "core/at_exit.hpp"
#include "core/text.hpp"
#include "ops/apply.hpp"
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
      tasks_(plan.steps.size()) {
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
    memory_.resize(state->sizes);
  }
  sizes_version_ = state->sizes_version;
}

void Frame::execute(Profile* profile) {
  if (profile != nullptr) profile->resize(plan_.steps.size());
  const auto run_steps = [&] {
    for (current_ = has_lasting_values_ ? plan_.lasting_steps : 0; current_ < tasks_.size();
         ++current_) {
      state->check_deadline();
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
  if (step.kind == Step::Foreseen) {
    if (std::exchange(task.sizes_version, sizes_version_) != sizes_version_) {
      for (size_t i = 0; i < task.outputs.size(); ++i) {
        memory_.set_form(plan_.slots[step.first_output + i],
                         TensorEditor::tensor_in(task.outputs[i]));
      }
      task.launch = nullptr;
    }
    return launch(step, task);
  }
  if (step.kind == Step::Checked &&
      !(task.seen && std::ranges::equal(task.arguments, *task.seen, looks_the_same)))
    apply_rule(step, task);
  const bool is_free = step.kind == Step::Free || task.makes_own_outputs;
  if (is_free)
    std::ranges::move(evaluate(*step.op, *step.node, task.arguments, *this), task.outputs.begin());
  for (size_t i = 0; i < task.outputs.size(); ++i) check_prediction(step.first_output + i);
  if (!is_free) launch(step, task);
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

void Frame::launch(const Step& step, Task& task) {
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    auto& output = std::get<Tensor>(task.outputs[i]);
    if (step.shares != Plan::kNone) {
      TensorEditor::share_memory(output, task.arguments[step.shares].value->tensor());
    } else {
      memory_.provide(plan_.slots[step.first_output + i], output);
    }
  }
  if (step.op->is(View)) return;
  const Call call{*step.node, task.arguments, task.outputs, *this};
  if (!step.op->prepare) return evaluate_into(*step.op, call);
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

std::vector<Value> Frame::run(const Graph& subgraph, std::vector<Value> inputs) {
  state->check_deadline();
  const std::vector<Plan>& bodies = plan_.steps[current_].bodies;
  const auto body = std::ranges::find(bodies, &subgraph, &Plan::graph);
  std::unique_ptr<Frame>& frame = tasks_[current_].bodies.at(body - bodies.begin());
  if (frame == nullptr) frame = std::make_unique<Frame>(*body, engine, *state, this);
  const AtExit releases([&] { frame->release(); });
  return frame->run_as_body(std::move(inputs));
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
  std::vector<Value> results;
  results.reserve(plan_.results.size());
  for (const Index index : plan_.results) {
    const Slot::Source source = plan_.slots[index].source;
    Value& value = *slots_[index];
    const bool is_spent = !value.is_tensor() &&
                          (source == Slot::Input || source == Slot::Computed || inherits_[index]) &&
                          std::ranges::count(plan_.results, index) == 1;
    results.push_back(is_spent ? std::exchange(value, {}) : value);
  }
  return results;
}

}  // namespace onnxkit
