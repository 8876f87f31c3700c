// Giving a model other sizes.
#include "api/state.hpp"
#include "core/text.hpp"
#include "graph/input_axes.hpp"
#include "passes/facts.hpp"
#include "passes/fixed_sizes.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/open_sizes.hpp"
#include "passes/rebatch.hpp"
#include "verify/verifier.hpp"

namespace onnxkit {
namespace {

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

/// The axes after the first that the file fixes, and the shapes ask to be otherwise.
std::vector<std::pair<InputAxis, Dim>> changed_axes(const Graph& graph, const Strings& shapes) {
  std::vector<std::pair<InputAxis, Dim>> changed;
  for (const std::string& text : shapes) {
    const auto [input, wanted] = parse_input_shape(graph, text);
    const size_t place = std::ranges::find(graph.inputs, input) - graph.inputs.begin();
    for (size_t axis = 1; rank_of(*input) == std::ssize(wanted) && axis < wanted.size(); ++axis) {
      const Dim& size = input->type.shape->at(axis);
      if (size.is_number() && size != wanted[axis])
        changed.emplace_back(InputAxis{place, axis}, wanted[axis]);
    }
  }
  return changed;
}

/// Each is opened first, even for a number, since symbols show what follows from it.
void change_fixed_sizes(Module& module, const Strings& shapes) {
  const auto changed = changed_axes(*module.graph, shapes);
  if (changed.empty()) return;
  const Module original = module.clone();
  std::vector<OpenedAxis> axes;
  Sizes old_sizes;
  for (const auto& [place, wanted] : changed) {
    const int64_t old = module.graph->inputs[place.input]->type.shape->at(place.axis).number();
    // Inputs that make the same change share a size, as ids and their mask do.
    std::string name =
        wanted.name().value_or(str("size_{}_from_{}_to_{}", place.axis, old, wanted));
    if (!old_sizes.emplace(name, old).second && old_sizes[name] != old)
      old_sizes[name += str("_{}", old)] = old;
    axes.push_back({place, name});
  }
  if (open_sizes(module, axes)) {
    const VerifyOptions options;
    if (const auto why = Verifier(original, options).mismatch(module))
      fail("opening the sizes changes the result at the old ones: {}", *why);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& wanted = changed[i].second;
    const Dim current =
        module.graph->inputs[axes[i].place.input]->type.shape->at(axes[i].place.axis);
    if (!wanted.is_number()) require_free(module, axes[i].name, old_sizes);
    if (wanted.is_number() && !current.is_number())
      set_named_size(*module.graph, axes[i].name, wanted.number());
  }
  if (const auto problems = infer(module).problems; !problems.empty())
    throw Error(str("the size cannot change at {}", std::string(problems[0].what())),
                "export the model again at that size");
}

}  // namespace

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
  }
  if (sized.before_rebatching && !changed_axes(graph, sizes.shapes).empty()) {
    // The new batch is then held against single rows of the new size.
    State rows{sized.before_rebatching->module.clone()};
    change_fixed_sizes(rows.module, sizes.shapes);
    sized.before_rebatching = std::make_shared<const State>(std::move(rows));
  }
  change_fixed_sizes(sized.module, sizes.shapes);
  for (const std::string& text : sizes.shapes)
    set_input_shape(graph, parse_input_shape(graph, text));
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

}  // namespace onnxkit
