#include "command.hpp"
#include "onnxkit/edit.hpp"

namespace onnxkit::cli {

Command merge_command() {
  struct State {
    std::string first, second, output;
    Strings connections;
  };
  const auto s = std::make_shared<State>();
  return {"merge",
          "Feed one model's outputs to another",
          "The older model moves up to the other's opset, and names that clash get a number. "
          "Inputs and outputs that are not connected stay so.",
          "onnxkit merge prepare.onnx model.onnx -o whole.onnx",
          {{"A", "", "The model that runs first", &s->first, {}, true},
           {"B", "", "The model that takes its outputs", &s->second, {}, true},
           {"-o,--output", "FILE", "The file to write", &s->output, {}, true},
           {"--connect", "OUTPUT=INPUT",
            "By default the only output and input, or those of one name", &s->connections}},
          [s] {
            return merge(Model::load(s->first), Model::load(s->second), s->output, s->connections);
          }};
}

}  // namespace onnxkit::cli
