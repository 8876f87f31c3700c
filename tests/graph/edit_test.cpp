#include "graph/edit.hpp"

#include "core/text.hpp"
#include "graph/copy.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;

/// "a=Neg(x) y=Abs(a) -> y", with subgraphs in braces.
std::string wiring(const Graph& graph) {
  const auto names = [](const std::vector<Edge*>& edges) {
    Strings parts;
    for (const Edge* edge : edges) parts.push_back(edge != nullptr ? edge->name : "");
    return join(parts, ",");
  };
  std::string text;
  for (const Node& node : graph.nodes()) {
    text += str("{}={}({})", names(node.outputs()), node.op, names(node.inputs()));
    for (const Subgraph& inner : node.subgraphs) text += "{" + wiring(*inner.graph) + "}";
    text += " ";
  }
  return text + "-> " + names(graph.results());
}

Edge& edge_named(Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.edges(), name, &Edge::name);
  require(found != graph.edges().end(), "there is no edge {}", name);
  return *found;
}

constexpr const char* kBranching = R"(g (float x, bool c) => (y, a) { a = Neg(x) b = Add(a, a)
  y = If(c) <then_branch = t () => (p) { p = Abs(a) }, else_branch = e () => (q) { q = Exp(b) }> })";

TEST(ReplaceUses, ReachesRepeatedInputsSubgraphsAndOutputs) {
  const Module module = parse(kBranching);
  Graph& graph = *module.graph;
  replace_uses(edge_named(graph, "a"), edge_named(graph, "x"));
  EXPECT_EQ(wiring(graph), "a=Neg(x) b=Add(x,x) y=If(c){p=Abs(x) -> p}{q=Exp(b) -> q} -> y,x");
  EXPECT_EQ(graph.outputs[1].name, "a");
  EXPECT_EQ(edge_named(graph, "x").readers.size(), 5);
  EXPECT_TRUE(is_unused(graph.nodes().front()));
}

TEST(ReplaceUses, FindsEachPlaceInALongListInAnyOrder) {
  constexpr size_t kCount = 41;
  for (const size_t step : {1, 40, 17}) {
    Graph graph;
    std::vector<Edge*> expected;
    for (size_t i = 0; i < kCount; ++i) expected.push_back(&graph.add_edge("old"));
    expected.push_back(expected[3]);
    const Node& node = graph.add_node("Sum", 13, expected);
    for (size_t i = 0; i < kCount; ++i) {
      Edge* old = expected[i * step % kCount];
      Edge& fresh = graph.add_edge("new");
      replace_uses(*old, fresh);
      std::ranges::replace(expected, old, &fresh);
      ASSERT_EQ(node.inputs(), expected);
    }
  }
}

TEST(RemoveDeadCode, KeepsJustWhatTheOutputsNeed) {
  struct Case {
    const char* model;
    const char* left;
    int64_t removed;
  };
  const std::vector<Case> cases = {
      {"g (float x) => (y) { a = Neg(x) b = Abs(a) y = Exp(x) }", "y=Exp(x) -> y", 2},
      {"g (float[2] x) => (b) { a, b = Split <num_outputs=2> (x) }", "a,b=Split(x) -> b", 0},
      {R"(g (bool c) => (y) { a = Not(c) b = Not(c) y = If(c) <
            then_branch = t () => (p) { p = Not(a) }, else_branch = e () => (q) { d = Not(b) q = Not(c) }> })",
       "a=Not(c) y=If(c){p=Not(a) -> p}{q=Not(c) -> q} -> y", 2}};
  for (const auto& [model, left, removed] : cases) {
    const Module module = parse(model);
    EXPECT_EQ(remove_dead_code(*module.graph), removed) << model;
    EXPECT_EQ(wiring(*module.graph), left);
  }
}

TEST(SortNodes, MovesOnlyWhatMustComeEarlier) {
  const Module module =
      parse("g (float x) => (y, u) { u = Exp(x) a = Neg(x) y = Abs(a) v = Sin(x) }");
  Graph& graph = *module.graph;
  const auto maker = [&](const char* name) { return edge_named(graph, name).producer; };
  graph.reorder({maker("v"), maker("y"), maker("u"), maker("a")});
  EXPECT_EQ(sort_nodes(graph), nullptr);
  EXPECT_EQ(operators_in(module), "Sin Neg Abs Exp");
}

TEST(SortNodes, CountsWhatASubgraphReads) {
  const Module module = parse(kBranching);
  Graph& graph = *module.graph;
  const auto maker = [&](const char* name) { return edge_named(graph, name).producer; };
  graph.reorder({maker("y"), maker("b"), maker("a")});
  EXPECT_EQ(sort_nodes(graph), nullptr);
  EXPECT_EQ(operators_in(module), "Neg Add If");
}

TEST(SortNodes, CutsACycleAndNamesANodeInIt) {
  const Module module = parse("g (float x) => (y) { a = Neg(x) b = Abs(a) y = Exp(b) }");
  Graph& graph = *module.graph;
  graph.nodes().front().set_input(0, &edge_named(graph, "b"));
  const Node* culprit = sort_nodes(graph);
  ASSERT_NE(culprit, nullptr);
  EXPECT_THAT(culprit->op, testing::AnyOf("Neg", "Abs"));
  EXPECT_EQ(sort_nodes(graph), nullptr);
}

TEST(FreezeDefaults, LeavesTheRequiredInputs) {
  const Module module = parse("g (float x, float w = {2}) => (y) { y = Mul(x, w) }");
  Graph& graph = *module.graph;
  freeze_defaults(graph);
  EXPECT_THAT(graph.inputs, ElementsAre(&edge_named(graph, "x")));
  EXPECT_TRUE(edge_named(graph, "w").is_initializer());
}

TEST(CopyGraph, SharesNoEdgeWithTheOriginal) {
  const Module module = parse(kBranching);
  const std::string before = wiring(*module.graph);
  const auto copy = copy_graph(*module.graph);
  EXPECT_EQ(wiring(*copy), before);
  EXPECT_THAT(copy->captures(), testing::IsEmpty());
  replace_uses(edge_named(*copy, "a"), edge_named(*copy, "x"));
  EXPECT_EQ(wiring(*module.graph), before);
}

TEST(CopyGraph, OfASubgraphReadsTheSameOuterEdges) {
  const Module module = parse(kBranching);
  const Edge& outer = edge_named(*module.graph, "b");
  auto copy = copy_graph(module.graph->nodes().back().subgraph("else_branch"));
  EXPECT_THAT(copy->captures(), ElementsAre(&outer));
  EXPECT_EQ(outer.readers.size(), 2);
  copy.reset();
  EXPECT_EQ(outer.readers.size(), 1);
}

TEST(SpliceGraph, PutsTheBodyInFrontWithItsArguments) {
  const Module body = parse("g (float p, float q) => (r, p) { r = Sub(q, p) }");
  const Module module = parse("g (float x) => (y) { a = Neg(x) y = Abs(a) }");
  Graph& graph = *module.graph;
  Edge* x = graph.inputs[0];
  Edge* a = &edge_named(graph, "a");
  const std::vector<Edge*> results = splice_graph(*body.graph, {x, a}, graph.nodes().back());
  EXPECT_EQ(operators_in(module), "Neg Sub Abs");
  EXPECT_THAT(results.at(0)->producer->inputs(), ElementsAre(a, x));
  EXPECT_EQ(results.at(1), x);
}

}  // namespace
}  // namespace onnxkit::test
