#include "formats/onnx/schema.hpp"

#include <mutex>

#include "core/annex.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/recent_schemas.hpp"
#include "formats/onnx/type_names.hpp"
#include "graph/equality.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

Schema::Setting setting_of(const Annex::Definition::Attribute& attribute) {
  using Kind = AttributeKind;
  constexpr std::array kKinds = {Kind::Int,    Kind::Float,  Kind::String,
                                 Kind::Ints,   Kind::Floats, Kind::Strings,
                                 Kind::Tensor, Kind::Type,   Kind::Graph};
  const auto* kind = std::ranges::find(kKinds, static_cast<Kind>(attribute.type));
  Schema::Setting setting{static_cast<Schema::Setting::Kind>(kind - kKinds.begin()),
                          attribute.is_required};
  Messages messages;
  const Message fallback = messages.parse("AttributeProto", attribute.fallback);
  if (fallback.integer("type") != 0) setting.fallback = read_attribute(fallback, {}).content;
  return setting;
}

/// The one of `types`' sets that such a type would be in; null for a map.
template <class Types>
auto* set_for(Types& types, const Type& type) {
  const auto is_map = [](const Container& container) { return container.kind == Container::Map; };
  const bool is_optional = type.is(Container::Optional);
  const bool is_sequence = type.containers.size() > (is_optional ? 1 : 0);
  auto* sequences = is_optional ? &types.optional_sequences : &types.sequences;
  auto* tensors = is_optional ? &types.optional_tensors : &types.tensors;
  if (std::ranges::any_of(type.containers, is_map)) return decltype(tensors){};
  return is_sequence ? sequences : tensors;
}

/// All that a schema may name, but for maps.
std::map<std::string, Type, std::less<>> types_by_name() {
  std::map<std::string, Type, std::less<>> types;
  for (int i = 1; i < kDTypeCount; ++i) {
    const Type tensor{static_cast<DType>(i)};
    for (const Type& type : {tensor, tensor.inside({Container::Sequence})}) {
      const Type optional = type.inside({Container::Optional});
      types.emplace(onnx_name(type), type);
      types.emplace(onnx_name(optional), optional);
    }
  }
  return types;
}

std::vector<Schema::Parameter> parameters_of(
    const std::vector<Annex::Definition::Parameter>& formals, Schema& schema) {
  static const std::map<std::string, Type, std::less<>> named = types_by_name();
  std::vector<Schema::Parameter> parameters;
  for (const auto& formal : formals) {
    parameters.push_back({formal.name, formal.type,
                          static_cast<Schema::Parameter::Count>(formal.option),
                          !formal.is_homogeneous});
    const auto [entry, is_new] = schema.types.try_emplace(formal.type);
    if (!is_new) continue;
    for (const std::string_view allowed : formal.allowed_types) {
      if (const auto type = named.find(allowed); type != named.end()) {
        TypeSet& set = *set_for(entry->second, type->second);
        set = set | TypeSet{type->second.dtype};
      } else {
        entry->second.has_maps = true;
      }
    }
  }
  return parameters;
}

std::vector<Schema> read_versions(std::string_view op) {
  const std::string domain(domain_of(op));
  std::vector<Schema> versions;
  for (int64_t opset = newest_opset(domain).value_or(0); opset > 0;
       opset = versions.back().since - 1) {
    const auto found =
        annex().definition({domain, std::string(unqualified_name(op))}, static_cast<int>(opset));
    if (!found) break;
    Schema& schema = versions.emplace_back(Schema{.op = std::string(op),
                                                  .since = found->since,
                                                  .is_deprecated = found->is_deprecated,
                                                  .is_function = found->is_function});
    schema.inputs = parameters_of(found->inputs, schema);
    schema.outputs = parameters_of(found->outputs, schema);
    for (const auto& attribute : found->attributes)
      schema.settings.emplace(attribute.name, setting_of(attribute));
  }
  std::ranges::reverse(versions);
  add_recent_versions(op, versions);
  return versions;
}

}  // namespace

bool Schema::Types::allow(const Type& type) const {
  if (type.dtype == DType::Undefined) return true;
  const TypeSet* set = set_for(*this, type);
  return set != nullptr ? set->contains(type.dtype) : has_maps;
}

const Schema::Parameter* Schema::at(const std::vector<Parameter>& parameters, size_t index) {
  if (index < parameters.size()) return &parameters[index];
  return !parameters.empty() && parameters.back().count == Parameter::Many ? &parameters.back()
                                                                           : nullptr;
}

const std::vector<Schema>& versions_of(std::string_view op) {
  static const std::vector<Schema> none;
  static std::map<std::string, std::vector<Schema>, std::less<>> known;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(op); found != known.end()) return found->second;
  std::vector<Schema> versions = read_versions(op);
  return versions.empty() ? none : known.emplace(op, std::move(versions)).first->second;
}

const Schema* schema_of(std::string_view op, int64_t opset) {
  if (opset > last_tried_opset(domain_of(op))) return nullptr;
  const std::vector<Schema>& versions = versions_of(op);
  const auto next = std::ranges::upper_bound(versions, opset, {}, &Schema::since);
  return next == versions.begin() ? nullptr : &*std::prev(next);
}

Strings standard_operators() {
  std::set<std::string> names;
  for (const auto& [domain, name] : annex().operators()) {
    if (newest_opset(domain)) names.insert(qualified_name(domain, name));
  }
  for (const std::string& name : recent_operators()) names.insert(name);
  return {names.begin(), names.end()};
}

bool is_default(const Node& node, const Attribute& attribute) {
  // The schemas give these defaults only in words.
  if (const auto* list = std::get_if<Ints>(&attribute.content);
      list != nullptr && node.op != "Pad") {
    const auto all = [&](int64_t value) {
      return std::ranges::count(*list, value) == std::ssize(*list);
    };
    if (attribute.name == "strides" || attribute.name == "dilations") return all(1);
    return (attribute.name == "pads" && all(0)) ||
           (attribute.name == "kernel_shape" && node.op.starts_with("Conv"));
  }
  const Schema* schema = schema_of(node.op, node.opset);
  if (schema == nullptr || !schema->settings.contains(attribute.name)) return false;
  const auto& fallback = schema->settings.at(attribute.name).fallback;
  return fallback && same_attribute({attribute.name, *fallback}, attribute);
}

}  // namespace onnxkit
