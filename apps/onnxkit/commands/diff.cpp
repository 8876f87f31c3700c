#include "command.hpp"

namespace onnxkit::cli {

namespace {

struct State {
  ModelFlags a;
  std::string b, each, page;
  InputFlags inputs;
  /// Empty until they are given, since without them the models run as written.
  SessionFlags kernels{.chosen = {}, .backend = "", .precision = ""};
  DiffOptions options;
};

Report compare(State& s) {
  const Model a = s.a.load();
  if (!s.kernels.backend.empty() || !s.kernels.precision.empty()) {
    s.options.run = true;
    s.options.session = s.kernels.options();
    s.options.session->single_run = s.each.empty();
  }
  if (s.each.empty()) {
    s.options.inputs = s.inputs.read(a);
  } else {
    s.options.each = s.each;
    s.options.shared_files = s.inputs.files;
    s.options.reading = s.inputs.options();
  }
  s.options.page = s.page;
  return diff(a, Model::load(s.b).with_sizes(s.a.sizes()), s.options);
}

}  // namespace

Command diff_command() {
  const auto s = std::make_shared<State>();
  return {
      "diff",
      "Compare two models",
      "Lists the inputs, outputs, nodes, attributes and weights that differ; renamed nodes "
      "still match. With --run, the exit status tells whether the outputs agree, and B's nodes "
      "are ranked by the error that each adds itself. Both run as written, unless --backend or "
      "--precision chooses the kernels.",
      "onnxkit diff model.onnx model.okm --run",
      Flags{{"A", "", "The first model", &s->a.path, {}, true},
            {"B", "", "The second model", &s->b, {}, true},
            {"--run", "", "Run both, and name the nodes that make them differ", &s->options.run},
            {"-o,--output", "FILE", "Also show the differences on an HTML page, as view does",
             &s->page},
            {"--each", "FOLDER", "Run both on every file in the folder", &s->each}} +
          s->kernels.kernel_flags() + s->a.size_flags() + tolerance_flags(s->options.tolerances) +
          s->inputs.flags("An input to run with, in place of seeded values"),
      [s] { return compare(*s); }};
}

}  // namespace onnxkit::cli
