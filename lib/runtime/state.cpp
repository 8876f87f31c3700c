#include "runtime/state.hpp"

#include <cstring>

#include "core/at_exit.hpp"
#include "core/memory.hpp"
#include "kernels/thread_pool.hpp"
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

/// The slot refers to the elements without owning them.
void lend(const Tensor& tensor, Value& slot) {
  Tensor& borrowed = TensorEditor::tensor_in(slot);
  TensorEditor::set_form(borrowed, tensor.dtype(), tensor.shape(), tensor.size());
  TensorEditor::set_memory(borrowed, const_cast<void*>(tensor.data()));
}

void lend(const Value& value, Value& slot) {
  if (value.is_tensor()) return lend(value.tensor(), slot);
  slot = value;
}

}  // namespace

State::State(std::shared_ptr<RandomStream> random) : run_state{.random = std::move(random)} {}

void State::carry(size_t output, size_t input) {
  require(std::ranges::count(carried_, output, &Carried::output) == 0,
          "an output can be carried into one input only");
  carried_.push_back({.output = output, .input = input});
}

void State::add_carried_inputs() {
  for (const Carried& carried : carried_) {
    if (inputs.at(carried.input) == nullptr && !carried.kept.value().is_none())
      inputs[carried.input] = &carried.kept.value();
  }
}

void State::enter(const Program& program, Frame& frame) {
  Index next = 0;
  input_slots_.clear();
  for (const Value* value : inputs) {
    input_slots_.push_back(value != nullptr ? next : Plan::kNone);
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

/// Lends the carried value in a form that the plan can read, and lets the result grow from it.
void State::connect(Carried& carried, Frame& frame) {
  CarriedValue& kept = carried.kept;
  kept.reset_growth();
  const Index index = input_slots_[carried.input];
  if (index == Plan::kNone) return;
  const Plan::Slot& slot = frame.plan().slots[index];
  if (kept.has_spare_rows() && inputs[carried.input] == &kept.value()) {
    if (!slot.takes_spare_rows) kept.drop_spare_rows();
    lend(slot.takes_spare_rows ? kept.room() : kept.value().tensor(), frame.slot(index));
  }
  frame.memory().destinations[carried.output] = {
      .carried = &kept, .past = slot.edge, .takes_spare_rows = slot.takes_spare_rows};
}

void State::deliver_results(Frame& frame, bool overlaps, std::span<NamedValue> outputs,
                            ThreadPool& pool) {
  const Plan& plan = frame.plan();
  const auto result = [&](size_t output) -> const Value& {
    return frame.slot(plan.results[output]);
  };
  is_wanted_.assign(outputs.size(), true);
  for (const Carried& carried : carried_)
    is_wanted_[carried.output] = !carried.kept.holds(result(carried.output));
  // A result may be an input, and that input another result's buffer.
  std::vector<Value> copies(overlaps ? outputs.size() : 0);
  for (size_t i = 0; i < copies.size(); ++i) {
    if (is_wanted_[i]) copies[i] = deep_copy(result(i));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_wanted_[i])
      deliver(overlaps ? copies[i] : result(i), overlaps || plan.owns_result[i], outputs[i].value,
              pool);
  }
  for (Carried& carried : carried_) {
    if (is_wanted_[carried.output]) {
      carried.kept.replace(std::exchange(outputs[carried.output].value, None{}));
    } else {
      carried.kept.advance();
    }
  }
}

void State::run(const Program& program, Engine engine, std::span<NamedValue> outputs,
                Profile* profile) {
  const Plan& plan = program.plan();
  Frame& frame = frames_.try_emplace(&program, plan, engine, run_state).first->second;
  const AtExit releases([&] { frame.release(); });
  enter(program, frame);

  for (const Carried& carried : carried_) outputs[carried.output].value = None{};
  const bool overlaps = buffers_overlap(outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Plan::Slot& slot = plan.slots[plan.results[i]];
    const Shape* shape = overlaps ? nullptr : frame.memory().shape_of(slot);
    Tensor* buffer =
        shape != nullptr ? buffer_for(outputs[i].value, slot.edge->type.dtype, *shape) : nullptr;
    Destination& destination = frame.memory().destinations[i] = {};
    if (buffer != nullptr) destination.memory = {raw<char>(*buffer), buffer->byte_size()};
    auto* given = std::get_if<Tensor>(&outputs[i].value);
    if (!overlaps && shape == nullptr && given != nullptr && given->dtype() != DType::String)
      destination.candidate = given;
  }
  for (Carried& carried : carried_) connect(carried, frame);
  frame.execute(profile);
  deliver_results(frame, overlaps, outputs, engine.pool());
}

}  // namespace onnxkit
