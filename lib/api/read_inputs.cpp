#include "api/state.hpp"
#include "core/cast.hpp"
#include "core/text.hpp"
#include "formats/value_file.hpp"
#include "onnxkit/files.hpp"
#include "passes/facts.hpp"
#include "passes/input_sizes.hpp"
#include "verify/compare.hpp"

namespace onnxkit {
namespace {

bool fits(const Dims& wanted, const Shape& shape) {
  return std::ranges::equal(wanted, shape, [](const Dim& size, int64_t actual) {
    return !size.is_number() || size == actual;
  });
}

std::string shape_hint(const Dims& wanted, Shape shape) {
  const bool batched = shape.size() == 4;
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  constexpr const char* kOtherwise = "onnxkit inspect shows what the model takes";
  if (shape.size() != 4) return kOtherwise;
  if (fits(wanted, {shape[0], shape[3], shape[1], shape[2]}))
    return str("this looks channels-last; save it with x.transpose({})",
               batched ? "0, 3, 1, 2" : "2, 0, 1");
  if (fits(wanted, {shape[0], shape[2], shape[3], shape[1]}))
    return str("this looks channels-first; save it with x.transpose({})",
               batched ? "0, 2, 3, 1" : "1, 2, 0");
  return fits(wanted, {shape[0], shape[1], shape[3], shape[2]}) ? "its last two axes look swapped"
                                                                : kOtherwise;
}

Tensor with_shape(const Edge& input, const Tensor& tensor, const std::string& file) {
  if (!input.type.shape || fits(*input.type.shape, tensor.shape())) return tensor;
  Shape batched = tensor.shape();
  batched.insert(batched.begin(), 1);
  if (!fits(*input.type.shape, batched)) {
    throw Error(str("input {} needs shape {}, but {} has {}", quote(input.name), *input.type.shape,
                    file, tensor.shape()),
                shape_hint(*input.type.shape, tensor.shape()));
  }
  note("added a batch axis to {}", file);
  return tensor.reshaped(batched);
}

Tensor with_type(const Edge& input, const Tensor& tensor, const std::string& file) {
  const DType wanted = input.type.dtype;
  if (wanted == DType::Undefined || wanted == tensor.dtype()) return tensor;
  const TypeSet others = kStrings | kComplex;
  if (others.contains(wanted) || others.contains(tensor.dtype())) {
    throw Error(
        str("input {} needs {}, but {} holds {}", quote(input.name), wanted, file, tensor.dtype()),
        "only numbers are converted; text needs the model's tokeniser");
  }
  Tensor converted = cast(tensor, wanted);
  // Comparing both ways catches a wrap-around that would wrap back.
  if (!is_float(wanted) &&
      (difference(cast(converted, tensor.dtype()), tensor, {0, 0}) ||
       difference(cast(converted, DType::Float64), cast(tensor, DType::Float64), {0, 0}))) {
    fail("input {} needs {}, but {} holds {} values that it cannot represent", quote(input.name),
         wanted, file, tensor.dtype());
  }
  note("converted {} from {} to {}", file, tensor.dtype(), wanted);
  return converted;
}

struct Source {
  std::string label, stem;
  Bytes content;
  const Edge* named = nullptr;
};

class Binder {
 public:
  explicit Binder(const Graph& graph) : graph_(graph) {}

  std::vector<NamedValue> values;

  Source open(const std::string& argument) const {
    Source source;
    std::string path = argument;
    for (const Edge* input : graph_.inputs) {
      if (!argument.starts_with(input->name + "=") ||
          argument.size() - input->name.size() > path.size())
        continue;
      source.named = input;
      path = argument.substr(input->name.size() + 1);
    }
    std::error_code ignored;
    if (source.named == nullptr && path.find('=') != std::string::npos &&
        !std::filesystem::exists(path, ignored))
      input_named(graph_, path.substr(0, path.find('=')));
    source.label = file_label(path);
    source.stem = Path(path).stem().string();
    source.content = with_context([&] { return source.label; }, [&] { return read_file(path); });
    return source;
  }

