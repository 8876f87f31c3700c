#include "runtime/state.hpp"

#include <cstring>

#include "core/at_exit.hpp"
#include "core/memory.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/axes.hpp"
#include "ops/table.hpp"
#include "runtime/tensor_editor.hpp"

namespace onnxkit {
namespace {

using Index = Plan::Index;

Value deep_copy(const Value& value) {
  if (value.is_tensor()) return value.tensor().clone();
  if (const auto* map = std::get_if<Map>(&value))
    return Map{map->keys.clone(), map->values.clone()};
  if (value.is_none()) return value;
  Sequence items;
  items.reserve(value.sequence().size());
  for (const Value& item : value.sequence()) items.push_back(deep_copy(item));
  return items;
}

/// The caller's tensor, if a result of this type and shape is to overwrite it.
Tensor* buffer_for(Value& given, DType dtype, const Shape& shape) {
  auto* tensor = std::get_if<Tensor>(&given);
  const bool fits = tensor != nullptr && dtype != DType::String && tensor->dtype() == dtype &&
                    tensor->shape() == shape;
  return fits ? tensor : nullptr;
}

void copy_into(const Tensor& from, Tensor& to, ThreadPool& pool) {
  const auto bytes = static_cast<int64_t>(from.byte_size());
  pool.split(ceil_div(bytes, kAlignment), 2, [&](int64_t first, int64_t last) {
    std::memmove(raw<char>(to) + first * kAlignment, raw<char>(from) + first * kAlignment,
                 std::min(last * kAlignment, bytes) - first * kAlignment);
  });
}

/// `is_own` says that nothing else has the result's memory, or will use it again.
void deliver(const Value& result, bool is_own, Value& output, ThreadPool& pool) {
  const auto* tensor = std::get_if<Tensor>(&result);
  Tensor* buffer =
      tensor != nullptr ? buffer_for(output, tensor->dtype(), tensor->shape()) : nullptr;
  if (buffer == nullptr) {
    output = is_own && tensor != nullptr ? result : deep_copy(result);
  } else if (buffer->data() != tensor->data()) {
    copy_into(*tensor, *buffer, pool);
  }
}

/// The slot refers to a tensor's elements without owning them.
void lend(const Value& value, Value& slot) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) {
    slot = value;
    return;
  }
  Tensor& borrowed = TensorEditor::tensor_in(slot);
  TensorEditor::set_form(borrowed, tensor->dtype(), tensor->shape(), tensor->size());
  TensorEditor::set_memory(borrowed, const_cast<void*>(tensor->data()));
}

}  // namespace

State::State(std::shared_ptr<RandomStream> random) : run_state{.random = std::move(random)} {}

void State::carry(size_t output, size_t input) {
  carried_.push_back({.output = output, .input = input});
}

void State::add_carried_inputs() {
  for (const Carried& carried : carried_) {
    if (inputs.at(carried.input) == nullptr && !carried.value.is_none())
      inputs[carried.input] = &carried.value;
  }
}

void State::enter(const Program& program, Frame& frame) {
  Index next = 0;
  for (const Value* value : inputs) {
    if (value != nullptr) lend(*value, frame.slot(next++));
  }
  bool changed = std::exchange(current_, &program) != &program;
  if (changed) {
    run_state.sizes.clear();
    for (const auto& [name, place] : program.symbols()) run_state.sizes[name] = 0;
  }
  auto size = run_state.sizes.begin();
  for (const auto& [name, place] : program.symbols()) {
    const int64_t now = frame.slot(place.input).tensor().shape()[place.axis];
    changed = std::exchange(size++->second, now) != now || changed;
  }
  if (changed) ++run_state.sizes_version;
  frame.fit_to_sizes();
}

