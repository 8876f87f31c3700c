#include "command.hpp"

namespace onnxkit::cli {

Command extract_command() {
  struct State {
    ModelFlags model;
    std::string output;
    Strings from, to;
  };
  const auto s = std::make_shared<State>();
  return {
      "extract",
      "Cut out the part of a model between tensors",
      "Writes a valid, typed model. If the cut needs more inputs, it names them. inspect --tensors "
      "lists the names.",
      "onnxkit extract model.onnx --to /pool/Flatten_output_0 -o features.onnx",
      s->model.flags() +
          Flags{{"-o,--output", "FILE", "The .onnx or .okm file to write", &s->output, {}, true},
                {"--from", "TENSOR", "A new input; by default, the model's inputs", &s->from},
                {"--to", "TENSOR", "A new output; by default, the model's outputs", &s->to}},
      [s] { return extract(s->model.load(), s->output, s->from, s->to); }};
}

}  // namespace onnxkit::cli