  /// Returns false if nothing names the file's input.
  bool bind_by_name(const Source& source) {
    const Edge* input = source.named;
    for (const Edge* candidate : graph_.inputs) {
      if (input == nullptr && !candidate->name.empty() &&
          stored_name(source.content, candidate->type) == candidate->name)
        input = candidate;
    }
    if (input == nullptr && is_archive(source.content.view)) {
      const std::vector<NamedValue> stored = read(source, {});
      if (std::ranges::any_of(
              stored, [&](const NamedValue& named) { return find(named.name) != nullptr; })) {
        for (const auto& [name, value] : stored)
          find(name) != nullptr
              ? bind(*find(name), value, source)
              : note("the model has no use for {} in {}", quote(name), source.label);
        return true;
      }
    }
    if (input == nullptr) input = find(source.stem);
    if (input != nullptr) bind(*input, only_value(source, *input), source);
    return input != nullptr;
  }

  const Edge& bind_by_position(const Source& source) {
    const auto next = std::ranges::find_if(graph_.inputs, [&](const Edge* input) {
      return !input->default_value && !is_bound(*input);
    });
    if (next == graph_.inputs.end())
      throw Error(str("no input is left for {}", source.label),
                  "to override a default, write NAME=FILE");
    bind(**next, only_value(source, **next), source);
    return **next;
  }

 private:
  const Edge* find(const std::string& name) const {
    const auto found = std::ranges::find(graph_.inputs, name, &Edge::name);
    return found != graph_.inputs.end() ? *found : nullptr;
  }

  bool is_bound(const Edge& input) const {
    return std::ranges::count(values, input.name, &NamedValue::name) > 0;
  }

  static std::vector<NamedValue> read(const Source& source, const Type& type) {
    return with_context([&] { return source.label; },
                        [&] { return read_values(source.content, type); });
  }

  static Value only_value(const Source& source, const Edge& input) {
    const std::vector<NamedValue> stored = read(source, input.type);
    Strings names;
    for (const auto& [name, value] : stored) {
      if (stored.size() == 1 || name == input.name) return value;
      names.push_back(quote(name));
    }
    throw Error(str("{} holds {} ({}), and none is named {}", source.label,
                    plural(std::ssize(stored), "array"), join(names, ", "), quote(input.name)),
                "save each array under its input's name");
  }

  void bind(const Edge& input, const Value& value, const Source& source) {
    require(!is_bound(input), "input {} is given twice", quote(input.name));
    const bool adapts = value.is_tensor() && input.type.is_tensor();
    values.push_back(
        {input.name,
         adapts ? with_shape(input, with_type(input, value.tensor(), source.label), source.label)
                : value});
  }

  const Graph& graph_;
};

std::vector<NamedValue> bind_files(const Graph& graph, const Strings& files, bool notes_positions) {
  Binder binder(graph);
  std::vector<Source> unnamed;
  for (const std::string& argument : files) {
    Source source = binder.open(argument);
    if (!binder.bind_by_name(source)) unnamed.push_back(std::move(source));
  }
  for (const Source& source : unnamed) {
    const Edge& input = binder.bind_by_position(source);
    if (notes_positions) note("{} goes to input {}", source.label, quote(input.name));
  }
  return binder.values;
}

}  // namespace

std::vector<NamedValue> read_inputs(const Model& model, const std::vector<std::string>& files) {
  const Graph& graph = *model.state().module.graph;
  const auto is_required = [](const Edge* input) { return !input->default_value; };
  return bind_files(graph, files, std::ranges::count_if(graph.inputs, is_required) > 1);
}

std::vector<NamedValue> read_numbered_inputs(const Model& model, const Strings& files) {
  return bind_files(*model.state().module.graph, files, false);
}

}  // namespace onnxkit
