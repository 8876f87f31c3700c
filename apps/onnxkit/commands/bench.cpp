#include "command.hpp"

namespace onnxkit::cli {

Command bench_command() {
  struct State {
    ModelFlags model;
    SessionFlags session;
    InputFlags inputs;
    BenchOptions options;
  };
  const auto s = std::make_shared<State>();
  return {"bench",
          "Measure a model's latency",
          "Each timed run does the whole inference afresh. Inputs that are not given get seeded "
          "values.",
          "onnxkit bench model.onnx --dim batch=1 --threads 1 --profile",
          s->model.flags() +
              Flags{{"--runs", "N", "Timed runs; by default, as many as fit in a second",
                     &s->options.runs},
                    {"--profile", "",
                     "Show time, share and GFLOP/s per operator, and per node with its kernel",
                     &s->options.profile}} +
              s->session.flags() + s->inputs.flags("An input, in place of seeded values"),
          [s] {
            const Model model = s->model.load();
            s->options.session = s->session.options();
            s->options.inputs = s->inputs.read(model);
            return bench(model, s->options);
          }};
}

}  // namespace onnxkit::cli
