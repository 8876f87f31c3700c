// What `inspect` says of quantised models, and of operators that it does not know.
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Report inspect_text(const std::string& text) {
  return inspect_module(parse(text), "", {.nodes = true});
}

TEST(Inspect, NamesEachFormOfQuantisation) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"a = DequantizeLinear(q, s) b = DequantizeLinear(w, s) y = MatMul(a, b)", "QDQ"},
      {"b = DequantizeLinear(w, s) t = Transpose(b) y = MatMul(x, t)", "weights only"},
      {"a, scale, zero = DynamicQuantizeLinear(x) y = MatMulInteger(a, w, zero)", "dynamic"},
      {"y = QLinearMatMul(q, s, z, w, s, z, s, z)", "static"}};
  for (const auto& [nodes, form] : cases) {
    const Report report = inspect_text(
        str("g (float[2,4] x, int8[2,4] q, int8[4,4] w, float s, int8 z) => (y) {{ {} }}", nodes));
    EXPECT_EQ(
        Json::parse(report.json).at("quantisation").dump(),
        str(R"({{"forms":[{{"form":"{}","weights":"int8","nodes":1}}],"unquantised":[]}})", form));
    EXPECT_THAT(report.text, HasSubstr(str("{}, int8: 1 heavy node", form)));
  }
}

TEST(Inspect, NamesTheHeavyNodesThatAreNotQuantised) {
  const Report mixed = inspect_text(R"(g (float[4,4] x, int8[4,4] w, float s) => (y) {
    b = DequantizeLinear(w, s) p = MatMul(x, b) r = Relu(p) y = MatMul(r, x) })");
  EXPECT_EQ(Json::parse(mixed.json).at("quantisation").at("unquantised").dump(), R"(["y"])");
  EXPECT_THAT(mixed.text, HasSubstr("Not quantised  1 MatMul: y"));
  const Report plain = inspect_text("g (float[4,4] x) => (y) { y = MatMul(x, x) }");
  EXPECT_TRUE(Json::parse(plain.json).at("quantisation").is_null());
  EXPECT_THAT(plain.text, Not(HasSubstr("uantised")));
}

TEST(Inspect, CountsPackedWeightsByTheNumbersThatTheyHold) {
  const Report report = inspect_text(R"(<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
    g (float[1,15] x) => (y) <uint8[1,1,8] w = {1,2,3,4,5,6,7,8}, float[1] s = {1}> {
      y = com.microsoft.MatMulNBits <K=15, N=1, bits=4, block_size=16> (x, w, s) })");
  const Json fields = Json::parse(report.json);
  EXPECT_EQ(fields.at("weight_types").at("uint4").dump(), R"({"parameters":15,"bytes":8})");
  EXPECT_EQ(fields.at("parameters").dump(), "16");
  EXPECT_THAT(report.text, HasSubstr("weights only, uint4: 1 heavy node"));
}

TEST(Inspect, DoesNotCountAnUnknownOperatorAsFree) {
  const Report report = inspect_text(R"(<ir_version: 10, opset_import: ["": 21, "my": 1]>
    g (float[4,4] x) => (y) { p = MatMul(x, x) y = my.Layer(p) })");
  const Json fields = Json::parse(report.json);
  EXPECT_TRUE(fields.at("macs").is_null());
  EXPECT_TRUE(fields.at("flops").is_null());
  EXPECT_EQ(fields.at("node_list").at(0).at("macs").dump(), "64");
  EXPECT_TRUE(fields.at("node_list").at(1).at("macs").is_null());
  EXPECT_THAT(report.text, HasSubstr("unknown, because of the unsupported operators"));
}

}  // namespace
}  // namespace onnxkit::test
