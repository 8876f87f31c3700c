#include "lowering/lowering.hpp"

#include "kernels/pairs.hpp"
#include "kernels/trade.hpp"
#include "ops/table.hpp"

namespace onnxkit {

void Lowering::for_each_node(FunctionRef<void(Node&)> visit) {
  for_each_graph(top, [&](Graph& graph) {
    std::vector<const Edge*> results;
    for (const Node& node : graph.nodes()) results.push_back(&node.output());
    for (const Edge* result : results) {
      if (result->producer != nullptr) visit(*result->producer);
    }
  });
}

void Lowering::for_each_plain_node(FunctionRef<void(Node&)> visit) {
  for_each_node([&](Node& node) {
    if (node.kernel == nullptr && find_operator(node) != nullptr && !is_doubtful(node)) visit(node);
  });
}

std::shared_ptr<const Panels> Lowering::panels(const Weight& weight, ColumnAxis axis) {
  auto& packed = panels_[{weight.identity(), axis}];
  if (packed == nullptr) packed = later([=] { return panels_of(weight, axis); });
  return packed;
}

bool Lowering::rounds(const Weight& weight) const {
  return options.bfloat16 && (!weight.packing() || weight.packing()->encoding < Encoding::Int8);
}

std::shared_ptr<const Panels> Lowering::pairs(const Weight& weight, ColumnAxis axis) {
  auto& packed = pairs_[{weight.identity(), axis}];
  if (packed == nullptr) packed = later([=] { return paired(panels_of(weight, axis)); });
  return packed;
}

void Lowering::finish(ThreadPool& pool) {
  // The last layer's matrix is often the largest. Its working copies are best made while little
  // else is in memory.
  std::ranges::reverse(jobs_);
  pool.run(std::ssize(jobs_), [&](int64_t i) { jobs_[i](); });
  jobs_.clear();
  panels_.clear();
  pairs_.clear();
}

bool passes(Node& node, const Obstacle& obstacle) {
  if (obstacle && node.why_slow.empty()) node.why_slow = *obstacle;
  return !obstacle;
}

Obstacle wrong_type(const Edge& edge) {
  if (is_float32(edge)) return std::nullopt;
  if (edge.type.dtype == DType::Undefined) return "its type is not known";
  return str("it computes in {}, and fast kernels need float32", edge.type.dtype);
}

std::shared_ptr<const Trade> Lowering::trade_for(const Weight& weight, ColumnAxis axis) const {
  if (!options.may_rearrange() || rounds(weight) || encoding_name(weight, axis) != "f32")
    return nullptr;
  return onnxkit::trade_for(panel_form(weight.shape(), {axis, Encoding::Float32}));
}

std::string_view encoding_name(const Weight& weight, ColumnAxis axis) {
  constexpr std::array kNames = {"f32", "f16", "bf16", "int8", "int4"};
  const bool is_kept = weight.packing() && weight.packing()->axis == axis;
  return kNames.at(static_cast<size_t>(is_kept ? weight.packing()->encoding : Encoding::Float32));
}

}  // namespace onnxkit
