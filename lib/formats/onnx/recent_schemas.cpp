// Each entry says how a version differs from the one before. tests/specification holds them against
// the onnx package.
#include "formats/onnx/recent_schemas.hpp"

namespace onnxkit {
namespace {

using Parameter = Schema::Parameter;
using Setting = Schema::Setting;

constexpr TypeSet kFloat6 = {DType::Float6E2M3, DType::Float6E3M2};
constexpr TypeSet kBFloat16 = {DType::BFloat16};

Setting with_default(Attribute::Content value) {
  const auto kind = static_cast<Setting::Kind>(value.index());
  return {.kind = kind, .fallback = std::move(value)};
}

struct Change {
  std::string_view op;
  int64_t since;
  /// Each takes the place of the list so far, unless it is empty.
  std::vector<Parameter> inputs{}, outputs{};
  /// These are added.
  std::map<std::string, Setting> settings{};
  std::map<std::string, Schema::Types> types{};
  /// Whether the integers go.
  bool is_for_floats = false;
};

std::vector<Change> changes_in_28() {
  const Schema::Types any = {kAnyType, kAnyType};
  const Schema::Types any_optional = {{}, {}, kAnyType, kAnyType};
  const Schema::Types anything = {kAnyType, kAnyType, kAnyType, kAnyType};
  return {
      {.op = "BitShift", .since = 28, .types = {{"T", {kSigned}}}},
      {.op = "Cast", .since = 28, .types = {{"T1", {kFloat6}}, {"T2", {kFloat6}}}},
      {.op = "Celu", .since = 28, .types = {{"T", {kFloats}}}},
      {.op = "Compress", .since = 28, .types = {{"T", {kBFloat16}}}},
      {.op = "DepthToSpace", .since = 28},
      {.op = "DequantizeLinear", .since = 28, .types = {{"T1", {kFloat6}}}},
      {.op = "Einsum", .since = 28, .types = {{"T", {kBFloat16}}}},
      {.op = "Mod", .since = 28},
      {.op = "OneHot", .since = 28, .types = {{"T3", {kBFloat16}}}},
      {.op = "Optional", .since = 28, .types = {{"V", any}, {"O", any_optional}}},
      {.op = "OptionalGetElement", .since = 28, .types = {{"V", any}, {"O", anything}}},
      {.op = "OptionalHasElement", .since = 28, .types = {{"O", anything}}},
      {.op = "QuantizeLinear", .since = 28, .types = {{"T3", {kFloat6}}}},
      {.op = "ReduceLogSum", .since = 28, .is_for_floats = true},
      {.op = "ReduceLogSumExp", .since = 28, .is_for_floats = true},
      {.op = "ReverseSequence", .since = 28, .types = {{"T", {kBFloat16}}}},
      {.op = "SpaceToDepth", .since = 28, .settings = {{"mode", with_default("DCR")}}},
      {"SwiGLU",
       28,
       {{"A", "T"}, {"B", "T"}},
       {{"Y", "T"}},
       {{"alpha", with_default(1.0F)}},
       {{"T", {kFloats}}}},
      {.op = "Unique", .since = 28, .types = {{"T", {kBFloat16}}}},
  };
}

std::vector<Change> changes_in_29() {
  const auto number = [](int64_t value) { return with_default(value); };
  const std::map<std::string, Schema::Types> floats = {{"T", {kFloats}}};
  const std::map<std::string, Schema::Types> codes = {{"T", {{DType::UInt8}}},
                                                      {"TStorage", {{DType::UInt8, DType::UInt32}}},
                                                      {"I", {{DType::Int64}}}};
  const std::map<std::string, Setting> unpacking = {{"axis", number(-1)},
                                                    {"bits", {Setting::Int}},
                                                    {"group_size", {Setting::Int}},
                                                    {"radix", {Setting::Int}}};
  std::map<std::string, Setting> packing = unpacking;
  packing.emplace("output_type", number(2));
  return {
      {.op = "CausalConvWithState", .since = 29, .settings = {{"dilation", number(1)}}},
      {"DequantizePacked",
       29,
       {{"x", "B"}},
       {{"y", "T"}},
       {{"format", {Setting::String, true}},
        {"output_dtype", number(1)},
        {"shape", {Setting::Ints, true}}},
       {{"B", {{DType::UInt8}}}, {"T", {kFloats}}}},
      {"Expm1", 29, {{"input", "T"}}, {{"output", "T"}}, {}, floats},
      {.op = "GatherND",
       .since = 29,
       .inputs = {{"data", "T"}, {"indices", "Tind"}},
       .types = {{"Tind", {kIndices}}}},
      {"GeGLU",
       29,
       {{"A", "T"}, {"B", "T"}},
       {{"Y", "T"}},
       {{"approximate", with_default("none")}},
       floats},
      {.op = "Gemm", .since = 29},
      {"GroupedMatMul",
       29,
       {{"input", "T"},
        {"weights", "T"},
        {"group_indices", "Tind"},
        {"bias", "T", Parameter::Optional}},
       {{"output", "T"}},
       {{"transB", number(0)}},
       {{"T", {kFloats}}, {"Tind", {kIndices}}}},
      {.op = "HammingWindow",
       .since = 29,
       .settings = {{"alpha", with_default(0.54F)}, {"beta", with_default(0.46F)}}},
      {.op = "LinearAttention",
       .since = 29,
       .outputs = {{"output", "T"}, {"present_state", "S"}, {"states", "S", Parameter::Optional}},
       .settings = {{"v_num_heads", number(0)}}},
      {"Log1p", 29, {{"input", "T"}}, {{"output", "T"}}, {}, floats},
      {"LogCumSumExp", 29, {{"X", "T"}}, {{"Y", "T"}}, {{"axis", number(0)}}, floats},
      {.op = "MeanVarianceNormalization",
       .since = 29,
       .settings = {{"epsilon", with_default(1e-9F)}}},
      {"Pack", 29, {{"X", "T"}}, {{"Y", "TStorage"}}, packing, codes},
      {.op = "ScatterElements", .since = 29},
      {.op = "ScatterND",
       .since = 29,
       .inputs = {{"data", "T"}, {"indices", "Tind"}, {"updates", "T"}},
       .types = {{"Tind", {kIndices}}}},
      {"Unpack", 29, {{"X", "TStorage"}, {"count", "I"}}, {{"Y", "T"}}, unpacking, codes},
  };
}

const std::vector<Change>& all_changes() {
  static const std::vector<Change> changes = [] {
    const Setting unbounded = with_default(int64_t{-1});
    std::vector<Change> all = {
        {.op = "Attention",
         .since = 25,
         .settings = {{"left_window_size", unbounded}, {"right_window_size", unbounded}}}};
    for (const auto opset : {changes_in_28, changes_in_29})
      std::ranges::move(opset(), std::back_inserter(all));
    return all;
  }();
  return changes;
}

void apply(const Change& change, Schema& schema) {
  schema.since = change.since;
  schema.is_recent = true;
  if (!change.inputs.empty()) schema.inputs = change.inputs;
  if (!change.outputs.empty()) schema.outputs = change.outputs;
  for (const auto& [name, setting] : change.settings)
    schema.settings.emplace(name, setting).first->second.is_recent = true;
  for (const auto& [key, added] : change.types) {
    for (const auto set : {&Schema::Types::tensors, &Schema::Types::sequences,
                           &Schema::Types::optional_tensors, &Schema::Types::optional_sequences})
      schema.types[key].*set = schema.types[key].*set | added.*set;
  }
  if (change.is_for_floats) schema.types["T"] = {kFloats};
}

}  // namespace

void add_recent_versions(std::string_view op, std::vector<Schema>& versions) {
  for (const Change& change : all_changes()) {
    if (change.op != op || (!versions.empty() && versions.back().since >= change.since)) continue;
    versions.push_back(versions.empty() ? Schema{std::string(op), change.since} : versions.back());
    apply(change, versions.back());
  }
}

Strings recent_operators() {
  Strings names;
  for (const Change& change : all_changes()) names.emplace_back(change.op);
  return names;
}

}  // namespace onnxkit
