// Times runs that each have a new shape against runs that repeat one, on graphs of 900 nodes that
// are so narrow that any work for a shape shows. Prints a Markdown table.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <random>

#include "onnxkit/graph_builder.hpp"
#include "onnxkit/session.hpp"

namespace {

using onnxkit::GraphBuilder;
using onnxkit::NamedValue;
using onnxkit::Shape;
using onnxkit::Tensor;
using onnxkit::Var;

constexpr int kNodes = 900;
constexpr std::int64_t kWidth = 64;

Tensor noise(const Shape& shape) {
  static std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs repeat.
  Tensor tensor(onnxkit::DType::Float32, shape);
  std::ranges::generate(tensor.as<float>(),
                        [] { return std::normal_distribution<float>(0, 0.125F)(random); });
  return tensor;
}

struct Graph {
  GraphBuilder builder{21};
  int nodes = 0;

  Var add(const std::string& op, const onnxkit::Vars& inputs) {
    ++nodes;
    return builder.node(op, inputs, {}, 1)[0];
  }
  Var weight(const Shape& shape) { return builder.constant(noise(shape)); }
  Var dense(Var x) {
    return add("Add", {add("MatMul", {x, weight({kWidth, kWidth})}), weight({kWidth})});
  }
};

Var perceptron(Graph& g, Var x) { return g.add("Tanh", {g.dense(x)}); }

Var gated_block(Graph& g, Var x) {
  const Var gated = g.add("Mul", {g.add("Sigmoid", {g.dense(x)}), x});
  return g.add("LayerNormalization", {g.add("Add", {gated, x}), g.weight({kWidth})});
}

Var elementwise(Graph& g, Var x) {
  return g.add("Softmax", {g.add("Add", {g.add("Mul", {x, g.weight({kWidth})}), x})});
}

Var attention(Graph& g, Var x) {
  ++g.nodes;
  const Var keys =
      g.builder.node("Transpose", {x}, {{"perm", std::vector<std::int64_t>{0, 2, 1}}}, 1)[0];
  const Var weights = g.add("Softmax", {g.add("MatMul", {g.dense(x), keys})});
  return g.add("MatMul", {weights, x});
}

onnxkit::Model model_of(const std::function<Var(Graph&, Var)>& block) {
  Graph graph;
  Var x = graph.builder.input("x", "float32[batch,length,64]");
  while (graph.nodes < kNodes) x = block(graph, x);
  graph.builder.output("y", x);
  return graph.builder.build();
}

double microseconds(const onnxkit::Session& session, const std::vector<NamedValue>& inputs) {
  const auto start = std::chrono::steady_clock::now();
  session.run(inputs);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Each of 20 shapes, of 1 to 20 rows, runs twice in turn: once new and once repeated.
void compare(const char* name, const onnxkit::Model& model) {
  constexpr int kRounds = 51;
  const onnxkit::Session session(model, {.threads = 1});
  std::vector<double> fresh(kRounds);
  std::vector<double> repeated(kRounds);
  for (int round = 0; round < kRounds; ++round) {
    for (std::int64_t i = 0; i < 20; ++i) {
      const std::vector<NamedValue> inputs = {{"x", noise({1 + i % 4, 1 + i / 4, kWidth})}};
      fresh[round] += microseconds(session, inputs) / 20;
      repeated[round] += microseconds(session, inputs) / 20;
    }
  }
  std::printf("| %s | %.0f | %.0f | %.2f |\n", name, median(repeated), median(fresh),
              median(fresh) / median(repeated));
}

}  // namespace

int main() {
  std::puts("| Graph | Repeated shape, µs | New shape, µs | Ratio |\n| --- | --- | --- | --- |");
  compare("MatMul, Add, Tanh", model_of(perceptron));
  compare("Gated blocks with LayerNormalization", model_of(gated_block));
  compare("Mul, Add, Softmax", model_of(elementwise));
  compare("Attention", model_of(attention));
}
