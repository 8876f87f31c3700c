#include "drawing/dot_text.hpp"

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "formats/onnx/schema.hpp"
#include "ops/table.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

std::string_view colour_of(const Node& node) {
  static const std::map<std::string_view, std::string_view> colours = {
      {"convolution", "#a9c9f5"},  {"matrix", "#b9bdf5"},      {"recurrent", "#d3b5f0"},
      {"attention", "#d3b5f0"},    {"activation", "#f7c4b0"},  {"normalisation", "#b7e3b9"},
      {"pooling", "#a8e0dc"},      {"resampling", "#a8e0dc"},  {"reduction", "#a8e0dc"},
      {"arithmetic", "#fbe7a6"},   {"logic", "#fbe7a6"},       {"indexing", "#e6d3bd"},
      {"quantisation", "#f5bcd9"}, {"control flow", "#f2a6a6"}};
  const std::string_view family = family_of(node);
  if (family.empty()) return "#ffffff";
  return colours.contains(family) ? colours.at(family) : "#e4e7eb";
}

std::string describe_inside(const Edge& edge) {
  if (edge.elements) return to_string(*edge.elements);
  const std::string value = edge.constant ? describe(*edge.constant) : to_string(edge.type);
  return value == to_string(edge.type) ? str("⟨{}⟩", edge_label(edge.type)) : value;
}

std::string markup_of(char32_t code) {
  // Graphviz reads a backslash as the start of a substitution.
  if (code == '\\') return R"(\\)";
  // XML has no place for these two.
  if (code == 0xFFFE || code == 0xFFFF) return "?";
  if (std::u32string_view(U"&<>\"[]").find(code) != std::u32string_view::npos)
    return str("&#{};", static_cast<int>(code));
  return to_utf8(code);
}

std::string tooltip_of(const Node& node) {
  constexpr size_t kLongest = 200;
  constexpr std::string_view kSpecial = R"("\&<>)";
  std::string text = printable(label_of(node).substr(0, kLongest));
  std::ranges::replace_if(
      text, [&](char c) { return kSpecial.find(c) != std::string_view::npos; }, '_');
  return text;
}

}  // namespace

std::string markup(std::string_view text) {
  constexpr size_t kLongest = 64;
  std::u32string codes = from_utf8(printable(text));
  if (codes.size() > kLongest) codes.replace(kLongest / 2, codes.size() - kLongest, U"…");
  std::string escaped;
  for (const char32_t code : codes) escaped += markup_of(code);
  return escaped.empty() ? " " : escaped;
}

std::string box_attributes(const std::string& title, const Strings& lines,
                           std::string_view colour) {
  std::string label = str("<b>{}</b>", markup(title));
  for (const std::string& line : lines)
    label += str(R"(<br/><font point-size="9">{}</font>)", markup(line));
  return str(R"(label=<{}>, fillcolor="{}")", label, colour);
}

std::string_view family_of(const Node& node) {
  if (const Operator* op = find_operator(node.op)) return op->family;
  // Functions and private operators mostly say it in their names.
  constexpr auto kWords =
      std::to_array<std::pair<const char*, const char*>>({{"Attention", "attention"},
                                                          {"Rotary", "attention"},
                                                          {"Norm", "normalisation"},
                                                          {"Conv", "convolution"},
                                                          {"MatMul", "matrix"},
                                                          {"Gemm", "matrix"},
                                                          {"LSTM", "recurrent"},
                                                          {"Gelu", "activation"},
                                                          {"GLU", "activation"},
                                                          {"Pool", "pooling"},
                                                          {"Gather", "indexing"}});
  const auto* const found = std::ranges::find_if(
      kWords, [&](const auto& word) { return node.op.find(word.first) != std::string::npos; });
  return found != kWords.end() ? found->second : "";
}

Strings node_lines(const Node& node, FunctionRef<bool(const Edge&)> is_inside) {
  constexpr size_t kMostLines = 6;
  constexpr size_t kLineLength = 32;
  Strings lines;
  const auto add = [&](const std::string& part) {
    const bool fits = !lines.empty() && from_utf8(lines.back() + part).size() < kLineLength;
    if (fits) {
      lines.back() += "  " + part;
    } else {
      lines.push_back(part);
    }
  };
  for (const Edge* input : node.inputs()) {
    if (input != nullptr && is_inside(*input)) add(describe_inside(*input));
  }
  for (const Attribute& attribute : node.attributes) {
    if (is_default(node, attribute) || attribute.name == "epsilon") continue;
    add(attribute.name == "to" && node.op == "Cast" && !node.outputs().empty()
            ? str("to {}", node.output().type.dtype)
            : attribute.name + "=" + describe(attribute));
  }
  if (lines.size() > kMostLines) lines.resize(kMostLines, "…");
  return lines;
}

std::string node_attributes(const Node& node, FunctionRef<bool(const Edge&)> is_inside) {
  constexpr size_t kLongestName = 40;
  Strings lines = node_lines(node, is_inside);
  lines.insert(lines.begin(), shortened(label_of(node), kLongestName));
  if (is_shape_arithmetic(node))
    return str(R"({}, tooltip="{}", fontcolor="#9aa0a6", color="#d0d4d9")",
               box_attributes(node.op, lines, "#fafafa"), tooltip_of(node));
  return str(R"({}, tooltip="{}")", box_attributes(node.op, lines, colour_of(node)),
             tooltip_of(node));
}

bool is_shape_arithmetic(const Node& node) {
  return !node.outputs().empty() && std::ranges::all_of(node.outputs(), [](const Edge* edge) {
    return edge->elements || edge->constant;
  });
}

std::string edge_label(const Type& type) {
  if (type == Type{}) return "";
  if (!type.is_tensor() || !type.shape) return to_string(type);
  Strings sizes;
  for (const Dim& size : *type.shape) {
    const std::string text = to_string(size);
    sizes.push_back(size.is_number() || size.name() || text == "?" ? text : "(" + text + ")");
  }
  return (type.dtype != DType::Float32 ? str("{} ", type.dtype) : "") +
         (sizes.empty() ? "scalar" : join(sizes, "×"));
}

}  // namespace onnxkit
