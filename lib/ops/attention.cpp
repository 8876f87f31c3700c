// FlexAttention, whose subgraphs may read outer values and so cannot become part of a function.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/apply.hpp"
#include "ops/families.hpp"
#include "ops/matrix.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

void infer_flex_attention(Inference& in) {
  in.expect_same_type();
  for (const Subgraph& inner : in.node.subgraphs) {
    if (in.graph != nullptr) in.graph->infer_subgraph(*inner.graph, {Type{}});
  }
  in.expect_shape(0, unknown_dims(4));
  const Dims& q = in.shape(0);
  in.expect_shape(1, {q[0], Dim::unknown(), Dim::unknown(), q[3]});
  const Dims& k = in.shape(1);
  in.expect_shape(2, {k[0], k[1], k[2], Dim::unknown()});
  require(assume_different(k[1], 0) && assume_equal(floor_mod(q[1], k[1]), 0),
          "{} heads do not share {} evenly", q[1], k[1]);
  in.set_shape(0, {q[0], q[1], q[2], in.shape(2)[3]});
}

Tensor modified(const Call& call, std::string_view attribute, const Tensor& x) {
  if (std::ranges::count(call.node.subgraphs, attribute, &Subgraph::name) == 0) return x;
  const DType precision = call.node.attributes.has("softmax_precision")
                              ? dtype_from_onnx(call.node.integer("softmax_precision"))
                              : x.dtype();
  const std::vector<Value> results =
      call.context.run(call.node.subgraph(attribute), {cast(x, precision)});
  require(results.size() == 1 && results[0].tensor().shape() == x.shape(),
          "its {} must keep the shape {}", attribute, x.shape());
  return cast(results[0].tensor(), x.dtype());
}

Tensor softmax_of(const Tensor& scores, Context& context) {
  Graph graph;
  Node& node = graph.add_node("Softmax", 13, {&graph.add_edge("scores")});
  node.add_output("probabilities");
  std::array<Value, 1> inputs = {scores};
  return evaluate(*find_operator(node), node, arguments_of(inputs), context)[0].tensor();
}

/// The heads that share a key and a value are multiplied as the rows of one matrix.
Tensor grouped_product(const Tensor& a, const Tensor& b, const Engine& engine) {
  const Shape& shape = a.shape();
  const int64_t rows = shape[1] / b.shape()[1] * shape[2];
  Tensor y = uninitialized(a.dtype(), {shape[0], b.shape()[1], rows, b.shape()[3]});
  matmul_into(a.reshaped({shape[0], b.shape()[1], rows, shape[3]}), b, y, engine);
  return y.reshaped({shape[0], shape[1], shape[2], b.shape()[3]});
}

void evaluate_flex_attention(const Call& call) {
  const InferenceOnValues checked(*find_operator(call.node), call.node, call.inputs);
  const auto wide = [&](size_t input) { return cast(call.in(input), widened(call.in(0).dtype())); };
  Tensor scores = grouped_product(wide(0), transposed(wide(1), {0, 1, 3, 2}), call.context.engine);
  const float scale =
      call.node.real("scale", 1 / std::sqrt(static_cast<float>(call.in(0).shape()[3])));
  dispatch_floats(scores.dtype(), [&]<class T>() {
    for (T& score : scores.as<T>()) score *= scale;
  });
  const Tensor weights =
      modified(call, "prob_mod", softmax_of(modified(call, "score_mod", scores), call.context));
  call.outputs[0] =
      cast(grouped_product(weights, wide(2), call.context.engine), call.in(0).dtype());
}

}  // namespace

Operators attention_operators() {
  return {{.name = "ai.onnx.preview::FlexAttention",
           .inputs = {3},
           .types = kFloats,
           .traits = Dynamic,
           .infer = infer_flex_attention,
           .evaluate = evaluate_flex_attention,
           .macs = [](const Inference& in) {
             return product(std::span(in.shape(0)).first(3)) * in.shape(1)[2] *
                    (in.shape(0)[3] + in.shape(2)[3]);
           }}};
}

}  // namespace onnxkit
