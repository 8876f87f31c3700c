#include "command.hpp"

namespace onnxkit::cli {

Command ops_command() {
  return {"ops",
          "List the supported operators",
          "Lists each operator that onnxkit runs, with its opsets and types.",
          "onnxkit ops | grep Conv",
          {},
          list_operators};
}

}  // namespace onnxkit::cli
