#include "formats/onnx/signatures.hpp"

#include <ranges>

#include "formats/onnx/schema.hpp"

namespace onnxkit {
namespace {

using Setting = Signature::Setting;
using Parameter = Schema::Parameter;

std::optional<Setting::Kind> kind_of(const std::string& name, Schema::Setting::Kind kind) {
  static const std::set<std::string> element_types = {
      "to",          "dtype",      "output_dtype",      "output_datatype",
      "output_type", "stash_type", "softmax_precision", "precision"};
  constexpr std::array kKinds = {Setting::Integer,  Setting::Real,  Setting::Text,
                                 Setting::Integers, Setting::Reals, Setting::Texts,
                                 Setting::Tensor,   Setting::Text,  Setting::Graph};
  if (kind == Schema::Setting::Int && element_types.contains(name)) return Setting::ElementType;
  return kind < kKinds.size() ? std::optional(kKinds.at(kind)) : std::nullopt;
}

size_t least_of(const std::vector<Parameter>& parameters) {
  size_t least = parameters.size();
  while (least > 0 && parameters[least - 1].count == Parameter::Optional) --least;
  return least;
}

/// The newest version comes first, and gives the names and kinds.
void add_version(const Schema& schema, Signature& signature, bool is_newest) {
  const auto is_variadic = [](const auto& parameters) {
    return Schema::at(parameters, parameters.size()) != nullptr;
  };
  if (is_newest) {
    signature.variadic = is_variadic(schema.inputs);
    signature.least_outputs = std::max<size_t>(least_of(schema.outputs), 1);
  }
  signature.most_outputs = std::max(signature.most_outputs,
                                    is_variadic(schema.outputs) ? SIZE_MAX : schema.outputs.size());
  for (size_t i = signature.inputs.size();
       i < schema.inputs.size() && (is_newest || !signature.variadic); ++i)
    signature.inputs.push_back({schema.inputs[i].name, is_newest});
  for (size_t i = least_of(schema.inputs); i < signature.inputs.size(); ++i)
    signature.inputs[i].required = false;
  for (const auto& [name, setting] : schema.settings) {
    const auto kind = kind_of(name, setting.kind);
    if (kind && std::ranges::count(signature.settings | std::views::keys, name) == 0)
      signature.settings.emplace_back(name, Setting{*kind, is_newest});
  }
  for (auto& [name, setting] : signature.settings)
    setting.required =
        setting.required && schema.settings.contains(name) && schema.settings.at(name).required;
}

Signature signature_of(const std::string& op) {
  const std::vector<Schema>& versions = versions_of(op);
  Signature signature{op};
  for (const Schema& schema : std::views::reverse(versions))
    add_version(schema, signature, &schema == &versions.back());
  // Later additions go last, so that a program which lists them by position keeps its meaning.
  std::ranges::sort(signature.settings, {}, [&](const auto& entry) {
    const auto newest = versions.back().settings.find(entry.first);
    return std::pair(newest != versions.back().settings.end() && newest->second.is_recent,
                     entry.first);
  });
  return signature;
}

}  // namespace

const std::map<std::string, Signature>& signatures() {
  static const auto all = [] {
    std::map<std::string, Signature> by_name;
    for (const std::string& op : standard_operators()) by_name.emplace(op, signature_of(op));
    return by_name;
  }();
  return all;
}

}  // namespace onnxkit
