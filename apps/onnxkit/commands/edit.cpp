#include "onnxkit/edit.hpp"

#include "command.hpp"

namespace onnxkit::cli {

Command edit_command() {
  struct State {
    ModelFlags model;
    std::string output;
    Edits edits;
  };
  const auto s = std::make_shared<State>();
  return {
      "edit",
      "Rename, expose, remove or fix parts of a model",
      "Each flag repeats, and names the model as it is. The result is checked, and is not written "
      "if it is invalid.",
      "onnxkit edit model.onnx --rename input.1=image --remove-node /Softmax -o logits.onnx",
      s->model.flags() +
          Flags{{"-o,--output", "FILE", "The file to write", &s->output, {}, true},
                {"--rename", "OLD=NEW", "Rename a tensor or a node", &s->edits.rename},
                {"--add-output", "TENSOR", "Make an inner tensor an output too",
                 &s->edits.add_outputs},
                {"--remove-output", "NAME", "Remove an output, and what only it needs",
                 &s->edits.remove_outputs},
                {"--remove-node", "NAME", "Remove a node, and pass its input on",
                 &s->edits.remove_nodes},
                {"--set", "INPUT=VALUES", "Make an input a constant, such as rate=16000",
                 &s->edits.values},
                {"--metadata", "KEY=VALUE", "Set an entry of the metadata", &s->edits.metadata}},
      [s] { return edit(s->model.load(), s->output, s->edits); }};
}

}  // namespace onnxkit::cli
