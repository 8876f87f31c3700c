#include "reports/quantisation.hpp"

#include "core/text.hpp"
#include "passes/facts.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kMatMulNBits = "com.microsoft::MatMulNBits";

struct Form {
  std::string_view name;
  /// The type of the second operand's numbers.
  std::string weights;

  auto operator<=>(const Form&) const = default;
};

/// A damaged attribute is for `check` to report, and must not keep a model from being described.
int64_t integer_or(const Node& node, std::string_view name, int64_t fallback) {
  const Attribute* attribute = node.attributes.find(name);
  const auto* value = attribute != nullptr ? std::get_if<int64_t>(&attribute->content) : nullptr;
  return value != nullptr ? *value : fallback;
}

/// Where an operand comes from, past the nodes that only rearrange it or change its type.
const Edge* origin_of(const Edge* edge) {
  static const std::set<std::string_view> passing = {"Cast",    "Flatten",   "Identity", "Reshape",
                                                     "Squeeze", "Transpose", "Unsqueeze"};
  while (edge != nullptr && edge->producer != nullptr && passing.contains(edge->producer->op))
    edge = edge->producer->input(0);
  return edge;
}

std::string type_of_numbers(const Edge* edge) {
  return edge != nullptr && edge->type.dtype != DType::Undefined ? str("{}", edge->type.dtype) : "";
}

/// Of an operator that takes integers itself.
std::optional<Form> integer_form(const Node& node) {
  struct Kind {
    std::string_view form;
    size_t weights;
  };
  static const std::map<std::string_view, Kind> kinds = {
      {"QLinearConv", {.form = "static", .weights = 3}},
      {"QLinearMatMul", {.form = "static", .weights = 3}},
      {"com.microsoft::QGemm", {.form = "static", .weights = 3}},
      {"com.microsoft::QLinearConv", {.form = "static", .weights = 3}},
      {"ConvInteger", {.form = "static", .weights = 1}},
      {"MatMulInteger", {.form = "static", .weights = 1}},
      {"com.microsoft::MatMulIntegerToFloat", {.form = "static", .weights = 1}},
      {"com.microsoft::QAttention", {.form = "static", .weights = 1}},
      {"com.microsoft::DynamicQuantizeLSTM", {.form = "dynamic", .weights = 1}},
      {"com.microsoft::DynamicQuantizeMatMul", {.form = "dynamic", .weights = 1}}};
  if (node.op == kMatMulNBits)
    return Form{.name = "weights only", .weights = str("uint{}", integer_or(node, "bits", 4))};
  const auto kind = kinds.find(node.op);
  if (kind == kinds.end()) return std::nullopt;
  const bool measures_range = made_by(origin_of(node.input(0)), "DynamicQuantizeLinear") != nullptr;
  return Form{.name = measures_range ? "dynamic" : kind->second.form,
              .weights = type_of_numbers(node.input(kind->second.weights))};
}

/// Of an operator that takes floats.
std::optional<Form> float_form(const Node& node) {
  const Edge* weights = origin_of(node.input(1));
  if (const Node* source = made_by(weights, "DequantizeLinear")) {
    const bool both = made_by(origin_of(node.input(0)), "DequantizeLinear") != nullptr;
    return Form{.name = both ? "QDQ" : "weights only",
                .weights = type_of_numbers(source->input(0))};
  }
  if (weights == nullptr || !weights->constant) return std::nullopt;
  const auto& packing = weights->constant->packing();
  if (!packing || packing->encoding < Encoding::Int8) return std::nullopt;
  return Form{.name = "weights only",
              .weights = packing->encoding == Encoding::Int8 ? "int8" : "int4"};
}

/// "12 MatMul, 1 Conv: a, b, c and 10 more"
std::string summary_of(const std::vector<const Node*>& nodes) {
  constexpr size_t kMostNamed = 3;
  std::map<std::string, int64_t> counts;
  Strings names;
  for (const Node* node : nodes) {
    ++counts[node->op];
    if (names.size() < kMostNamed) names.push_back(label_of(*node));
  }
  Strings kinds;
  for (const auto& [op, count] : counts) kinds.push_back(str("{} {}", count, op));
  const size_t more = nodes.size() - names.size();
  return str("{}: {}{}", join(kinds, ", "), join(names, ", "),
             more > 0 ? str(" and {} more", more) : "");
}

}  // namespace

std::optional<std::string> quantised_form(const Node& node, const Inferred& inferred) {
  std::optional<Form> form = integer_form(node);
  if (!form && inferred.macs.contains(&node)) form = float_form(node);
  if (!form) return std::nullopt;
  return str("{}{}{}", form->name, form->weights.empty() ? "" : ", ", form->weights);
}

Json describe_quantisation(const Graph& graph, const Inferred& inferred, Table& rows) {
  std::map<Form, int64_t> counts;
  std::vector<const Node*> others;
  bool dequantises = false;
  for_each_node(graph, [&](const Node& node) {
    dequantises = dequantises || node.op == "DequantizeLinear";
    const bool is_heavy = inferred.macs.contains(&node);
    std::optional<Form> form = integer_form(node);
    if (!form && is_heavy) form = float_form(node);
    if (form) {
      ++counts[*form];
    } else if (is_heavy) {
      others.push_back(&node);
    }
  });
  if (counts.empty() && !dequantises) return {};
  Json forms = Json::array();
  for (const auto& [form, count] : counts) {
    const bool is_typed = !form.weights.empty();
    rows.add({forms.empty() ? "Quantised" : "",
              str("{}{}: {}", form.name, is_typed ? ", " + form.weights : "",
                  plural(count, "heavy node"))});
    forms.push_back({{"form", form.name},
                     {"weights", is_typed ? Json(form.weights) : Json()},
                     {"nodes", count}});
  }
  if (!others.empty()) rows.add({"Not quantised", summary_of(others)});
  Json names = Json::array();
  for (const Node* node : others) names.emplace_back(label_of(*node));
  return {{"forms", forms}, {"unquantised", names}};
}

std::map<const void*, PackedCodes> packed_codes_in(const Graph& graph) {
  std::map<const void*, PackedCodes> packed;
  for_each_node(graph, [&](const Node& node) {
    const bool multiplies = node.op == kMatMulNBits;
    if (!multiplies && node.op != "com.microsoft::GatherBlockQuantized") return;
    const Edge* edge = node.input(multiplies ? 1 : 0);
    if (edge == nullptr) return;
    const auto& codes = edge->constant ? edge->constant : edge->default_value;
    const int64_t bits = integer_or(node, "bits", 4);
    if (!codes || codes->dtype() != DType::UInt8 || bits < 1 || bits > 8) return;
    int64_t count = checked_multiply(codes->size(), 8) / bits;
    // The last block of each column is padded.
    const int64_t depth = integer_or(node, "K", 0);
    const int64_t columns = integer_or(node, "N", 0);
    if (depth > 0 && columns > 0 && depth <= count / columns) count = depth * columns;
    packed[codes->identity()] = {.type = str("uint{}", bits), .count = count};
  });
  return packed;
}

}  // namespace onnxkit
