#include "api/carried_inputs.hpp"

#include "core/text.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {

CarriedInputs::CarriedInputs(const Module& module, const Strings& pairs) : graph_(*module.graph) {
  if (pairs.empty()) return;
  Module inferred = module.clone();
  infer(inferred);
  Strings outputs;
  for (const Output& output : graph_.outputs) outputs.push_back(output.name);
  for (const std::string& pair : pairs) {
    if (pair.find('=') == std::string::npos)
      throw Error(str("{} does not say what to carry", quote(pair)), "write OUTPUT=INPUT");
    const auto output = std::ranges::find_if(
        outputs, [&](const std::string& name) { return pair.starts_with(name + "="); });
    if (output == outputs.end()) {
      const std::string name = pair.substr(0, pair.find('='));
      throw Error(str("the model has no output {}", quote(name)), did_you_mean(name, outputs));
    }
    pairs_.push_back({.output = *output,
                      .input = &input_named(graph_, pair.substr(output->size() + 1)),
                      .result = inferred.graph->results()[output - outputs.begin()]->type});
  }
}

Strings CarriedInputs::input_names() const {
  Strings names;
  for (const Pair& pair : pairs_) names.push_back(pair.input->name);
  return names;
}

Tensor CarriedInputs::zeros_for(const Pair& pair, std::span<const NamedValue> others) const {
  const Type& type = pair.input->type;
  if (!type.is_tensor() || !type.shape)
    throw Error(str("input {} is {}, so it cannot start from zeros", quote(pair.input->name), type),
                "give its first value with --input");
  Sizes sizes;
  for (const auto& [name, value] : others) {
    const Dims dims = input_named(graph_, name).type.shape.value_or(Dims{});
    for (size_t axis = 0;
         value.is_tensor() && axis < std::min(dims.size(), value.tensor().shape().size()); ++axis)
      sizes.emplace(to_string(dims[axis]), value.tensor().shape()[axis]);
  }
  const Dims result = pair.result.shape.value_or(Dims{});
  Shape shape;
  for (const Dim& declared : *type.shape) {
    const Dim size = declared.substituted(sizes);
    // An open size is a batch of one, or the length of a cache that is still empty.
    std::set<std::string> names;
    if (shape.size() < result.size() && result[shape.size()] != declared)
      result[shape.size()].collect_names(names);
    const int64_t guess = names.contains(to_string(declared)) ? 0 : 1;
    shape.push_back(size.is_number() ? size.number() : guess);
  }
  return {type.dtype, shape};
}

void CarriedInputs::fill(std::vector<NamedValue>& inputs) const {
  for (const Pair& pair : pairs_) {
    const auto given = std::ranges::find(inputs, pair.input->name, &NamedValue::name);
    if (given == inputs.end()) {
      inputs.push_back({pair.input->name, pair.value ? *pair.value : zeros_for(pair, inputs)});
    } else if (pair.value) {
      given->value = *pair.value;
    }
  }
}

void CarriedInputs::keep(std::span<const NamedValue> outputs) {
  for (Pair& pair : pairs_) {
    const auto output = std::ranges::find(outputs, pair.output, &NamedValue::name);
    require(output != outputs.end(), "output {} is carried, so it must be among the tensors",
            quote(pair.output));
    pair.value = output->value;
  }
}

}  // namespace onnxkit
