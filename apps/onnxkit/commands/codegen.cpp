#include "command.hpp"

namespace onnxkit::cli {

Command codegen_command() {
  struct State {
    ModelFlags model;
    std::string output;
    CodegenOptions options;
  };
  const auto s = std::make_shared<State>();
  return {
      "codegen",
      "Write a model as C++ source, a weight file and a CMake project",
      "The source has one statement per node of the simplified graph, and runs on the installed "
      "library at full speed. The ONNX file is then no longer needed.",
      "onnxkit codegen model.onnx -o generated --name classifier",
      s->model.flags() +
          Flags{{"-o,--output", "FOLDER", "The folder to write to", &s->output, {}, true},
                {"--name", "NAME", "The name of the class and its files; by default the model's",
                 &s->options.name},
                {"--force", "", "Replace files that have been edited", &s->options.force}},
      [s] { return codegen(s->model.load(), s->output, s->options); }};
}

}  // namespace onnxkit::cli
