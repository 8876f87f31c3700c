// Handlers that make the public calls which reach a handler.
#include "onnxkit/analyse.hpp"
#include "onnxkit/rewrite.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

class PublicHandler : public testing::Test {
 protected:
  void load_convert_and_run() const {
    const Model model = Model::load(source_folder() / "examples/digits/digits.onnx");
    convert(model, folder_ / "digits.okm");
    EXPECT_TRUE(bench(model, {.session = {.threads = 2}, .runs = 1}).ok);
  }

  void TearDown() override {
    set_message_handler({});
    set_progress_handler({});
  }

 private:
  ScratchFolder folder_;
};

TEST_F(PublicHandler, OfMessagesMayLoadConvertAndRun) {
  Strings heard;
  set_message_handler([&](Severity, std::string_view message) {
    heard.emplace_back(message);
    if (message != "start") return;
    load_convert_and_run();
    load_convert_and_run();
  });
  note("start");
  EXPECT_THAT(heard, testing::Contains(testing::StartsWith("replaced the existing")));
}

TEST_F(PublicHandler, OfProgressMayLoadConvertAndRun) {
  int finished = 0;
  set_progress_handler([&](std::string_view task, double fraction) {
    if (task == "writing" && fraction == 1 && ++finished == 1) load_convert_and_run();
  });
  load_convert_and_run();
  EXPECT_EQ(finished, 2);
}

}  // namespace
}  // namespace onnxkit::test
