#include "onnxkit/session.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "support/tensors.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;

Model model_of(const std::string& graph) {
  return Model::from_bytes(R"(<ir_version: 10, opset_import: ["": 21]>)" + graph);
}

Session three_outputs() {
  return Session(model_of("g (float[1] x) => (a, b, c) { a = Neg(x) b = Abs(x) c = Add(x, x) }"));
}

std::vector<std::string> names_of(const std::vector<NamedValue>& values) {
  std::vector<std::string> names;
  for (const NamedValue& value : values) names.push_back(value.name);
  return names;
}

TEST(Session, BindsBuffersByNameIfEachHasAnOutputs) {
  float first = 0;
  float second = 0;
  std::vector<NamedValue> outputs = {{"c", TensorOf<float>({1}, &first)},
                                     {"a", TensorOf<float>({1}, &second)}};
  for (const float x : {3.0F, 4.0F}) {
    three_outputs().run({{"x", TensorOf<float>({1}, {x})}}, outputs);
    EXPECT_EQ(first, 2 * x);
    EXPECT_EQ(second, -x);
    EXPECT_THAT(names_of(outputs), ElementsAre("c", "a", "b"));
  }
}

TEST(Session, BindsBuffersByPlaceOtherwise) {
  float first = 0;
  std::vector<NamedValue> outputs = {{"c", TensorOf<float>({1}, &first)}, {"other"}};
  three_outputs().run({{"x", TensorOf<float>({1}, {3.0F})}}, outputs);
  EXPECT_EQ(first, -3);
  EXPECT_THAT(names_of(outputs), ElementsAre("a", "b", "c"));
}

TEST(Session, StopsOnTheCallersExceptionAndRunsAgain) {
  const Session session = three_outputs();
  const std::vector<NamedValue> inputs = {{"x", TensorOf<float>({1}, {3.0F})}};
  {
    const Interruptible interruptible([] { throw std::out_of_range("enough"); });
    EXPECT_THROW(session.run(inputs), std::out_of_range);
  }
  EXPECT_EQ(session.run(inputs)[0].value.tensor().as<float>()[0], -3);
}

TEST(ForkedChild, RunsAndReplacesItsParentsSessions) {
  const Model model = model_of("g (float[100000] x) => (y) { y = Neg(x) }");
  const std::vector<NamedValue> inputs = {{"x", random_floats({100000})}};
  Session used(model, {.threads = 2});
  Session unused(model, {.threads = 2});
  const Value expected = used.run(inputs)[0].value;
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    bool is_right = !difference(used.run(inputs)[0].value, expected, {});
    unused = used = Session(model, {.threads = 2});
    is_right = is_right && !difference(used.run(inputs)[0].value, expected, {});
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace onnxkit::test
