#include "onnxkit/graph_builder.hpp"

#include "onnxkit/session.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

TEST(GraphBuilder, ABodyReadsWhatIsAroundIt) {
  GraphBuilder g(21);
  const Var x = g.input("x", "float32[n]");
  const Body negated = [&] { return g.node("Neg", {x}); };
  const Body doubled = [&] { return g.node("Mul", {x, g.scalar(2.0F)}); };
  const Var flag = g.input("flag", "bool[]", g.scalar(false));
  g.output("y", g.node("If", {flag}, {{"then_branch", negated}, {"else_branch", doubled}})[0]);
  const Session session(g.build());
  const NamedValue given = {"x", vector_of<float>({1, 2})};
  EXPECT_THAT(session.run({given})[0].value, agrees_with(vector_of<float>({2, 4})));
  EXPECT_THAT(session.run({given, {"flag", scalar_of(true)}})[0].value,
              agrees_with(vector_of<float>({-1, -2})));
}

TEST(GraphBuilder, RefusesMistakes) {
  const std::vector<std::pair<const char*, void (*)(GraphBuilder&, Var)>> cases = {
      {"already an input 'x'", [](GraphBuilder& g, Var) { g.input("x", "int8[1]"); }},
      {"not a constant", [](GraphBuilder& g, Var x) { g.input("z", "float32[2]", x); }},
      {"no weight 'w'", [](GraphBuilder& g, Var) { g.weight("w"); }},
      {"a value is empty", [](GraphBuilder& g, Var) { g.output("y", Var()); }},
      {"not being built", [](GraphBuilder&, Var x) { GraphBuilder(21).output("y", x); }},
      {"(Add)", [](GraphBuilder& g, Var x) {
         g.output("y", g.node("Add", {x, g.input("z", "float32[3]")})[0]);
         g.build();
       }}};
  for (const auto& c : cases) {
    GraphBuilder g(21);
    EXPECT_THAT([&] { c.second(g, g.input("x", "float32[2]")); }, is_refused(c.first));
  }
}

}  // namespace
}  // namespace onnxkit::test
