#include "passes/checked_forms.hpp"

#include <ranges>

#include "core/text.hpp"
#include "formats/onnx/schema.hpp"
#include "graph/edit.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kKey = "checked forms";

/// What a schema asks about: "Clip 13 x-x 1 name:kind...".
std::string form_of(const Node& node, FunctionRef<bool(const Attribute&)> counts) {
  std::string inputs;
  for (const Edge* input : node.inputs()) inputs += input != nullptr ? 'x' : '-';
  inputs.erase(inputs.find_last_not_of('-') + 1);
  Strings settings;
  for (const Attribute& attribute : node.attributes) {
    if (counts(attribute))
      settings.push_back(str("{}:{}", attribute.name, attribute.content.index()));
  }
  for (const Subgraph& body : node.subgraphs) settings.push_back(body.name);
  std::ranges::sort(settings);
  return str("{} {} {} {} {}", node.op, node.opset, inputs, node.outputs().size(),
             join(settings, " "));
}

}  // namespace

void record_forms(const Graph& checked, Module& record) {
  Forms forms;
  for_each_node(checked, [&](const Node& node) {
    forms.insert(
        form_of(node, [&](const Attribute& setting) { return !is_default(node, setting); }));
  });
  record.metadata.emplace_back(kKey, join({forms.begin(), forms.end()}, "\n"));
}

Forms recorded_forms(const Module& record) {
  Forms forms;
  for (const auto& [key, text] : record.metadata) {
    if (key != kKey) continue;
    for (const auto line : std::views::split(text, '\n')) forms.emplace(line.begin(), line.end());
  }
  return forms;
}

bool has_only(const Graph& graph, const Forms& forms) {
  bool is_known = true;
  for_each_node(graph, [&](const Node& node) {
    is_known = is_known && forms.contains(form_of(node, [](const Attribute&) { return true; }));
  });
  return is_known;
}

}  // namespace onnxkit
