// Random graphs give the same results as written, on the fast path and simplified, and have the
// shapes that inference predicts.
#include <random>

#include "core/strided.hpp"
#include "core/text.hpp"
#include "graph/edit.hpp"
#include "ops/axes.hpp"
#include "passes/simplify.hpp"
#include "runtime/executor.hpp"
#include "support/models.hpp"
#include "verify/run_as_written.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit::test {
namespace {

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed)
      : random_(seed), module_(parse("g (float[n,4,6,w] x) => (x) {}")) {
    values_ = module_.graph->inputs;
    for (int i = 0; i < 14; ++i) {
      try {
        values_.push_back(
            grow(*values_[values_.size() - 1 - pick(std::min<size_t>(values_.size(), 2))]));
      } catch (const Error&) {
        // The node does not suit that tensor, and nothing will read it.
        continue;
      }
    }
    module_.graph->clear_outputs();
    module_.graph->add_output(*values_.back(), {"y"});
    module_.graph->add_output(*values_[pick(values_.size())], {"inner"});
    remove_dead_code(*module_.graph);
  }

  Module& module() { return module_; }

 private:
  int64_t pick(size_t count) { return static_cast<int64_t>(random_() % count); }

  Edge* add(const std::string& op, const std::vector<Edge*>& inputs,
            const Attributes& attributes = {}) const {
    Node& node = module_.graph->add_node(op, 21, inputs);
    node.attributes = attributes;
    node.add_output(str("t{}", module_.graph->nodes().size()));
    infer_node(node);
    return &node.output();
  }
  Edge* constant(const Tensor& value) const { return &module_.graph->add_initializer("c", value); }
  Edge* weight(const Shape& shape) { return constant(random_floats(shape, random_())); }
  Edge* integers(const Ints& values) const { return constant(vector_of(values)); }

  Edge* grow(Edge& x) {
    const Dims shape = *x.type.shape;
    const int64_t axis = pick(4);
    switch (pick(14)) {
      case 0:
        return add(std::array{"Relu", "Tanh", "Neg", "Identity", "HardSwish"}[pick(5)], {&x});
      case 1:
        return add("Mul", {&x, add("Sigmoid", {&x})});
      case 2:
        return add(pick(2) == 0 ? "Add" : "Mul",
                   {&x, pick(2) == 0 ? weight({shape[1].number(), 1, 1})
                                     : constant(scalar_of(static_cast<float>(pick(3))))});
      case 3: {
        Edge* other = values_[pick(values_.size())];
        return add(pick(2) == 0 ? "Add" : "Sub", {&x, other->type == x.type ? other : &x});
      }
      case 4: {
        Ints order = all_axes(4);
        std::swap(order[axis], order[pick(4)]);
        return add("Transpose", {&x}, {{"perm", order}});
      }
      case 5:
        return add("Conv", {&x, weight({4, shape[1].number(), 3, 3}), weight({4})},
                   {{"pads", Ints{1, 1, 1, 1}}, {"strides", Ints{1, 1 + pick(2)}}});
      case 6: {
        const Shape channels = {shape[1].number()};
        return add("BatchNormalization", {&x, weight(channels), weight(channels), weight(channels),
                                          add("Exp", {weight(channels)})});
      }
      case 7:
        return add("Pad", {&x, integers({0, 0, pick(2), pick(2), 0, 0, pick(2), pick(2)})});
      case 8:
        return add("Slice", {&x, integers({0}), integers({2 + pick(5)}), integers({axis}),
                             integers({1 + pick(2)})});
      case 9:
        return add("Concat", {&x, add("Neg", {&x})}, {{"axis", axis}});
      case 10:
        return add("Squeeze", {add("Unsqueeze", {&x, integers({axis})}), integers({axis})});
      case 11:
        return add("Softmax", {&x}, {{"axis", axis}});
      case 12:
        return add("Add", {add("MatMul", {&x, weight({shape[3].number(), 5})}), weight({5})});
      default:
        return add("ReduceMean", {&x, integers({axis})});
    }
  }

  std::mt19937 random_;
  Module module_;
  std::vector<Edge*> values_;
};

TEST(RandomGraphs, AgreeOnEveryRoute) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Module module = std::move(RandomGraph(seed).module());
    SCOPED_TRACE(str("seed {}: {}", seed, operators_in(module)));
    Module simplified = module.clone();
    simplify(simplified);
    Executor executor(module.clone(), {});
    for (const Sizes& sizes :
         {Sizes{{"n", 1}, {"w", 5}}, Sizes{{"n", 3}, {"w", 8}}, Sizes{{"n", 0}, {"w", 5}}}) {
      const auto inputs = sample_inputs(*module.graph, {}, sizes);
      const auto expected = run_as_written(module, inputs, {}, {});
      for (const auto& actual :
           {executor.run(inputs), run_as_written(simplified, inputs, {}, {})}) {
        for (size_t i = 0; i < expected.size(); ++i)
          EXPECT_THAT(actual[i].value, agrees_with(expected[i].value, {1e-3, 1e-3}));
      }
      for (size_t i = 0; i < expected.size(); ++i) {
        Dims predicted = *module.graph->results()[i]->type.shape;
        for (Dim& size : predicted) size = size.substituted(sizes);
        EXPECT_EQ(to_numbers(predicted), expected[i].value.tensor().shape());
      }
    }
  }
}

}  // namespace

}  // namespace onnxkit::test
