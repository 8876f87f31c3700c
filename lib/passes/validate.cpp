#include "passes/validate.hpp"

#include "core/text.hpp"
#include "ops/table.hpp"
#include "passes/definitions/define.hpp"
#include "passes/schema_checks.hpp"

namespace onnxkit {
namespace {

/// Why the first node of the operator has no translation or definition, where others have one.
std::string obstacle_of(const Module& module, const std::string& op) {
  std::string obstacle;
  for_each_node(*module.graph, [&](const Node& node) {
    if (obstacle.empty() && node.op == op)
      obstacle = (has_definition(op) ? define(node, node.opset) : translate_private(module, node))
                     .obstacle;
  });
  return obstacle;
}

}  // namespace

bool came_early(const Node& node) { return node.op == "LayerNormalization" && node.opset < 17; }

void check_schemas(const Module& module) {
  for_each_node(*module.graph, [&](const Node& node) {
    if (came_early(node) || module.function_of(node) != nullptr) return;
    with_context([&] { return describe(node); }, [&] { check_against_schema(node); });
  });
}

std::optional<std::string> doubt_about_opset(const Module& module) {
  const auto own = module.opsets.find("");
  if (own == module.opsets.end() || own->second <= newest_opset("") ||
      own->second > last_tried_opset(""))
    return std::nullopt;
  return str(
      "opset {} is newer than onnxkit, which takes it as {}; an operator that has changed may give "
      "other results",
      own->second, *newest_opset(""));
}

std::map<std::string, int64_t> unsupported_operators(const Module& module) {
  std::map<std::string, int64_t> counts;
  for_each_node(*module.graph, [&](const Node& node) {
    if (find_operator(node) == nullptr) ++counts[node.op];
  });
  return counts;
}

void require_supported(const Module& module) {
  Strings missing;
  for (const auto& [op, count] : unsupported_operators(module)) {
    const std::string_view domain = domain_of(op);
    const auto imported = module.opsets.find(domain);
    const auto newest = newest_opset(domain);
    if (newest && imported != module.opsets.end() && imported->second > last_tried_opset(domain)) {
      throw Error(str("the model uses opset {} of {}, but onnxkit knows it only up to {}",
                      imported->second, domain.empty() ? "ai.onnx" : domain, *newest),
                  "export it with an older opset, or update onnxkit", ErrorKind::Unsupported);
    }
    const std::string obstacle = obstacle_of(module, op);
    missing.push_back(str("{} ({}{}{})", printable(op), plural(count, "node"),
                          obstacle.empty() ? "" : ": ", obstacle));
  }
  if (missing.empty()) return;
  throw Error(str("the model has {}: {}", plural(std::ssize(missing), "unsupported operator"),
                  join(missing, ", ")),
              "inspect and dot still work; to run it, export it without these operators",
              ErrorKind::Unsupported);
}

}  // namespace onnxkit
