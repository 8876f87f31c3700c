#include "runtime/executor.hpp"

#include "core/at_exit.hpp"
#include "core/text.hpp"
#include "graph/edit.hpp"
#include "kernels/simd.hpp"
#include "passes/functions.hpp"
#include "passes/validate.hpp"

namespace onnxkit {
namespace {

bool is_typed(const Type& type) {
  return !type.is_tensor() || (type.dtype != DType::Undefined && type.shape);
}

Module inlined(Module module) {
  inline_functions(module);
  remove_dead_code(*module.graph);
  return module;
}

/// Nothing if the input takes its default.
std::optional<int64_t> size_at(const std::vector<const Value*>& values, InputAxis place) {
  const Value* value = values[place.input];
  if (value == nullptr || !value->is_tensor()) return std::nullopt;
  return value->tensor().shape().at(place.axis);
}

/// Two of the axes whose sizes differ.
std::optional<std::array<InputAxis, 2>> first_difference(const std::vector<const Value*>& values,
                                                         const std::vector<InputAxis>& places) {
  std::optional<InputAxis> first;
  for (const InputAxis place : places) {
    if (!size_at(values, place)) continue;
    if (!first) first = place;
    if (size_at(values, place) != size_at(values, *first)) return {{*first, place}};
  }
  return std::nullopt;
}

}  // namespace

Executor::Executor(Module module, const Execution& execution)
    : source_(inlined(std::move(module))),
      execution_(execution),
      pool_(execution.threads),
      binder_(graph()) {
  cap_simd_from_environment();
  for (auto& [name, places] : axes_by_name(graph())) {
    if (places.size() > 1 && execution.engine != Engine::Plain)
      shared_names_.emplace_back(name, std::move(places));
  }
  const auto is_ready = [](const Edge* input) {
    return input->default_value || is_typed(input->type);
  };
  if (!std::ranges::all_of(graph().inputs, is_ready)) {
    // Some functions cannot be expanded until the types are known, so loading waits for a run.
    note(
        "the model does not state its inputs' types and shapes; taking those of the given tensors");
    return;
  }
  require_supported(source_);
  usual_program();
}

const Program& Executor::usual_program() {
  Variant variant{.apart = std::vector<bool>(shared_names_.size())};
  for (const Edge* input : graph().inputs)
    variant.inputs.push_back({.is_given = !input->default_value});
  try {
    return program_for(variant);
  } catch (const Error&) {
    // The model may be meant for sizes of one name that differ, or for its defaults to be replaced.
    Variant freest{.inputs = {variant.inputs.size(), {.is_given = true}},
                   .apart = std::vector<bool>(shared_names_.size(), true)};
    if (freest == variant) throw;
    return program_for(freest);
  }
}

void Executor::describe_run(const std::vector<const Value*>& values, Variant& variant) const {
  variant.inputs.assign(values.size(), {});
  for (size_t i = 0; i < values.size(); ++i) {
    Variant::Input& input = variant.inputs[i];
    input.is_given = values[i] != nullptr;
    if (!input.is_given || is_typed(graph().inputs[i]->type) || !values[i]->is_tensor()) continue;
    input.dtype = values[i]->tensor().dtype();
    input.axes = values[i]->tensor().rank();
  }
  variant.apart.clear();
  for (const auto& [name, places] : shared_names_)
    variant.apart.push_back(first_difference(values, places).has_value());
  variant.as_written = false;
}

Module Executor::module_for(const Variant& variant) const {
  Module module = source_.clone();
  Graph& top = *module.graph;
  for (size_t i = 0; i < variant.apart.size(); ++i) {
    if (variant.apart[i]) name_apart(top, shared_names_[i].second);
  }
  for (size_t i = 0; i < variant.inputs.size(); ++i) {
    const auto [is_given, dtype, axes] = variant.inputs[i];
    Edge& input = *top.inputs[i];
    if (is_given) input.default_value.reset();
    if (axes < 0) continue;
    input.type = {dtype, Dims(axes)};
    for (size_t axis = 0; axis < input.type.shape->size(); ++axis) name_apart(top, {{i, axis}});
  }
  freeze_defaults(top);
  inline_functions(module);
  require_supported(module);
  return module;
}

const Program& Executor::program_for(const Variant& variant) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = programs_.find(variant); found != programs_.end()) return *found->second;
  }
  const Engine engine{variant.as_written ? Engine::Plain : execution_.engine, &pool_};
  auto program = std::make_unique<const Program>(module_for(variant), engine, execution_.lowering);
  const std::scoped_lock lock(mutex_);
  return *programs_.try_emplace(variant, std::move(program)).first->second;
}

void Executor::note_once(const std::string& topic, FunctionRef<std::string()> message) {
  {
    const std::scoped_lock lock(mutex_);
    if (!noted_.insert(topic).second) return;
  }
  report(Severity::Note, message());
}

void Executor::note_names_apart(const Variant& variant, const std::vector<const Value*>& values) {
  for (size_t i = 0; i < shared_names_.size(); ++i) {
    if (!variant.apart[i]) continue;
    const std::string& name = shared_names_[i].first;
    note_once(name, [&] {
      const auto [a, b] = *first_difference(values, shared_names_[i].second);
      return str("the size {} is {} in input {} but {} in {}; taking those sizes as unrelated",
                 quote(name), *size_at(values, a), quote(graph().inputs[a.input]->name),
                 *size_at(values, b), quote(graph().inputs[b.input]->name));
    });
  }
}

void Executor::run(State& state, std::span<const NamedValue> inputs,
                   std::vector<NamedValue>& outputs, Profile* profile) {
  with_kind(ErrorKind::InvalidInput, [&] {
    binder_.place(inputs, state.inputs);
    state.add_carried_inputs();
    binder_.check(state.inputs);
  });
  if (execution_.time_limit > 0) state.run_state.set_time_limit(execution_.time_limit);
  outputs.resize(graph().outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].name = graph().outputs[i].name;

  Variant& variant = state.variant;
  describe_run(state.inputs, variant);
  note_names_apart(variant, state.inputs);
  const Engine engine{execution_.engine, &pool_};
  std::optional<Guard> broken;
  std::string why;
  if (execution_.engine != Engine::Plain) {
    const Program& program = program_for(variant);
    try {
      return state.run(program, engine, outputs, profile);
    } catch (const BrokenGuard& failure) {
      broken = failure.guard;
      why = describe_failure(failure.guard, program.graph(), state.run_state.sizes);
    }
    variant.as_written = true;
  }
  // The graph as written decides. Its only guards are those that its file brought along.
  const Program& as_written = program_for(variant);
  try {
    state.run(as_written, engine, outputs, profile);
  } catch (const BrokenGuard& failure) {
    throw refusal_for(failure.guard, as_written.graph(), state.run_state.sizes);
  }
  if (!broken) return;
  note_once(broken->node, [&] {
    return str("running the graph as written, which is slower: on the fast path, {}", why);
  });
}

void Executor::run(std::span<const NamedValue> inputs, std::vector<NamedValue>& outputs,
                   Profile* profile) {
  std::list<State> mine;
  {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) mine.splice(mine.begin(), idle_, idle_.begin());
  }
  if (mine.empty()) mine.emplace_back(random_);
  const AtExit gives_back([&] {
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.begin(), mine);
  });
  run(mine.front(), inputs, outputs, profile);
}

std::vector<NamedValue> Executor::run(std::span<const NamedValue> inputs) {
  std::vector<NamedValue> outputs;
  run(inputs, outputs);
  return outputs;
}

}  // namespace onnxkit
