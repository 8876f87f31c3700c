// From input files to a report or result files: the job of `onnxkit run`.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "onnxkit/files.hpp"
#include "onnxkit/report.hpp"
#include "onnxkit/session.hpp"

namespace onnxkit {

struct RunOptions {
  SessionOptions session{};
  /// As `read_inputs` takes them. With `each`, they go with every file.
  std::vector<std::string> files{};
  InputOptions inputs{};
  /// As for `write_outputs`. With `each`, a folder or a table. Empty writes nothing.
  std::filesystem::path output{};
  TensorFormat format = TensorFormat::Npy;
  /// How many of each output's largest values to report.
  int top = 0;
  /// Names for them, one a line. By default, `id2label` of a config.json beside the model.
  std::filesystem::path labels{};
  bool find_nan = false;

  /// A folder whose files are run one by one, in natural order.
  std::filesystem::path each{};
  /// Each as "OUTPUT=INPUT", which feeds an output to the next file's run. It starts from zeros,
  /// unless the input is given.
  std::vector<std::string> carry{};
  /// Gets each file's failure. The others still run, unless a value is carried.
  std::function<void(const Error&)> on_failure{};
  /// Takes a folder's report in pieces, as they come, and returns false to stop. The report that is
  /// returned is then only the last piece.
  std::function<bool(const Report& piece)> on_piece{};
};

ONNXKIT_API Report run_files(const Model& model, const RunOptions& options);

}  // namespace onnxkit
