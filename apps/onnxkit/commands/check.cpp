#include "command.hpp"

namespace onnxkit::cli {

Command check_command() {
  const auto model = std::make_shared<ModelFlags>();
  return {"check",
          "Find every problem of a model at once",
          "Checks the structure, types, shapes, attributes, weights and external data. An invalid "
          "model is an error; a valid one that onnxkit cannot run is a warning.",
          "onnxkit check model.onnx",
          model->flags(),
          [model] { return check(model->find(), model->sizes()); }};
}

}  // namespace onnxkit::cli
