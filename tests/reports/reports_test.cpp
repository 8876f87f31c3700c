#include "reports/reports.hpp"

#include <cmath>

#include "reports/json.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(JsonReport, IsOneLineOfAsciiInTheOrderGiven) {
  const Json fields = {
      {"z", NAN}, {"a", -INFINITY}, {"name", "é\x1b\xff"}, {"none", Json::array()}};
  EXPECT_EQ(make_report("", fields).json,
            R"({"schema":1,"z":null,"a":null,"name":"\u00e9\u001b\ufffd","none":[]})"
            "\n");
}

TEST(JsonReport, DescribesEachKindOfValue) {
  const std::vector<std::pair<Type, const char*>> cases = {
      {Type{}, R"({"name":"x","dtype":null,"shape":null})"},
      {{.dtype = DType::Bool, .shape = Dims{}}, R"({"name":"x","dtype":"bool","shape":[]})"},
      {{.dtype = DType::Int8, .shape = Dims{Dim::named("n"), 3, Dim::unknown()}},
       R"({"name":"x","dtype":"int8","shape":["n",3,null]})"},
      {parse_type("sequence<int64>"),
       R"({"name":"x","dtype":"int64","shape":null,"type":"sequence<int64>"})"}};
  for (const auto& [type, text] : cases) EXPECT_EQ(describe_value("x", type).dump(), text);
}

TEST(Table, LinesUpByColumnsOnTheScreen) {
  Table table("llr", {"Name", "", "Count"});
  table.add({"漢字é", "", "7"});
  table.add({"a\n"});
  EXPECT_EQ(table.text(" "),
            " Name   Count\n"
            " 漢字é      7\n"
            " a\\n\n");
}

TEST(Wording, ShortensWhatIsLong) {
  const std::vector<std::pair<Attribute::Content, const char*>> cases = {
      {0.5F, "0.5"},
      {"same", "'same'"},
      {Ints{1, 2, 3, 4, 5, 6, 7, 8, 9}, "[1,2,3,4,5,6,7,8,... 9 in all]"},
      {Weight(vector_of<float>({1, 2.5F})), "[1, 2.5]"},
      {Weight(random_floats({5})), "float32[5]"},
      {Weight::stored(DType::Int64, {1}, []() -> Bytes { fail("no data"); }), "int64[1]"}};
  for (const auto& [content, text] : cases)
    EXPECT_EQ(describe(Attribute{.name = "a", .content = content}), text);
}

TEST(Wording, ScopesComeFromWeightsWhereNodesHaveNoNames) {
  const Module module = parse("g (float x, float[1] w) => (y) { a = Mul(x, w) y = Neg(a) }");
  Node& first = module.graph->nodes().front();
  first.set_input(1, &module.graph->add_initializer("layer.3.fc.weight", scalar_of(1.0F)));
  const std::vector<const Node*> nodes = {&first, &module.graph->nodes().back()};
  EXPECT_THAT(scopes_of(nodes), testing::Each(Strings{"layer.3", "fc"}));
  first.name = "/encoder/block.0/Mul";
  EXPECT_THAT(scopes_of(nodes), ElementsAre(Strings{"encoder", "block.0"}, Strings{}));
}

TEST(Inspect, CountsParametersCostAndMemory) {
  Module module = parse("g (float[2,3] x, float[3,5] w) => (y) { a = MatMul(x, w) y = Relu(a) }");
  give_weights(module, 1);
  const Json report = Json::parse(inspect_module(std::move(module), "", {}).json);
  const Json expected = {{"parameters", 3 * 5},
                         {"weight_bytes", 3 * 5 * 4},
                         {"macs", 2 * 3 * 5},
                         {"peak_activation_bytes", 2 * (2 * 5 * 4)},
                         {"operators", {{"MatMul", 1}, {"Relu", 1}}},
                         {"metadata", Json::object()},
                         {"unsupported", Json::array()}};
  for (const auto& field : expected.items())
    EXPECT_EQ(report.at(field.key()).dump(), field.value().dump()) << field.key();
}

TEST(Check, NamesEachProblem) {
  struct Case {
    const char* model;
    const char* words;
    bool is_valid;
  };
  const std::vector<Case> cases = {
      {.model = "g (float[2] x) => (y) { y = Neg(x) }", .words = "No problems", .is_valid = true},
      {.model = "g (float[2] x) => (float[3] y) { y = Neg(x) }",
       .words = "stale",
       .is_valid = true},
      {.model = "g (float[2] x) => (int64[2] y) { y = Neg(x) }",
       .words = "declared as int64",
       .is_valid = false},
      {.model = "g (float[2] x, float[3] z) => (y) { y = Add(x, z) }",
       .words = "the Add node",
       .is_valid = false}};
  for (const auto& [model, words, is_valid] : cases) {
    const Report report = report_problems(problems_of(parse(model)));
    EXPECT_THAT(report.text, HasSubstr(words));
    EXPECT_EQ(report.ok, is_valid) << model;
  }
}

TEST(Diff, ListsWhatChanged) {
  const auto model = [](const char* weight, const char* nodes) {
    return parse(
        str("g (float x) => (y) <float w = {{{}}}> {{ a = Mul(x, w) {} }}", weight, nodes));
  };
  const auto changes = [&](Module other) {
    const Json report =
        Json::parse(diff_modules(model("1", "y = Elu(a)"), std::move(other), {}).json);
    Strings lines;
    for (const Json& row : report.at("differences")) lines.push_back(row.at("detail"));
    return lines;
  };
  EXPECT_THAT(changes(model("1", "y = Elu(a)")), testing::IsEmpty());
  EXPECT_THAT(changes(model("2", "y = Elu(a)")), ElementsAre("1 -> 2"));
  EXPECT_THAT(changes(model("1", "y = Elu <alpha=0.5> (a)")), ElementsAre("alpha: unset -> 0.5"));
}

TEST(Summary, RanksNanLastAndTiesInOrder) {
  const Report report = summarise({{"y", vector_of<float>({NAN, 2, 5, 2})}}, 3);
  EXPECT_EQ(Json::parse(report.json)["outputs"][0]["top"].dump(),
            R"([[{"index":2,"value":5.0},{"index":1,"value":2.0},{"index":3,"value":2.0}]])");
}

}  // namespace
}  // namespace onnxkit::test
