#include "command.hpp"

namespace onnxkit::cli {

Command inspect_command() {
  struct State {
    ModelFlags model;
    InspectOptions options;
  };
  const auto s = std::make_shared<State>();
  return {"inspect",
          "Show a model's inputs, outputs, operators and cost",
          "Describes the graph as it is in the file. It reads no weights unless --weights asks for "
          "them, so it works without the external data.",
          "onnxkit inspect model.onnx --dim batch=1",
          s->model.flags() +
              Flags{{"--nodes", "", "List every node", &s->options.nodes},
                    {"--tensors", "", "List every tensor with its shape", &s->options.tensors},
                    {"--weights", "", "List every weight with its range, mean, zeros and NaNs",
                     &s->options.weights}},
          [s] { return inspect(s->model.load(), s->options); }};
}

}  // namespace onnxkit::cli