/// A caller may feed one run's outputs to the next, and hand the same tensors in for its results.
bool State::buffers_overlap(std::span<const NamedValue> outputs) {
  buffers_.clear();
  const auto add = [&](const Value& value, bool is_output) {
    if (const auto* tensor = std::get_if<Tensor>(&value))
      buffers_.push_back({raw<char>(*tensor), raw<char>(*tensor) + tensor->byte_size(), is_output});
  };
  for (const NamedValue& output : outputs) add(output.value, true);
  if (buffers_.empty()) return false;
  for (const Value* input : inputs) {
    if (input == nullptr || input->is_none()) continue;
    // Looking into sequences is not worth it.
    if (!input->is_tensor()) return true;
    add(*input, false);
  }
  std::ranges::sort(buffers_, std::less{}, &Buffer::begin);
  const char* end_of_any = nullptr;
  const char* end_of_outputs = nullptr;
  for (const auto& [begin, end, is_output] : buffers_) {
    if (std::less{}(begin, is_output ? end_of_any : end_of_outputs)) return true;
    end_of_any = std::max(end_of_any, end, std::less{});
    if (is_output) end_of_outputs = end;
  }
  return false;
}

/// Makes room behind the carried input for what the run appends, and returns the memory of
/// both. Returns none if the output does not begin with the input.
std::span<char> State::grow_in_place(Carried& carried, Frame& frame) const {
  const Plan& plan = frame.plan();
  const Plan::Slot& result = plan.slots[plan.results[carried.output]];
  const Shape* shape = frame.memory().shape_of(result);
  const Node* node = result.edge->producer;
  const Index input = std::count_if(inputs.begin(), inputs.begin() + carried.input,
                                    [](const Value* value) { return value != nullptr; });
  if (shape == nullptr || result.result != carried.output || inputs[carried.input] == nullptr ||
      !find_operator(*node)->is(Appends) || node->input(0) != plan.graph->inputs[input] ||
      result.edge->type.dtype == DType::String ||
      split_at(*shape, normal_axis(node->integer("axis", 1), std::ssize(*shape))).outer != 1)
    return {};
  auto& past = std::get<Tensor>(frame.slot(input));
  const int64_t bytes = checked_multiply(element_count(*shape), element_size(past.dtype()));
  if (past.data() != carried.memory.get() || bytes > carried.capacity) {
    const std::shared_ptr<void> memory = allocate(checked_multiply(bytes, 2));
    std::copy_n(raw<char>(past), past.byte_size(), static_cast<char*>(memory.get()));
    carried.memory = memory;
    carried.capacity = 2 * bytes;
    TensorEditor::set_memory(past, memory.get());
  }
  return {static_cast<char*>(carried.memory.get()), static_cast<size_t>(bytes)};
}

void State::run(const Program& program, Engine engine, std::span<NamedValue> outputs,
                Profile* profile) {
  const Plan& plan = program.plan();
  Frame& frame = frames_.try_emplace(&program, plan, engine, run_state).first->second;
  const AtExit releases([&] { frame.release(); });
  enter(program, frame);

  for (const Carried& carried : carried_) outputs[carried.output].value = None{};
  const bool overlaps = buffers_overlap(outputs);
  std::vector<std::span<char>>& destinations = frame.memory().destinations;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Plan::Slot& slot = plan.slots[plan.results[i]];
    const Shape* shape = overlaps ? nullptr : frame.memory().shape_of(slot);
    Tensor* buffer =
        shape != nullptr ? buffer_for(outputs[i].value, slot.edge->type.dtype, *shape) : nullptr;
    destinations[i] =
        buffer != nullptr ? std::span(raw<char>(*buffer), buffer->byte_size()) : std::span<char>();
  }
  for (Carried& carried : carried_) destinations[carried.output] = grow_in_place(carried, frame);

  frame.execute(profile);

  // A result may be an input, and that input another result's buffer.
  std::vector<Value> copies;
  for (size_t i = 0; overlaps && i < outputs.size(); ++i)
    copies.push_back(deep_copy(frame.slot(plan.results[i])));
  for (size_t i = 0; i < outputs.size(); ++i) {
    deliver(overlaps ? copies[i] : frame.slot(plan.results[i]), overlaps || plan.owns_result[i],
            outputs[i].value, engine.pool());
  }
  for (Carried& carried : carried_) {
    carried.value = std::exchange(outputs[carried.output].value, None{});
    if (destinations[carried.output].empty()) continue;
    TensorEditor::set_memory(std::get<Tensor>(carried.value), carried.memory.get(), carried.memory);
  }
}

}  // namespace onnxkit
