#include "core/text.hpp"
#include "passes/infer.hpp"
#include "passes/rewrites.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

Module graph_of(const std::string& nodes, const std::string& outputs = "y") {
  Module module = parse(str(R"(g (float[2,2] u, float[2,2] v) => ({})
    <float half = {{0.5}}, float third = {{0.33333334}}, float rough = {{0.3333}},
     float[1,1,1] deep = {{0.5}}, float[2] pair = {{0.5, 0.5}}> {{ {} }})",
                            outputs, nodes));
  infer(module).require_valid();
  return module;
}

TEST(Pattern, BindsWhatFitsAndNothingElse) {
  const Pattern x;
  const Pattern negated("Neg", {x});
  struct Case {
    Pattern pattern;
    const char* nodes;
    /// What `x` stands for in each way that the last node fits.
    const char* found;
    const char* outputs = "y";
  };
  const std::vector<Case> cases = {
      {x + Pattern(), "y = Add(u, v)", "u v"},
      {x - Pattern(), "y = Sub(u, v)", "u"},
      {Pattern("Sub", {x, x}), "y = Sub(u, u)", "u"},
      {Pattern("Sub", {x, x}), "y = Sub(u, v)", ""},
      {x * near(0.5), "y = Mul(half, u)", "u"},
      {x / near(0.5), "y = Div(half, u)", ""},
      {x * near(1.0 / 3), "y = Mul(u, third)", "u"},
      {x * near(1.0 / 3), "y = Mul(u, rough)", ""},
      {x * Pattern::scalar(), "y = Mul(u, deep)", ""},
      {x * Pattern::scalar(), "y = Mul(u, pair)", ""},
      {x * Pattern::constant(), "y = Mul(u, pair)", "u"},
      {x * Pattern::constant(), "y = Mul(u, v)", ""},
      {Pattern("Abs", {x}) | negated, "y = Neg(v)", "v"},
      {Pattern("Clip", {x, Pattern()}), "y = Clip(u, , half)", ""},
      {Pattern("Abs", {negated}), "a = Neg(u) y = Abs(a)", "u"},
      {Pattern("Abs", {negated}), "a = Neg(u) b = Exp(a) y = Abs(a)", ""},
      {Pattern("Abs", {negated.shared()}), "a = Neg(u) b = Exp(a) y = Abs(a)", "u"},
      {.pattern = Pattern("Abs", {negated}),
       .nodes = "a = Neg(u) y = Abs(a)",
       .found = "",
       .outputs = "y, a"},
      {Pattern("Abs", {Pattern("Split", {x})}), "a, b = Split <num_outputs=2> (u) y = Abs(b)", ""}};
  for (const Case& c : cases) {
    const Module module = graph_of(c.nodes, c.outputs);
    Match match(module.graph->nodes().back());
    Strings found;
    match.find(c.pattern, [&] {
      found.push_back(match[x]->name);
      return false;
    });
    EXPECT_EQ(join(found, " "), c.found) << c.nodes;
  }
}

TEST(Pattern, AReplacementTakesTheNameAndLeavesNothingDead) {
  const Module module = graph_of("a = Neg(v) y = Add(a, u)");
  const Pattern x;
  const Pattern z;
  const Rules rules = {
      {x + z, [](const Match&) { return nullptr; }},
      {x + Pattern("Neg", {z}), [=](const Match& m) { return m.build("Sub", {m[x], m[z]}); }}};
  EXPECT_EQ(apply_rules(*module.graph, rules), 1);
  EXPECT_EQ(operators_in(module), "Sub");
  const Edge& result = *module.graph->results()[0];
  EXPECT_EQ(result.name, "y");
  EXPECT_EQ(to_string(result.type), "float32[2,2]");
  EXPECT_EQ(result.producer->inputs(), module.graph->inputs);
}

TEST(ConcatChains, MergeInOneSweepAndKeepTheirOrder) {
  struct Case {
    const char* nodes;
    const char* parts;
    const char* left;
  };
  const std::vector<Case> cases = {
      {"a = Concat <axis=1> (u, v) b = Concat <axis=-1> (v, a) y = Concat <axis=1> (b, u)",
       "v u v u", "Concat"},
      {"a = Concat <axis=0> (u, v) b = Concat <axis=0> (v, u) y = Concat <axis=0> (a, b)",
       "u v v u", "Concat"},
      {"a = Concat <axis=0> (u, v) b = Concat <axis=0> (v, u) y = Concat <axis=1> (a, b)", "a b",
       "Concat Concat Concat"},
      {"a = Concat <axis=0> (u, v) b = Concat <axis=0> (a, u) y = Concat <axis=0> (b, b)", "b b",
       "Concat Concat"}};
  for (const auto& [nodes, parts, left] : cases) {
    const Module module = graph_of(nodes);
    apply_rules(*module.graph, chain_rules());
    Strings names;
    for (const Edge* part : module.graph->nodes().back().inputs()) names.push_back(part->name);
    EXPECT_EQ(join(names, " "), parts) << nodes;
    EXPECT_EQ(operators_in(module), left) << nodes;
  }
}

}  // namespace
}  // namespace onnxkit::test
