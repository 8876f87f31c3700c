#include "graph/input_axes.hpp"

#include "core/text.hpp"

namespace onnxkit {
namespace {

void for_each_axis(const Graph& top, FunctionRef<void(InputAxis, const Dim&)> visit) {
  for (size_t input = 0; input < top.inputs.size(); ++input) {
    const Type& type = top.inputs[input]->type;
    if (!type.is_tensor() || !type.shape) continue;
    for (size_t axis = 0; axis < type.shape->size(); ++axis)
      visit({input, axis}, (*type.shape)[axis]);
  }
}

/// Writes guards as people know their sizes.
class Wording {
 public:
  explicit Wording(const Graph& top) {
    for (const auto& [name, places] : axes_by_name(top)) {
      for (const InputAxis place : places) {
        const std::string symbol = axis_symbol(top, place);
        const bool is_clear = places.size() == 1 || name == symbol;
        spellings_[symbol] = is_clear ? name : str("{} ({})", symbol, name);
      }
    }
  }

  std::string spelling(const std::string& symbol) const {
    const auto found = spellings_.find(symbol);
    return printable(found != spellings_.end() ? found->second : symbol);
  }

  std::string of(const Guard& guard) const {
    return str("{} needs {}", guard.node, guard.condition.mapped([&](const Dim& symbol) {
      return Dim::named(spelling(symbol.name().value()));
    }));
  }

 private:
  std::map<std::string, std::string> spellings_;
};

}  // namespace

std::string axis_symbol(const Graph& top, InputAxis place) {
  return str("{}[{}]", top.inputs.at(place.input)->name, place.axis);
}

std::map<std::string, std::vector<InputAxis>> axes_by_name(const Graph& top) {
  std::map<std::string, std::vector<InputAxis>> axes;
  for_each_axis(top, [&](InputAxis place, const Dim& size) {
    if (const auto name = size.name()) axes[*name].push_back(place);
  });
  return axes;
}

std::map<std::string, InputAxis> axes_by_symbol(const Graph& top) {
  std::map<std::string, InputAxis> axes;
  for_each_axis(top, [&](InputAxis place, const Dim& size) {
    axes.emplace(axis_symbol(top, place), place);
    if (const auto name = size.name()) axes.emplace(*name, place);
  });
  return axes;
}

void name_apart(Graph& top, const std::vector<InputAxis>& places) {
  for (const InputAxis place : places)
    top.inputs[place.input]->type.shape->at(place.axis) = Dim::named(axis_symbol(top, place));
}

void pin_guards_to_axes(Graph& top) {
  const std::map<std::string, InputAxis> axes = axes_by_symbol(top);
  const auto is_there = [&](const std::string& name) { return axes.contains(name); };
  const auto pinned = [&](const Dim& symbol) {
    return Dim::named(axis_symbol(top, axes.at(symbol.name().value())));
  };
  for_each_graph(top, [&](Graph& graph) {
    for (const auto& [condition, node] : std::exchange(graph.guards, {})) {
      if (std::ranges::all_of(condition.names(), is_there))
        graph.guards.add({condition.mapped(pinned), node});
    }
  });
}

void settle_guards_on_defaults(Graph& top) {
  Sizes sizes;
  for (size_t i = 0; i < top.inputs.size(); ++i) {
    const std::optional<Weight>& value = top.inputs[i]->default_value;
    for (size_t axis = 0; value && axis < value->shape().size(); ++axis)
      sizes[axis_symbol(top, {i, axis})] = value->shape()[axis];
  }
  const auto settled = [&](const Dim& symbol) { return symbol.substituted(sizes); };
  for_each_graph(top, [&](Graph& graph) {
    for (const auto& [condition, node] : std::exchange(graph.guards, {}))
      graph.guards.add({condition.mapped(settled), node});
  });
}

Strings describe_guards(const Graph& top) {
  const Wording wording(top);
  Strings lines;
  for (const Graph* graph : all_graphs(top)) {
    for (const Guard& guard : graph->guards) lines.push_back(wording.of(guard));
  }
  return lines;
}

std::string describe_failure(const Guard& guard, const Graph& top, const Sizes& sizes) {
  const Wording wording(top);
  Strings values;
  for (const std::string& name : guard.condition.names()) {
    if (sizes.contains(name))
      values.push_back(str("{} is {}", wording.spelling(name), sizes.at(name)));
  }
  return wording.of(guard) + (values.empty() ? "" : ", but " + join(values, " and "));
}

Error refusal_for(const Guard& guard, const Graph& top, const Sizes& sizes) {
  return Error(describe_failure(guard, top, sizes),
               "this file was simplified for such sizes only, and the node is the original model's",
               ErrorKind::InvalidInput);
}

}  // namespace onnxkit
