// What the passes of lowering share. Each pass is a file of its name; lower.cpp has their order.
#pragma once

#include <map>

#include "kernels/pack.hpp"
#include "lowering/kernel.hpp"
#include "lowering/lower.hpp"
#include "passes/pattern.hpp"

namespace onnxkit {

class Trade;

/// Why a node cannot have a kernel, as the end of a sentence about it. Nothing if it can.
using Obstacle = std::optional<std::string>;

class Lowering {
 public:
  Lowering(Graph& main_graph, const LoweringOptions& chosen) : top(main_graph), options(chosen) {}

  Graph& top;
  const LoweringOptions options;

  /// Visits each node that is still there when its turn comes, subgraphs' too.
  void for_each_node(FunctionRef<void(Node&)> visit);
  /// The same for those that have no kernel yet, and are supported and valid.
  void for_each_plain_node(FunctionRef<void(Node&)> visit);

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

  /// Whether products with this weight are in bfloat16. Integers stay as compact as they are.
  bool rounds(const Weight& weight) const;
  /// `panels` as pairs of bfloat16.
  std::shared_ptr<const Panels> pairs(const Weight& weight, ColumnAxis axis);

  /// Null unless products with those `panels` may trade multiplications for additions, and gain.
  std::shared_ptr<const Trade> trade_for(const Weight& weight, ColumnAxis axis) const;

  /// An int64 list of the sizes, for a new node in front of `before`. Those that depend on data are
  /// read off the `sources`; null if they cannot be.
  Edge* sizes(const Node& before, const Dims& sizes, const std::vector<Edge*>& sources);

  void finish(ThreadPool& pool);

 private:
  std::vector<std::function<void()>> jobs_;
  std::map<std::pair<const void*, ColumnAxis>, std::shared_ptr<const Panels>> panels_, pairs_;
  std::map<std::pair<const Graph*, std::string>, Edge*> sizes_;
};

/// Whether there is no obstacle. If there is one, the node keeps it as the reason why it is slow.
bool passes(Node& node, const Obstacle& obstacle);

/// Unless the edge is float32.
Obstacle wrong_type(const Edge& edge);

/// Unless a product with a matrix is a plain dense layer, as MatMul always is.
Obstacle gemm_obstacle(const Node& node);

/// The encoding in which `Lowering::panels` gives a weight, as "f32" or "int8".
std::string_view encoding_name(const Weight& weight, ColumnAxis axis);

/// Whether `lower_caches` has made the edge.
bool is_cache(const Edge& edge);

void detach_sizes(Lowering& lowering);
void fuse_rotary(Lowering& lowering);
void lower_caches(Lowering& lowering);
void fuse_attention(Lowering& lowering);
void pick_rows_early(Lowering& lowering);
void decompose_operators(Lowering& lowering);
void move_channels_last(Lowering& lowering);
void collapse_transposes(Lowering& lowering);
void lower_convolutions(Lowering& lowering);
void fuse_bottlenecks(Lowering& lowering);
void lower_pooling(Lowering& lowering);
void lower_group_norms(Lowering& lowering);
void lower_products(Lowering& lowering);
void lower_recurrent_layers(Lowering& lowering);
void lower_normalisations(Lowering& lowering);
void lower_reductions(Lowering& lowering);
void lower_positions(Lowering& lowering);
void lower_doubles(Lowering& lowering);
void lower_integer_sums(Lowering& lowering);
void load_tables(Lowering& lowering);
void fuse_elementwise(Lowering& lowering);
void drop_idle_transposes(Lowering& lowering);
void explain_slow_nodes(Lowering& lowering);

}  // namespace onnxkit
