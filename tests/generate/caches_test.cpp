#include "generate/caches.hpp"

#include "core/text.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

/// Each cache as "past>present[1,2,0,4]".
std::string caches_of(const std::string& text, const ModelConfig& config = {}) {
  Module module = parse(text);
  const Graph& graph = *module.graph;
  Strings found;
  for (const auto& [input, output, initial] : prepare_caches(module, config, 0)) {
    found.push_back(
        str("{}>{}{}", graph.inputs[input]->name, graph.outputs[output].name, initial.shape()));
  }
  return join(found, " ");
}

std::string passed_on(const std::string& shape) {
  return str(R"(g (int64[b,n] input_ids, float[{}] past) => (logits, present) {{
      logits = Cast <to=1> (input_ids) present = Identity(past) }})",
             shape);
}

TEST(Caches, StartEmptyInEachLayout) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"b,2,p,4", "[1,2,0,4]"},
      {"1,2,p,4", "[1,2,0,4]"},
      {"b,p,2,4", "[1,0,2,4]"},
      {"b,2,4,p", "[1,2,4,0]"},
      {"b,p,8", "[1,0,8]"},
      {"6,2,b,2,p,4", "[6,2,1,2,0,4]"},
      {"b,h,p,d", "[1,3,0,5]"},
      {"b,past_length,h,d", "[1,0,3,5]"},
      {"batch_x_heads,4,p", "[3,4,0]"},
      {"b,16,3", "[1,16,3]"},
  };
  for (const auto& [layout, initial] : cases)
    EXPECT_EQ(caches_of(passed_on(layout), {.heads = 3, .head_size = 5}), "past>present" + initial);
}

TEST(Caches, ASizeThatNothingGivesIsRefused) {
  EXPECT_THAT([] { caches_of(passed_on("b,2,p,width")); }, is_refused("the size 'width'"));
}

TEST(Caches, TheGraphPairsWhatNamesDoNot) {
  EXPECT_EQ(caches_of(R"(g (int64[1,n] input_ids, float[1,p,4] a, float[1,p,4] b)
      => (logits, float[1,t,4] z, float[1,t,4] y, float[1,t,4] x) {
        logits = Cast <to=1> (input_ids) x = Concat <axis=1> (a, a) mixed = Relu(x)
        y = Concat <axis=1> (mixed, b) z = Neg(y) })"),
            "b>y[1,0,4] a>x[1,0,4]");
}

TEST(Caches, AnOutputThatCouldContinueEitherInputIsNotGuessedAt) {
  EXPECT_THAT(
      [] {
        caches_of(R"(g (int64[1,n] input_ids, float[1,4] a, float[1,4] b)
      => (logits, float[1,4] x, float[1,4] y) {
        logits = Cast <to=1> (input_ids) x = Add(a, b) y = Sub(a, b) })");
      },
      is_refused("cannot fill its input 'a'"));
}

}  // namespace
}  // namespace onnxkit::test
