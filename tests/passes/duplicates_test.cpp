#include "passes/rewrites.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;

/// A graph whose outputs are stored weights.
class Weights : public testing::Test {
 protected:
  void add(const std::string& content, DType dtype = DType::UInt8) {
    add(Weight::stored(dtype, {std::ssize(content)}, [this, bytes = Bytes::of(content)] {
      ++fetches;
      return bytes;
    }));
  }

  void add(const Weight& weight) { graph.add_output(graph.add_initializer("w", weight), {"y"}); }

  /// For each output, the position of the weight that now supplies it.
  std::vector<size_t> merged() {
    merge_duplicates(graph);
    std::vector<size_t> positions;
    for (const Edge* edge : graph.results()) positions.push_back(edge->index);
    return positions;
  }

  Graph graph;
  int fetches = 0;
};

TEST_F(Weights, MergeOnlyIfEveryByteAgrees) {
  constexpr size_t kSize = 20000;
  const std::vector<size_t> places = {0, 255, 256, 2303, 2304, kSize / 2, kSize - 1};
  std::vector<size_t> expected;
  for (size_t i = 0; i < 3 * places.size(); ++i) {
    add(std::string(kSize, 'a').replace(places[i % places.size()], 1, "b"));
    expected.push_back(i % places.size());
  }
  EXPECT_EQ(merged(), expected);
}

TEST_F(Weights, WithoutElementsMerge) {
  for (int i = 0; i < 3; ++i) add("");
  EXPECT_THAT(merged(), ElementsAre(0, 0, 0));
}

TEST_F(Weights, AreNotReadIfTypeShapeOrIdentityDecides) {
  add("abc");
  add("abc", DType::Int8);
  add("abcd");
  add(Weight(*graph.edges().front().constant));
  EXPECT_THAT(merged(), ElementsAre(0, 1, 2, 0));
  EXPECT_EQ(fetches, 0);
}

TEST_F(Weights, ThatBeginAlikeAreNotComparedInPairs) {
  constexpr int kCount = 200;
  for (int i = 0; i < kCount; ++i) add(str("{:>4000}", i));
  EXPECT_EQ(merge_duplicates(graph), 0);
  EXPECT_LE(fetches, 3 * kCount);
}

TEST(DuplicateNodes, MergeOnlyIfTheyMustGiveTheSame) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"p = Exp(x) q = Exp(x) a = Neg(p) b = Neg(q)", "Exp Neg"},
      {"a = Selu <alpha=1.0, gamma=2.0> (x) b = Selu <gamma=2.0, alpha=1.0> (x)", "Selu"},
      {"a = Selu <alpha=1.0, gamma=2.0> (x) b = Selu <gamma=1.0, alpha=2.0> (x)", "Selu Selu"},
      {"a = Sub(x, z) b = Sub(z, x)", "Sub Sub"},
      {"a = RandomNormalLike(x) b = RandomNormalLike(x)", "RandomNormalLike RandomNormalLike"},
      {"a = Dropout(x) c, b = Dropout(x)", "Dropout Dropout"}};
  for (const auto& [nodes, left] : cases) {
    const Module module = parse(str("g (float[2] x, float[2] z) => (a, b) {{ {} }}", nodes));
    merge_duplicates(*module.graph);
    EXPECT_EQ(operators_in(module), left) << nodes;
  }
}

}  // namespace
}  // namespace onnxkit::test
