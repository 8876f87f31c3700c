#include "command.hpp"

namespace onnxkit::cli {

Command simplify_command() {
  struct State {
    ModelFlags model;
    VerifyFlags verify;
    SimplifyOptions options;
    std::string output;
  };
  const auto s = std::make_shared<State>();
  return {"simplify",
          "Write a smaller, equivalent graph in standard ONNX",
          "Folds constants and shape arithmetic, removes what does nothing and merges what belongs "
          "together. The model runs before and after, and a mismatch writes nothing. --input-shape "
          "and --dim rewrite the model, and can change a fixed size.",
          "onnxkit simplify model.onnx -o small.onnx --dim batch=1",
          s->model.flags() +
              Flags{{"-o,--output", "FILE", "The file to write", &s->output, {}, true},
                    {"--freeze-defaults", "", "Take inputs that have a default as constants",
                     &s->options.freeze_defaults},
                    {"--skip", "PASS",
                     "Leave a pass out: dead-code, constants, branches, no-ops, shapes, chains, "
                     "layers, duplicates or compounds",
                     &s->options.skip}} +
              s->verify.flags(),
          [s] {
            const Model model = s->model.load();
            s->options.verify = s->verify.options(model);
            return simplify(model, s->output, s->options);
          }};
}

}  // namespace onnxkit::cli
