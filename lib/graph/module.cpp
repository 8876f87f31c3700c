#include "graph/module.hpp"

#include "graph/copy.hpp"

namespace onnxkit {

std::string qualified_name(std::string_view domain, std::string_view type) {
  return domain.empty() ? std::string(type) : str("{}::{}", domain, type);
}

std::string_view domain_of(std::string_view op) {
  const size_t separator = op.find("::");
  return separator == std::string_view::npos ? "" : op.substr(0, separator);
}

std::string_view unqualified_name(std::string_view op) {
  const size_t separator = op.find("::");
  return separator == std::string_view::npos ? op : op.substr(separator + 2);
}

std::optional<int64_t> newest_opset(std::string_view domain) {
  if (domain.empty()) return 29;
  if (domain == "ai.onnx.ml") return 5;
  if (domain == "ai.onnx.preview" || domain == "ai.onnx.preview.training") return 1;
  return std::nullopt;
}

int64_t last_tried_opset(std::string_view domain) {
  return newest_opset(domain).value_or(0) + (domain.empty() ? 2 : 0);
}

void Functions::add(std::shared_ptr<const Function> function) {
  positions_.try_emplace({function->op, function->overload}, in_order_.size());
  in_order_.push_back(std::move(function));
}

std::shared_ptr<const Function> Functions::find(std::string_view op,
                                                std::string_view overload) const {
  const auto found = positions_.find({op, overload});
  return found != positions_.end() ? in_order_[found->second] : nullptr;
}

std::shared_ptr<const Function> Module::function_of(const Node& node) const {
  return functions.find(node.op, node.overload);
}

Module Module::clone() const {
  return {ir_version, producer_name, producer_version,   opsets,
          metadata,   functions,     copy_graph(*graph), extras};
}

}  // namespace onnxkit
