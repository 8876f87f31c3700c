#include "passes/validate.hpp"

#include "core/text.hpp"
#include "formats/onnx/schema.hpp"
#include "ops/table.hpp"

namespace onnxkit {

void check_schemas(const Module& module) {
  for_each_node(*module.graph, [&](const Node& node) {
    // ONNX Runtime's optimiser writes this one into models from before it was standard.
    const bool came_early = node.op == "LayerNormalization" && node.opset < 17;
    if (came_early || module.function_of(node) != nullptr) return;
    with_context([&] { return describe(node); }, [&] { check_against_schema(node); });
  });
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
    if (newest && imported != module.opsets.end() && imported->second > *newest) {
      throw Error(str("the model uses opset {} of {}, but onnxkit knows it only up to {}",
                      imported->second, domain.empty() ? "ai.onnx" : domain, *newest),
                  "export it with an older opset, or update onnxkit");
    }
    missing.push_back(str("{} ({})", printable(op), plural(count, "node")));
  }
  if (missing.empty()) return;
  throw Error(str("the model has {}: {}", plural(std::ssize(missing), "unsupported operator"),
                  join(missing, ", ")),
              "inspect and dot still work; to run it, export it without these operators");
}

}  // namespace onnxkit
