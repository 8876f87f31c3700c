#include "passes/input_sizes.hpp"

#include "core/text.hpp"

namespace onnxkit {
namespace {

/// Hands out identifiers that differ from one another and from those in the file.
class SizeNames {
 public:
  explicit SizeNames(const Graph& graph) {
    // These are the functions of the size expressions.
    taken_ = {"min", "max", "broadcast"};
    for (const Edge* input : graph.inputs) {
      if (!input->declared || !input->declared->type.shape) continue;
      for (const Dim& size : *input->declared->type.shape) size.collect_names(taken_);
    }
  }

  Dim identify(const Dim& declared, const Edge& input, size_t axis) {
    if (is_placeholder(declared)) return fresh(str("{}_dim{}", input.name, axis));
    if (declared.is_number()) return declared;
    const std::string name = declared.name().value();
    if (is_identifier(name)) return declared;
    if (!renamed_.contains(name)) renamed_.emplace(name, fresh(name));
    return renamed_.at(name);
  }

 private:
  Dim fresh(const std::string& text) {
    std::string stem;
    for (const char c : text) {
      if (is_identifier(std::string{'_', c})) {
        stem += c;
      } else if (!stem.ends_with('_')) {
        stem += '_';
      }
    }
    if (!is_identifier(stem)) stem = "dim_" + stem;
    std::string name = stem;
    for (int suffix = 2; !taken_.insert(name).second; ++suffix) name = str("{}_{}", stem, suffix);
    return Dim::named(name);
  }

  std::set<std::string> taken_;
  std::map<std::string, Dim> renamed_;
};

/// Visits each size of each input, as inferred from and as declared.
void for_each_size(Graph& graph, FunctionRef<void(Dim& size, Dim& declared)> visit) {
  for (Edge* input : graph.inputs) {
    if (!input->type.shape) continue;
    for (size_t axis = 0; axis < input->type.shape->size(); ++axis) {
      visit((*input->type.shape)[axis], input->declared->type.shape->at(axis));
    }
  }
}

void replace_size(Graph& graph, const Dim& from, const Dim& to) {
  Dim spelling = -1;
  for_each_size(graph, [&, from](Dim& size, Dim& declared) {
    if (size != from) return;
    spelling = declared;
    size = declared = to;
  });
  for (Output& output : graph.outputs) {
    auto& shape = output.declared.type.shape;
    if (shape && !is_placeholder(spelling)) std::ranges::replace(*shape, spelling, to);
  }
}

std::string input_names(const Graph& graph) {
  Strings names;
  for (const Edge* input : graph.inputs) names.push_back(quote(input->name));
  return names.empty() ? "the model has no inputs" : "the inputs are " + join(names, ", ");
}

Edge& only_input(const Graph& graph) {
  std::vector<Edge*> required = graph.inputs;
  std::erase_if(required, [](const Edge* input) { return input->default_value.has_value(); });
  if (required.size() == 1) return *required[0];
  throw Error("a shape needs its input's name, as in NAME:1,3,224,224", input_names(graph));
}

}  // namespace

bool is_placeholder(const Dim& declared) {
  static const std::set<std::string> words = {"", "?", "*", "-1", "none", "null", "unknown"};
  if (declared.is_number()) return declared.number() < 0;
  return words.contains(lower_case(declared.name().value_or("")));
}

void name_input_sizes(Graph& graph) {
  SizeNames names(graph);
  for (Edge* input : graph.inputs) {
    if (!input->declared) continue;
    const Type& declared = input->declared->type;
    input->type = {declared.dtype, {}, declared.containers};
    // The tensors of a sequence need not agree on a named size.
    if (!declared.is_tensor() || !declared.shape) continue;
    Dims& shape = input->type.shape.emplace(*declared.shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = names.identify(shape[axis], *input, axis);
    }
  }
}

void set_named_size(Graph& graph, const std::string& name, int64_t size) {
  require(size >= 0, "the size {} cannot be {}", quote(name), size);
  Dims matches;
  Strings known;
  for_each_size(graph, [&](const Dim& open, const Dim& declared) {
    if (open.is_number()) return;
    if (open.name() == name || to_string(declared) == name) matches.push_back(open);
    if (std::ranges::count(known, to_string(open)) == 0) known.push_back(to_string(open));
  });
  if (matches.empty()) {
    throw Error(str("no input has an open size named {}", quote(name)),
                known.empty() ? "all sizes are fixed" : "the open sizes are " + join(known, ", "));
  }
  for (const Dim& match : matches) replace_size(graph, match, size);
}

InputShape parse_input_shape(const Graph& graph, std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {&only_input(graph), parse_shape(text)};
  return {&input_named(graph, text.substr(0, colon)), parse_shape(text.substr(colon + 1))};
}

void set_input_shape(Graph& graph, const InputShape& request) {
  Edge& input = *request.input;
  const Dims& wanted = request.shape;
  require(input.type.is_tensor(), "input {} is not a tensor", quote(input.name));
  if (!input.type.shape) {
    if (!input.declared) input.declared.emplace();
    input.type.shape = input.declared->type.shape = wanted;
    return;
  }
  const Dims before = *input.type.shape;
  for (size_t axis = 0; axis < std::min(before.size(), wanted.size()); ++axis) {
    const Dim size = (*input.type.shape)[axis];
    if (!size.is_number() && size == before[axis]) replace_size(graph, size, wanted[axis]);
  }
  require(*input.type.shape == wanted, "input {} has the shape {}, which cannot become {}",
          quote(input.name), before, wanted);
}

Error no_such_input(const Graph& graph, std::string_view name) {
  Strings names;
  for (const Edge* input : graph.inputs) names.push_back(input->name);
  const std::string guess = did_you_mean(name, names);
  return Error(str("the model has no input {}", quote(name)),
               guess.empty() ? input_names(graph) : guess);
}

Edge& input_named(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.inputs, name, &Edge::name);
  if (found != graph.inputs.end()) return **found;
  throw no_such_input(graph, name);
}

}  // namespace onnxkit
