// Random graphs with open sizes, on inputs that may not suit them: the fast path and the graph as
// written both refuse, or both agree.
#include <random>

#include "core/text.hpp"
#include "graph/edit.hpp"
#include "ops/axes.hpp"
#include "passes/simplify.hpp"
#include "support/models.hpp"
#include "support/running.hpp"
#include "verify/run_as_written.hpp"

namespace onnxkit::test {
namespace {

/// Each node suits these sizes, and perhaps no others.
const Sizes& intended() {
  static const Sizes sizes = {{"n", 1}, {"c", 4}, {"s", 6}, {"k", 4}};
  return sizes;
}

class FragileGraph {
 public:
  explicit FragileGraph(unsigned seed)
      : random_(seed),
        module_(parse("g (float[n,c,s] x, float[n,4,s] z, float[k] bias) => (x) {}")) {
    const std::vector<Edge*>& inputs = module_.graph->inputs;
    values_ = {{inputs[1], {1, 4, 6}}, {inputs[0], {1, 4, 6}}};
    for (int i = 0; i < 7; ++i) {
      Edge* edge = grow(values_[values_.size() - 1 - pick(4) / 3]);
      module_.graph->clear_outputs();
      module_.graph->add_output(*edge, {"y"});
      try {
        const auto given = inputs_of(*module_.graph, {{1, 4, 6}, {1, 4, 6}, {4}});
        values_.push_back({edge, run_as_written(module_, given, {}, {})[0].value.tensor().shape()});
      } catch (const Error&) {
        // The nodes do not suit that tensor, and nothing will read them.
        continue;
      }
    }
    module_.graph->clear_outputs();
    module_.graph->add_output(*values_.back().edge, {"y"});
    remove_dead_code(*module_.graph);
  }

  Module& module() { return module_; }

 private:
  /// Always of three axes.
  struct Made {
    Edge* edge;
    Shape shape;
  };

  int64_t pick(size_t count) { return static_cast<int64_t>(random_() % count); }

  Edge* add(const std::string& op, const std::vector<Edge*>& inputs,
            const Attributes& attributes = {}, int outputs = 1) const {
    Node& node = module_.graph->add_node(op, 21, inputs);
    node.attributes = attributes;
    while (std::ssize(node.outputs()) < outputs)
      node.add_output(str("t{}", module_.graph->edges().size()));
    return node.outputs().back();
  }
  Edge* constant(const Tensor& value) const { return &module_.graph->add_initializer("c", value); }
  Edge* weight(const Shape& shape) { return constant(random_floats(shape, random_())); }
  Edge* integers(const Ints& values) const { return constant(vector_of(values)); }
  Edge* other() { return values_[pick(values_.size())].edge; }
  Edge* swapped(Edge* x) const { return add("Transpose", {x}, {{"perm", Ints{0, 2, 1}}}); }

  Edge* grow(const Made& made) {
    Edge* x = made.edge;
    Shape shape = made.shape;
    const int64_t axis = pick(3);
    switch (pick(16)) {
      case 0:
        std::swap(shape[1], shape[2]);
        shape[axis] = std::array<int64_t, 3>{-1, 0, shape[axis]}[pick(3)];
        return add("Reshape", {x, integers(shape)});
      case 1:
        return add("Reshape", {add("Flatten", {x}, {{"axis", axis}}), add("Shape", {other()})});
      case 2:
        return add("Unsqueeze", {add("Squeeze", {x, integers({0})}), integers({axis})});
      case 3:
        return swapped(add("Split", {x, integers({1, shape[axis] - 1})}, {{"axis", axis}}, 2));
      case 4:
        return swapped(add("Split", {x}, {{"axis", axis}, {"num_outputs", int64_t{2}}}, 2));
      case 5:
        return add(pick(2) == 0 ? "Add" : "Mul", {x, other()});
      case 6:
        return add("Add", {x, weight({shape[2]})});
      case 7:
        return add("Conv", {x, weight({4, shape[1], 1 + pick(3)}),
                            pick(2) == 0 ? module_.graph->inputs[2] : weight({4})});
      case 8:
        return add("MatMul", {x, weight({shape[2], 6})});
      case 9:
        return add("MatMul", {add("Softmax", {add("MatMul", {x, swapped(other())})}), other()});
      case 10:
        return add("Concat", {x, other()}, {{"axis", axis}});
      case 11:
        return add("Expand", {x, add("Shape", {other()})});
      case 12:
        return add("Slice", {x, integers({pick(3) - 1}), integers({6}), integers({axis})});
      case 13: {
        const auto channels = [&] { return weight({shape[1]}); };
        return add("BatchNormalization",
                   {x, channels(), channels(), channels(), add("Exp", {channels()})});
      }
      case 14: {
        // The inputs' sizes decide how much is kept, but inference cannot know that.
        Edge* keep = add("Greater", {module_.graph->inputs[2], constant(scalar_of(-2.0F))});
        return add("Compress", {x, keep}, {{"axis", 1 + pick(2)}});
      }
      default:
        return add("LayerNormalization", {x, weight({shape[2]})});
    }
  }

  std::mt19937 random_;
  Module module_;
  std::vector<Made> values_;
};

/// The intended shapes, with one size changed in all its places or in one.
std::vector<Shape> disturbed(std::mt19937& random) {
  Sizes sizes = intended();
  const auto other_size = [&] { return static_cast<int64_t>(random() % 9); };
  const bool everywhere = random() % 2 == 0;
  if (everywhere) std::next(sizes.begin(), random() % 4)->second = other_size();
  std::vector<Shape> shapes = {
      {sizes["n"], sizes["c"], sizes["s"]}, {sizes["n"], 4, sizes["s"]}, {sizes["k"]}};
  if (!everywhere) shapes[random() % 2][random() % 2 * 2] = other_size();
  return shapes;
}

std::optional<Value> result_of(Executor& executor, const std::vector<NamedValue>& inputs) {
  try {
    return executor.run(inputs)[0].value;
  } catch (const Error&) {
    return std::nullopt;
  }
}

TEST(OpenSizes, TheFastPathAndTheReferenceBothRefuseOrBothAgree) {
  int refusals = 0;
  int results = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Module module = std::move(FragileGraph(seed).module());
    Module simplified = module.clone();
    simplify(simplified);
    Executor reference(module.clone(), {.engine = Engine::Plain});
    Executor fast(module.clone(), {});
    Executor native(std::move(simplified), {});
    std::mt19937 random(seed);
    for (int trial = 0; trial < 12; ++trial) {
      const std::vector<Shape> shapes = disturbed(random);
      SCOPED_TRACE(str("seed {}: {} on {}, {}, {}", seed, operators_in(module), shapes[0],
                       shapes[1], shapes[2]));
      const auto inputs = inputs_of(*module.graph, shapes);
      const std::optional<Value> expected = result_of(reference, inputs);
      ++(expected ? results : refusals);
      for (Executor* executor : {&fast, &native}) {
        const std::optional<Value> actual = result_of(*executor, inputs);
        ASSERT_EQ(actual.has_value(), expected.has_value()) << (executor == &fast ? "fast" : "okm");
        if (expected) {
          ASSERT_THAT(*actual, agrees_with(*expected, {1e-3, 1e-3}));
        }
      }
    }
  }
  EXPECT_GT(refusals, 1000);
  EXPECT_GT(results, 1000);
}

}  // namespace
}  // namespace onnxkit::test
