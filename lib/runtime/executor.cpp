#include "runtime/executor.hpp"

#include "core/text.hpp"
#include "graph/edit.hpp"
#include "kernels/simd.hpp"
#include "ops/interpreter.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/validate.hpp"
#include "runtime/inputs.hpp"

namespace onnxkit {

/// What one run at a time changes.
struct Executor::Workspace {
  struct Entry {
    std::vector<bool> given;
    std::unique_ptr<Plan> plan;
  };

  RunState state;
  Arena arena;
  /// The most recently used comes first.
  std::list<Entry> plans;
  /// Which of the graph's inputs the caller gave, and those values in the graph's order.
  std::vector<bool> given;
  std::vector<Value> values;
};

namespace {

/// Each holds the tensors that follow from its shapes, such as masks.
constexpr size_t kMaxPlans = 16;

bool is_typed(const Edge* input) {
  return input->default_value || !input->type.is_tensor() ||
         (input->type.dtype != DType::Undefined && input->type.shape);
}

}  // namespace

Executor::Executor(Module module, const Execution& execution)
    : source_(std::move(module)), execution_(execution), pool_(execution.threads) {
  cap_simd_from_environment();
  inline_functions(source_);
  remove_dead_code(*source_.graph);
  if (!std::ranges::all_of(graph().inputs, is_typed)) {
    // Some functions cannot be expanded until the types are known, so loading waits for a run.
    note(
        "the model does not state its inputs' types and shapes; taking those of the given tensors");
    return;
  }
  require_supported(source_);
  std::vector<bool> required;
  for (const Edge* input : graph().inputs) required.push_back(!input->default_value);
  program_for(required, {}, false);
}

Executor::~Executor() = default;

const Program& Executor::program_for(const std::vector<bool>& given, std::span<const Value> values,
                                     bool as_written) {
  std::vector<Type> types;
  std::string key = as_written ? "as written" : "";
  for (size_t i = 0, next = 0; i < given.size(); next += given[i++] ? 1 : 0) {
    Type& type = types.emplace_back(graph().inputs[i]->type);
    if (given[i] && type.is_tensor() && (type.dtype == DType::Undefined || !type.shape)) {
      type = type_of(values[next]);
      for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis)
        (*type.shape)[axis] = Dim::named(str("{}:{}", i, axis));
    }
    key += given[i] ? str("{};", type) : ";";
  }
  const std::scoped_lock lock(mutex_);
  if (const auto found = programs_.find(key); found != programs_.end()) return found->second;
  Module module = source_.clone();
  for (size_t i = 0; i < given.size(); ++i) {
    module.graph->inputs[i]->type = types[i];
    if (given[i]) module.graph->inputs[i]->default_value.reset();
  }
  freeze_defaults(*module.graph);
  inline_functions(module);
  require_supported(module);
  const Engine engine{as_written ? Engine::Plain : execution_.engine, &pool_};
  return programs_.try_emplace(key, std::move(module), engine, execution_.repeated).first->second;
}

void Executor::bind(std::span<const NamedValue> inputs, Workspace& workspace) const {
  workspace.given.assign(graph().inputs.size(), false);
  size_t count = 0;
  for (size_t i = 0; i < graph().inputs.size(); ++i) {
    const Edge& input = *graph().inputs[i];
    const auto found = std::ranges::find(inputs, input.name, &NamedValue::name);
    if (found == inputs.end() && input.default_value) continue;
    if (found == inputs.end() && !input.type.is(Type::Container::Optional))
      fail("input {} ({}) has no value", quote(input.name), input.type);
    if (found != inputs.end()) check_input(input, found->value);
    workspace.given[i] = true;
    if (workspace.values.size() == count) workspace.values.emplace_back();
    // Assigning to the last run's value reuses the memory of its shape.
    found != inputs.end() ? workspace.values[count++] = found->value
                          : workspace.values[count++] = None{};
  }
  workspace.values.resize(count);
  for (const NamedValue& input : inputs) {
    input_named(graph(), input.name);
    if (std::ranges::count(inputs, input.name, &NamedValue::name) > 1)
      fail("input {} is given twice", quote(input.name));
  }

  if (execution_.time_limit > 0) workspace.state.set_time_limit(execution_.time_limit);
}

void Executor::execute(Workspace& workspace, std::span<NamedValue> outputs, Profile* profile) {
  auto& [state, arena, plans, given, values] = workspace;
  const auto found = std::ranges::find_if(plans, [&](const Workspace::Entry& entry) {
    return entry.given == workspace.given && entry.plan->fits(workspace.values);
  });
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
  } else {
    const Program* program = &program_for(given, values, false);
    if (execution_.engine != Engine::Plain && !program->holds_for(values))
      program = &program_for(given, values, true);
    const int64_t size_before = arena.size;
    auto plan = std::make_unique<Plan>(program->graph(), values, Engine{execution_.engine, &pool_},
                                       state, arena);
    if (arena.size != size_before) plans.clear();
    if (plans.size() == kMaxPlans) plans.pop_back();
    plans.push_front({given, std::move(plan)});
  }
  plans.front().plan->run(values, outputs, profile);
}

void Executor::run(std::span<const NamedValue> inputs, std::vector<NamedValue>& outputs,
                   Profile* profile) {
  std::list<Workspace> mine;
  {
    const std::scoped_lock lock(mutex_);
    idle_.empty() ? void(mine.emplace_back()) : mine.splice(mine.begin(), idle_, idle_.begin());
  }
  bind(inputs, mine.front());
  outputs.resize(graph().outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].name = graph().outputs[i].name;
  execute(mine.front(), outputs, profile);
  const std::scoped_lock lock(mutex_);
  idle_.splice(idle_.begin(), mine);
}

std::vector<NamedValue> Executor::run(std::span<const NamedValue> inputs) {
  std::vector<NamedValue> outputs;
  run(inputs, outputs);
  return outputs;
}

}  // namespace onnxkit
