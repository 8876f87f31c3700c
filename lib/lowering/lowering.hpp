// Giving a simplified graph its fast kernels. Each step is one file of this folder.
#pragma once

#include <map>

#include "kernels/pack.hpp"
#include "kernels/unary.hpp"
#include "ops/operator.hpp"
#include "passes/pattern.hpp"

namespace onnxkit {

/// What the steps share.
class Lowering {
 public:
  Lowering(Graph& main_graph, bool runs_repeatedly) : top(main_graph), repeated(runs_repeatedly) {}

  Graph& top;
  /// Whether slow preparation pays.
  const bool repeated;

  /// Visits each node that is still there when its turn comes, subgraphs' too.
  void for_each_node(FunctionRef<void(Node&)> visit);

  /// The result is filled in by `finish`, which shares all such work among the threads.
  template <class Make>
  auto later(Make make) {
    using Result = decltype(make());
    const auto result = std::make_shared<Result>();
    jobs_.emplace_back([result, make = std::move(make)] { *result = make(); });
    return std::shared_ptr<const Result>(result);
  }
  /// The same for a weight, which is packed once however many nodes use it.
  std::shared_ptr<const Panels> panels(const Weight& weight, ColumnAxis axis);
  void finish(ThreadPool& pool);

 private:
  std::vector<std::function<void()>> jobs_;
  std::map<std::pair<const void*, ColumnAxis>, std::shared_ptr<const Panels>> panels_;
};

/// Adds a node that only the runtime knows, in front of `before`.
Edge& add_kernel(const Node& before, std::string op, const std::vector<Edge*>& inputs,
                 Operator implementation);

/// An int64 tensor of the sizes, worked out from the shapes of the model's inputs alone.
Edge& add_sizes(const Graph& top, const Node& before, const Dims& sizes, const Type& type);

/// The data of an input, or null if it is left out.
inline const float* floats_or_null(const Call& call, size_t input) {
  return call.has(input) ? raw<float>(call.in(input)) : nullptr;
}

/// Cuts shape arithmetic loose from the tensors that it measures, which frees those for fusion.
void detach_sizes(Lowering& lowering);
void respell(Lowering& lowering);
void collapse_rearrangements(Lowering& lowering);
void drop_idle_transposes(Lowering& lowering);
void fuse_attention(Lowering& lowering);
/// Puts the channels last around convolutions and pooling, and as far between them as it can.
void move_channels_last(Lowering& lowering);
void lower_images(Lowering& lowering);
void lower_products(Lowering& lowering);
void lower_recurrences(Lowering& lowering);
void lower_rows(Lowering& lowering);
void fuse_formulas(Lowering& lowering);

/// All of the above.
void lower(Graph& graph, bool runs_repeatedly, ThreadPool& pool);

}  // namespace onnxkit
