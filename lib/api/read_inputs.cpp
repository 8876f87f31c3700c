#include <unordered_map>
#include <unordered_set>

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
  constexpr Tolerance kExact{.relative = 0, .absolute = 0};
  // Comparing both ways catches a wrap-around that would wrap back.
  if (!is_float(wanted) &&
      (difference(cast(converted, tensor.dtype()), tensor, kExact) ||
       difference(cast(converted, DType::Float64), cast(tensor, DType::Float64), kExact))) {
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

/// Of what a type is on the outside, which decides how a .pb file is read.
std::optional<Type::Container::Kind> outer_kind(const Type& type) {
  if (type.is_tensor()) return std::nullopt;
  return type.containers.front().kind;
}

class Binder {
 public:
  explicit Binder(const Graph& graph) : graph_(graph), unbound_(graph.inputs.begin()) {
    for (const Edge* input : graph.inputs) {
      by_name_.emplace(input->name, input);
      kinds_.emplace(outer_kind(input->type), &input->type);
    }
  }

  std::vector<NamedValue> values;

  Source open(const std::string& argument) const {
    Source source;
    std::string path = argument;
    // A name may hold an equals sign too, and the longest one wins.
    for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
      const Edge* input = find(std::string_view(argument).substr(0, at));
      if (input == nullptr) continue;
      source.named = input;
      path = argument.substr(at + 1);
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
    const Edge* input = source.named != nullptr ? source.named : named_inside(source);
    if (input == nullptr && is_archive(source.content.view) && bind_members(source)) return true;
    if (input == nullptr) input = find(source.stem);
    if (input != nullptr) bind(*input, only_value(source, *input), source);
    return input != nullptr;
  }

  const Edge& bind_by_position(const Source& source) {
    unbound_ = std::find_if(unbound_, graph_.inputs.end(), [&](const Edge* input) {
      return !input->default_value && !bound_.contains(input->name);
    });
    if (unbound_ == graph_.inputs.end())
      throw Error(str("no input is left for {}", source.label),
                  "to override a default, write NAME=FILE");
    const Edge& input = **unbound_;
    bind(input, only_value(source, input), source);
    return input;
  }

 private:
  const Edge* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : nullptr;
  }

  /// The input whose name a .pb file holds.
  const Edge* named_inside(const Source& source) const {
    for (const auto& [kind, type] : kinds_) {
      const Edge* input = find(stored_name(source.content, *type));
      if (input != nullptr && !input->name.empty() && outer_kind(input->type) == kind) return input;
    }
    return nullptr;
  }

  /// Returns false if no member of the archive has an input's name.
  bool bind_members(const Source& source) {
    const std::vector<NamedValue> members = read(source, {});
    const auto is_input = [&](const NamedValue& member) { return find(member.name) != nullptr; };
    if (std::ranges::none_of(members, is_input)) return false;
    for (const auto& [name, value] : members) {
      if (const Edge* input = find(name)) {
        bind(*input, value, source);
      } else {
        note("the model has no use for {} in {}", quote(name), source.label);
      }
    }
    return true;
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
    require(bound_.insert(input.name).second, "input {} is given twice", quote(input.name));
    const bool adapts = value.is_tensor() && input.type.is_tensor();
    values.push_back(
        {input.name,
         adapts ? with_shape(input, with_type(input, value.tensor(), source.label), source.label)
                : value});
  }

  const Graph& graph_;
  std::unordered_map<std::string_view, const Edge*> by_name_;
  /// One type of each kind that the inputs have.
  std::map<std::optional<Type::Container::Kind>, const Type*> kinds_;
  std::unordered_set<std::string_view> bound_;
  /// No input before this one still needs a value.
  std::vector<Edge*>::const_iterator unbound_;
};

/// Whether to note where a file goes that nothing names.
enum class Positions : std::uint8_t { Noted, Unnoted };

std::vector<NamedValue> bind_files(const Graph& graph, const Strings& files, Positions positions) {
  Binder binder(graph);
  std::vector<Source> unnamed;
  for (const std::string& argument : files) {
    Source source = binder.open(argument);
    if (!binder.bind_by_name(source)) unnamed.push_back(std::move(source));
  }
  for (const Source& source : unnamed) {
    const Edge& input = binder.bind_by_position(source);
    if (positions == Positions::Noted) note("{} goes to input {}", source.label, quote(input.name));
  }
  return std::move(binder.values);
}

}  // namespace

std::vector<NamedValue> read_inputs(const Model& model, const std::vector<std::string>& files) {
  const Graph& graph = *model.state().module.graph;
  const auto is_required = [](const Edge* input) { return !input->default_value; };
  const bool has_choice = std::ranges::count_if(graph.inputs, is_required) > 1;
  return bind_files(graph, files, has_choice ? Positions::Noted : Positions::Unnoted);
}

std::vector<NamedValue> read_numbered_inputs(const Model& model, const Strings& files) {
  return bind_files(*model.state().module.graph, files, Positions::Unnoted);
}

}  // namespace onnxkit
