#include "command.hpp"

namespace onnxkit::cli {

Command dot_command() {
  struct State {
    ModelFlags model;
    DrawOptions options;
    std::string output;
  };
  const auto s = std::make_shared<State>();
  return {"dot",
          "Draw a model with Graphviz",
          "Prints Graphviz text. Weights and shape arithmetic go inside the node that uses them, "
          "and a repeated block is drawn once, with its count. A graph that would still have over "
          "300 boxes is drawn in groups.",
          "onnxkit dot model.onnx | dot -Tsvg > model.svg",
          s->model.flags() +
              Flags{{"-o,--output", "FILE", "Render to a .svg, .png or .pdf file", &s->output},
                    {"--expand", "", "Draw every node", &s->options.expand},
                    {"--depth", "N", "Fold each name scope at this depth into one box",
                     &s->options.depth},
                    {"--around", "NODE", "Draw only the neighbourhood of this node or tensor",
                     &s->options.around},
                    {"--radius", "N", "The size of that neighbourhood; by default 2",
                     &s->options.radius}},
          [s] {
            if (s->output.empty()) return Report{draw(s->model.load(), s->options)};
            draw(s->model.load(), s->output, s->options);
            return Report{};
          },
          false};
}

}  // namespace onnxkit::cli
