#include <gmock/gmock.h>

#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "onnxkit/onnxkit.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CApi : public testing::Test {
 protected:
  void TearDown() override {
    onnxkit_free_state(state);
    onnxkit_free_model(model);
  }

  onnxkit_status load(const std::string& graph, const onnxkit_options* options = nullptr) {
    const std::string text = R"(<ir_version: 10, opset_import: ["": 21, "my": 1]>)" + graph;
    return onnxkit_load_bytes(text.data(), text.size(), options, &model);
  }

  void start(const std::string& graph, const std::vector<onnxkit_carry>& carried = {}) {
    ASSERT_EQ(load(graph), ONNXKIT_OK) << onnxkit_last_error();
    ASSERT_EQ(onnxkit_new_state(model, carried.data(), carried.size(), &state), ONNXKIT_OK);
  }

  static std::vector<float> floats_of(const onnxkit_tensor& tensor) {
    const auto* data = static_cast<const float*>(tensor.data);
    return {data, data + std::accumulate(tensor.shape, tensor.shape + tensor.rank, int64_t{1},
                                         std::multiplies{})};
  }

  onnxkit_model* model = nullptr;
  onnxkit_state* state = nullptr;
  int64_t length = 2;
  std::array<float, 2> numbers = {1, -2};
  onnxkit_tensor x = {"x", ONNXKIT_FLOAT32, 1, &length, numbers.data(), sizeof numbers};
};

constexpr const char* kTwo = "g (float[n] x) => (float[n] a, float[n] b) { a = Neg(x) b = Abs(x) }";

TEST_F(CApi, PortsHaveTheirTypesAndTheNamesOfTheirSizes) {
  start("g (float[batch,3,?] x) => (y) { y = Shape(x) }");
  const onnxkit_port& input = *onnxkit_input(model, 0);
  EXPECT_STREQ(input.type, "tensor(float)");
  EXPECT_THAT(std::span(input.shape, input.rank), ElementsAre(-1, 3, -1));
  EXPECT_THAT(std::vector<std::string>(input.size_names, input.size_names + 3),
              ElementsAre("batch", "", ""));
  EXPECT_EQ(onnxkit_output(model, 0)->dtype, ONNXKIT_INT64);
  EXPECT_EQ(onnxkit_output(model, 1), nullptr);
}

TEST_F(CApi, OutputsGoToTheCallersBufferOrStayInTheState) {
  start(kTwo);
  std::array<float, 2> buffer{};
  std::array<onnxkit_tensor, 2> outputs = {
      {{.name = "b", .data = buffer.data(), .capacity = sizeof buffer}, {.name = "a"}}};
  for (const float first : {1.0F, -3.0F, 5.0F}) {
    numbers[0] = first;
    ASSERT_EQ(onnxkit_run(state, &x, 1, outputs.data(), 2), ONNXKIT_OK) << onnxkit_last_error();
    EXPECT_THAT(buffer, ElementsAre(std::abs(first), 2));
    EXPECT_THAT(floats_of(outputs[1]), ElementsAre(-first, 2));
  }
  // A buffer is the caller's again once the run is over.
  onnxkit_tensor kept{};
  numbers[0] = 9;
  ASSERT_EQ(onnxkit_run(state, &x, 1, &kept, 1), ONNXKIT_OK);
  EXPECT_THAT(buffer, ElementsAre(5, 2));
}

TEST_F(CApi, ASmallBufferLearnsTheShape) {
  start(kTwo);
  float one = 7;
  onnxkit_tensor output = {.data = &one, .capacity = sizeof one};
  EXPECT_EQ(onnxkit_run(state, &x, 1, &output, 1), ONNXKIT_BUFFER_TOO_SMALL);
  EXPECT_THAT(std::span(output.shape, output.rank), ElementsAre(2));
  EXPECT_EQ(one, 7);
}

