#include "command.hpp"
#include "onnxkit/files.hpp"

namespace onnxkit::cli {

Command diff_command() {
  struct State {
    ModelFlags a;
    std::string b;
    Strings inputs;
    DiffOptions options;
  };
  const auto s = std::make_shared<State>();
  return {"diff",
          "Compare two models",
          "Lists the inputs, outputs, nodes, attributes and weights that differ; renamed nodes "
          "still match. With --run, the exit status tells whether the outputs agree.",
          "onnxkit diff model.onnx model.okm --run",
          Flags{{"A", "", "The first model", &s->a.path, {}, true},
                {"B", "", "The second model", &s->b, {}, true},
                {"--run", "", "Run both, and name the first tensor that diverges", &s->options.run},
                input_flag(s->inputs, "An input to run with, in place of seeded values")} +
              s->a.size_flags() + tolerance_flags(s->options.tolerances),
          [s] {
            const Model a = s->a.load();
            s->options.inputs = read_inputs(a, s->inputs);
            return diff(a, Model::load(s->b).with_sizes(s->a.sizes()), s->options);
          }};
}

}  // namespace onnxkit::cli
