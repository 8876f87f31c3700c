#include "api/state.hpp"
#include "core/text.hpp"
#include "formats/model_file.hpp"
#include "formats/okm.hpp"
#include "graph/input_axes.hpp"
#include "passes/facts.hpp"
#include "passes/fixed_sizes.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/rebatch.hpp"
#include "passes/validate.hpp"
#include "verify/verifier.hpp"

namespace onnxkit {
namespace {

Port port_of(const std::string& name, const Type& type, bool has_default) {
  Port port{name, type.dtype, {}, has_default};
  if (!type.is_tensor() || !type.shape) return port;
  port.shape.emplace();
  for (const Dim& size : *type.shape) port.shape->push_back(size.is_number() ? size.number() : -1);
  return port;
}

/// A name for the batch that no input uses yet.
std::string fresh_batch_name(const Graph& graph) {
  std::set<std::string> taken;
  for (const Edge* input : graph.inputs) {
    for (const Dim& size : input->type.shape.value_or(Dims{})) size.collect_names(taken);
  }
  std::string name = "batch";
  while (taken.contains(name)) name += '_';
  return name;
}

/// The inputs whose first size has this name. None if another of the sizes has it too.
std::vector<Edge*> inputs_with_batch(const Graph& graph, const std::string& name) {
  std::vector<Edge*> inputs;
  auto axes = axes_by_name(graph);
  for (const auto [input, axis] : axes[name]) {
    if (axis != 0) return {};
    inputs.push_back(graph.inputs[input]);
  }
  return inputs;
}

/// If the request is for a batch that is open in name only, opens it. That is a guess, which the
/// model's own declaration does not warn of, so it is verified here and now.
void open_batch_fixed_inside(Model::State& state, const InputShape& request) {
  if (rank_of(*request.input) < 1 || request.shape.empty()) return;
  const std::string name = request.input->type.shape->front().name().value_or("");
  if (inputs_with_batch(*state.module.graph, name).empty()) return;
  const std::vector<FixedSize> all_fixed = sizes_fixed_inside(state.module);
  const auto fixed = std::ranges::find(all_fixed, name, &FixedSize::name);
  if (fixed == all_fixed.end() || request.shape.front() == fixed->value) return;
  try {
    Module opened = state.module.clone();
    const std::vector<Edge*> inputs = inputs_with_batch(*opened.graph, name);
    set_named_size(*opened.graph, name, fixed->value);
    auto before = std::make_shared<const Model::State>(Model::State{opened.clone()});
    open_batch(opened, fixed->value, name, inputs);
    const VerifyOptions options{.dims = {{name, fixed->value + 1}}};
    Verifier(opened, options).verify_new_batch(before->module);
    state.module = std::move(opened);
    state.before_rebatching = std::move(before);
  } catch (const Error& error) {
    return warn("{}, and it cannot be opened: {}", *fixed, error.what());
  }
  note("{}; opening it", *fixed);
}

/// A .okm file cannot take fixed sizes that its original refuses.
void refuse_broken_guards(const Graph& top) {
  if (top.guards.size() == 0) return;
  Sizes sizes;
  for (const auto& [symbol, place] : axes_by_symbol(top)) {
    const Dim& size = top.inputs[place.input]->type.shape->at(place.axis);
    if (size.is_number()) sizes[symbol] = size.number();
  }
  try {
    top.guards.check(sizes);
  } catch (const BrokenGuard& failure) {
    throw refusal_for(failure.guard, top, sizes);
  }
}

bool changes_fixed_batch(const InputShape& request) {
  if (request.shape.empty() || rank_of(*request.input) != std::ssize(request.shape)) return false;
  const Dim& batch = request.input->type.shape->front();
  return batch.is_number() && batch != request.shape.front();
}

}  // namespace

Model Model::load(const Path& path) { return load_model(path, nullptr); }

Model load_model(const Path& path, std::vector<Error>* flaws) {
  return with_context([&] { return file_label(path); },
                      [&] {
                        const Bytes file = read_file(path);
                        Model::State state{read_model(file, path, flaws), path, file.size(),
                                           is_okm(file.view)};
                        name_input_sizes(*state.module.graph);
                        return Model(std::make_shared<const Model::State>(std::move(state)));
                      });
}

Model Model::with_sizes(const InputSizes& sizes) const {
  if (sizes.shapes.empty() && sizes.dims.empty()) return *this;
  State sized{state_->module.clone(), state_->path, state_->file_bytes, state_->is_native,
              state_->before_rebatching};
  for (const std::string& text : sizes.shapes) {
    if (!sized.before_rebatching)
      open_batch_fixed_inside(sized, parse_input_shape(*sized.module.graph, text));
  }
  Graph& graph = *sized.module.graph;
  const auto rebatch = [&](int64_t old_size) {
    sized.before_rebatching = std::make_shared<const State>(State{sized.module.clone()});
    open_batch(sized.module, old_size, fresh_batch_name(graph));
  };
  for (const std::string& text : sizes.shapes) {
    const InputShape request = parse_input_shape(graph, text);
    if (changes_fixed_batch(request) && !sized.before_rebatching)
      rebatch(request.input->type.shape->front().number());
    set_input_shape(graph, request);
  }
  for (const auto& [name, size] : sizes.dims) {
    // A fixed batch size has no name, but this is the one that people try.
    const Edge* first = graph.inputs.empty() ? nullptr : graph.inputs.front();
    const bool means_fixed_batch = name == "batch" && name == fresh_batch_name(graph) &&
                                   first != nullptr && rank_of(*first) > 1 &&
                                   first->type.shape->front().is_number();
    if (means_fixed_batch && first->type.shape->front() == size) continue;
    if (means_fixed_batch && !sized.before_rebatching) rebatch(first->type.shape->front().number());

    set_named_size(graph, name, size);
  }
  refuse_broken_guards(graph);
  return Model(std::make_shared<const State>(std::move(sized)));
}

std::vector<Port> Model::inputs() const {
  std::vector<Port> ports;
  for (const Edge* input : state_->module.graph->inputs)
    ports.push_back(port_of(input->name, input->type, input->default_value.has_value()));
  return ports;
}

std::vector<Port> Model::outputs() const {
  Module module = state_->module.clone();
  infer(module);
  std::vector<Port> ports;
  for (const Output& output : module.graph->outputs) {
    const Type& inferred = module.graph->results()[ports.size()]->type;
    ports.push_back(port_of(
        output.name, inferred.dtype != DType::Undefined ? inferred : output.declared.type, false));
  }
  return ports;
}

void note_assumptions(const Graph& top) {
  constexpr size_t kMostShown = 2;
  Strings guards = describe_guards(top);
  if (guards.empty()) return;
  if (guards.size() > kMostShown) {
    for (const std::string& guard : guards) report(Severity::Detail, guard);
    const std::string more = str("and {} more, which -v lists", guards.size() - kMostShown);
    guards.resize(kMostShown);
    guards.push_back(more);
  }
  note("the result assumes that the sizes suit the original: {}", join(guards, "; "));
}

Module checked_module(const Model& model) {
  if (!model.state().is_checked) check_schemas(model.state().module);
  return model.state().module.clone();
}

}  // namespace onnxkit