TEST_F(CApi, AStateCarriesOutputsOn) {
  start(
      "g (float[2] x, float[p] past, float[2] sum) => (all, total, y, z) {"
      " all = Concat<axis=0>(past, x) total = Add(sum, x) y = Neg(all) z = Neg(total) }",
      {{"all", "past"}, {"total", "sum"}});
  onnxkit_free_model(std::exchange(model, nullptr));
  std::array<onnxkit_tensor, 2> outputs = {{{.name = "y"}, {.name = "z"}}};
  for (int turn = 0; turn < 2; ++turn)
    ASSERT_EQ(onnxkit_run(state, &x, 1, outputs.data(), 2), ONNXKIT_OK) << onnxkit_last_error();
  EXPECT_THAT(floats_of(outputs[0]), ElementsAre(-1, 2, -1, 2));
  EXPECT_THAT(floats_of(outputs[1]), ElementsAre(-2, 4));
}

TEST_F(CApi, StringsPassBothWays) {
  start("g (string[n] x) => (y) { y = StringConcat(x, x) }");
  std::array words = {"ab", "é"};
  x = {"x", ONNXKIT_STRING, 1, &length, static_cast<void*>(words.data()), sizeof words};
  onnxkit_tensor y{};
  ASSERT_EQ(onnxkit_run(state, &x, 1, &y, 1), ONNXKIT_OK) << onnxkit_last_error();
  EXPECT_STREQ(static_cast<const char**>(y.data)[1], "éé");
}

TEST_F(CApi, FailuresToLoadHaveTheirStatus) {
  EXPECT_EQ(onnxkit_load_file("/no/such/model", nullptr, &model), ONNXKIT_BAD_FILE);
  EXPECT_THAT(onnxkit_last_error(), HasSubstr("/no/such/model"));
  EXPECT_EQ(onnxkit_load_file(nullptr, nullptr, &model), ONNXKIT_FAILED);
  EXPECT_EQ(onnxkit_load_bytes("junk", 4, nullptr, &model), ONNXKIT_INVALID_MODEL);
  EXPECT_EQ(load("g (float[2] x, float[3] z) => (y) { y = Add(x, z) }"), ONNXKIT_INVALID_MODEL);
  EXPECT_EQ(load("g (float[2] x) => (y) { y = my.Magic(x) }"), ONNXKIT_UNSUPPORTED);
  EXPECT_STRNE(onnxkit_last_hint(), "");
  EXPECT_EQ(model, nullptr);
}

TEST_F(CApi, WrongInputsAreNamed) {
  start(kTwo);
  const auto refusal = [&](auto spoil) {
    onnxkit_tensor input = x;
    spoil(input);
    EXPECT_EQ(onnxkit_run(state, &input, 1, nullptr, 0), ONNXKIT_INVALID_INPUT);
    return std::string(onnxkit_last_error());
  };
  EXPECT_THAT(refusal([](auto& t) { t.name = "z"; }), HasSubstr("'z'"));
  EXPECT_THAT(refusal([](auto& t) { t.dtype = ONNXKIT_INT32; }), HasSubstr("int32"));
  EXPECT_THAT(refusal([](auto& t) { t.dtype = 999; }), HasSubstr("999"));
  EXPECT_THAT(refusal([](auto& t) { t.capacity = 4; }), HasSubstr("takes 8 bytes"));
  EXPECT_THAT(refusal([](auto& t) { t.data = nullptr; }), HasSubstr("capacity is 0"));
}

TEST_F(CApi, AnEndlessLoopTimesOut) {
  const onnxkit_options options = {.timeout_seconds = 0.01};
  ASSERT_EQ(
      load("g (float[n] x) => (y) <bool go = {1}> { y = Loop<body = b (int64 i, bool c, "
           "float[n] s) => (bool d, float[n] t) { d = Identity(c) t = Neg(s) }>(\"\", go, x) }",
           &options),
      ONNXKIT_OK);
  ASSERT_EQ(onnxkit_new_state(model, nullptr, 0, &state), ONNXKIT_OK);
  EXPECT_EQ(onnxkit_run(state, &x, 1, nullptr, 0), ONNXKIT_TIMED_OUT);
}

}  // namespace
