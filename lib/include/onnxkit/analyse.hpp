// Looking into a model: a call for each command's job.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxkit/files.hpp"
#include "onnxkit/report.hpp"
#include "onnxkit/session.hpp"

namespace onnxkit {

struct InspectOptions {
  /// Each adds a table. Only `weights` reads the weights.
  bool nodes = false;
  bool tensors = false;
  bool weights = false;
};

ONNXKIT_API Report inspect(const Model& model, const InspectOptions& options = {});

/// The steps and kernels that a session would run, and why each heavy node on a slow path is there.
ONNXKIT_API Report inspect_plan(const Model& model, const SessionOptions& options = {});

/// Every problem of a file, which need not be one that loads.
ONNXKIT_API Report check(const std::filesystem::path& path, const InputSizes& sizes = {});

ONNXKIT_API Report list_operators();

struct DrawOptions {
  /// Draws every node and every repetition.
  bool expand = false;
  /// Folds the nodes of each name scope at this depth into one box; 0 does not.
  int depth = 0;
  /// Draws only what lies within `radius` steps of this node or tensor.
  std::string around{};
  int radius = 2;
};

/// Graphviz text.
ONNXKIT_API std::string draw(const Model& model, const DrawOptions& options = {});

/// Writes the picture as .svg, .png or .pdf, by Graphviz's `dot` program, or its text as .dot.
ONNXKIT_API void draw(const Model& model, const std::filesystem::path& path,
                      const DrawOptions& options = {});

struct DiffOptions {
  /// Whether to compare results too, on `inputs` and on seeded values for the other inputs.
  bool run = false;
  std::vector<NamedValue> inputs{};
  Tolerances tolerances{};
  /// The kernels that give the outputs. Without it, both models run as written.
  std::optional<SessionOptions> session{};
  /// A folder with an input file for each run, in place of `inputs`. It implies `run`.
  std::filesystem::path each{};
  /// What goes with every file of that folder, and how all are read, as for `read_inputs`.
  std::vector<std::string> shared_files{};
  InputOptions reading{};
  /// An HTML page to write, as `view` does, with the differences on it.
  std::filesystem::path page{};
};

ONNXKIT_API Report diff(const Model& a, const Model& b, const DiffOptions& options = {});

/// Each value's type, range and first elements; with `top`, its largest elements instead.
ONNXKIT_API Report summarise(const std::vector<NamedValue>& values, int top = 0);

/// Where the NaN or infinity in a model's outputs arises, and how it gets there.
ONNXKIT_API Report find_nan(const Model& model, const std::vector<NamedValue>& inputs,
                            const SessionOptions& options = {});

struct BenchOptions {
  SessionOptions session{};
  /// Seeded values stand in for the others.
  std::vector<NamedValue> inputs{};
  /// 0 takes as many as fit in about a second.
  int runs = 0;
  /// Adds the time of each operator and node.
  bool profile = false;
};

ONNXKIT_API Report bench(const Model& model, const BenchOptions& options = {});

/// Runs each case in ONNX's test layout under these folders. Tolerances default to ONNX's.
ONNXKIT_API Report run_tests(const std::vector<std::filesystem::path>& folders,
                             const Tolerances& tolerances = {}, const SessionOptions& options = {});

}  // namespace onnxkit
