// What stands behind the public classes.
#pragma once

#include "core/files.hpp"
#include "graph/module.hpp"
#include "onnxkit/session.hpp"
#include "runtime/executor.hpp"

namespace onnxkit {

struct Model::State {
  Module module;
  /// Empty for a model that is not from a file.
  Path path{};
  int64_t file_bytes = 0;
  bool is_native = false;
  /// The model as it was before its batch size was changed, if it was.
  std::shared_ptr<const State> before_rebatching{};
  /// Whether its nodes are known to fit ONNX's definitions, as those of a .okm file are.
  bool is_checked = is_native;
};

/// The two halves of Model::load, with `flaws` as for `read_onnx`.
Model load_model(const Bytes& file, const Path& path, std::vector<Error>* flaws);
Bytes read_model_file(const Path& path);

/// The public `read_inputs`, without its note of where each unnamed file goes.
std::vector<NamedValue> read_numbered_inputs(const Model& model, const Strings& files);

/// A copy to work on. Refuses a node that does not fit ONNX's definition of its operator.
Module checked_module(const Model& model);

/// Tells of the guards of a graph that is written to a kind of file which has no place for them.
void note_assumptions(const Graph& top);

/// Refuses any name but an HTML file's.
void require_page_path(const Path& path);

Execution execution_for(const SessionOptions& options);

/// Runs `work`, and puts the model's file in front of any error.
template <class Work>
decltype(auto) in_model(const Model& model, const Work& work) {
  const Path& path = model.state().path;
  return path.empty() ? work() : with_context([&] { return file_label(path); }, work);
}

}  // namespace onnxkit
