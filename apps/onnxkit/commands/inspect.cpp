#include <nlohmann/json.hpp>

#include "command.hpp"

namespace onnxkit::cli {

namespace {

Report joined(const Report& first, const Report& second) {
  constexpr int kOnOneLine = -1;
  constexpr bool kInAscii = true;
  auto fields = nlohmann::ordered_json::parse(first.json);
  fields.update(nlohmann::ordered_json::parse(second.json));
  return {.text = first.text + "\n" + second.text,
          .json = fields.dump(kOnOneLine, ' ', kInAscii) + "\n"};
}

}  // namespace

Command inspect_command() {
  struct State {
    ModelFlags model;
    InspectOptions options;
    bool shows_plan = false;
    SessionFlags session;
  };
  const auto s = std::make_shared<State>();
  return {"inspect",
          "Show a model's inputs, outputs, operators and cost",
          "Describes the graph as it is in the file. It reads no weights unless --weights or "
          "--plan needs them, so it works without the external data.",
          "onnxkit inspect model.onnx --dim batch=1",
          s->model.flags() +
              Flags{{"--nodes", "", "List every node", &s->options.nodes},
                    {"--tensors", "", "List every tensor with its shape", &s->options.tensors},
                    {"--weights", "", "List every weight with its range, mean, zeros and NaNs",
                     &s->options.weights},
                    {"--plan", "",
                     "List the steps that would run, with their kernels, and why any is slow",
                     &s->shows_plan}} +
              s->session.kernel_flags(),
          [s] {
            const Model model = s->model.load();
            const Report report = inspect(model, s->options);
            return s->shows_plan ? joined(report, inspect_plan(model, s->session.options()))
                                 : report;
          }};
}

}  // namespace onnxkit::cli
