#include "onnxkit/view.hpp"

#include "command.hpp"

namespace onnxkit::cli {

Command view_command() {
  struct State {
    ModelFlags model;
    SessionFlags session;
    ViewOptions options;
    std::string output;
  };
  const auto s = std::make_shared<State>();
  return {
      "view",
      "Write a page to explore a model in a browser",
      "It is one HTML file that needs no network, and holds no weights. The model need not be "
      "valid.",
      "onnxkit view model.onnx --profile -o model.html",
      s->model.flags() +
          Flags{{"-o,--output", "FILE",
                 "The page to write; by default the model's name with .html, in this folder",
                 &s->output},
                {"--profile", "", "Run the model, and show each node's time", &s->options.profile},
                {"-i,--input", "[NAME=]FILE", "An input to run with, in place of seeded values",
                 &s->options.files}} +
          s->session.flags(),
      [s] {
        const std::filesystem::path model = s->model.find();
        s->options.sizes = s->model.sizes();
        s->options.session = s->session.options();
        if (s->output.empty())
          s->output = (model == "-" ? "model" : model.stem().string()) + ".html";
        return view(model, s->output, s->options);
      }};
}

}  // namespace onnxkit::cli
