#include "command.hpp"

namespace onnxkit::cli {

Command test_command() {
  struct State {
    Strings folders;
    Tolerances tolerances;
    SessionFlags session;
  };
  const auto s = std::make_shared<State>();
  return {
      "test",
      "Run folders in ONNX's test layout and compare",
      "A case is a folder with model.onnx and test_data_set_N/input_K.pb and output_K.pb. Folders "
      "are searched at any depth. The tolerances default to ONNX's: rtol 1e-3 and atol 1e-7.",
      "onnxkit test cases/ --atol 1e-5",
      Flags{{"FOLDER", "", "A case, or a folder of cases", &s->folders, {}, true}} +
          tolerance_flags(s->tolerances) + s->session.flags(),
      [s] {
        return run_tests({s->folders.begin(), s->folders.end()}, s->tolerances,
                         s->session.options());
      }};
}

}  // namespace onnxkit::cli
