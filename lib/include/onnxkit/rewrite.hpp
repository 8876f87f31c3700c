// Writing a model in another form: a call for each command's job. A failure writes nothing.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxkit/model.hpp"
#include "onnxkit/report.hpp"

namespace onnxkit {

/// The model runs before and after, and a mismatch is an Error. If the original cannot run, the
/// result is written with a warning that it is unverified.
struct VerifyOptions {
  bool enabled = true;
  /// Seeded values stand in for the others.
  std::vector<NamedValue> inputs{};
  /// Sizes for those seeded values.
  std::vector<std::pair<std::string, std::int64_t>> dims{};
  Tolerances tolerances{};
};

struct SimplifyOptions {
  /// Takes inputs that have a default as constants.
  bool freeze_defaults = false;
  /// Names of passes to leave out.
  std::vector<std::string> skip{};
  VerifyOptions verify{};
};

ONNXKIT_API Report simplify(const Model& model, const std::filesystem::path& path,
                            const SimplifyOptions& options = {});

enum class WeightStorage : std::uint8_t { F32, F16, BF16, Int8, Int4 };

struct ConvertOptions {
  /// How large float32 weights are stored. Left out, a .okm file's stay as they are.
  std::optional<WeightStorage> weights{};
  /// The version of ai.onnx to convert to; 0 keeps the model's.
  int opset = 0;
  bool simplify = true;
  /// The error of compact weights is measured, and fails only past this or a given tolerance.
  std::optional<double> min_cosine{};
  VerifyOptions verify{};
  /// Spell out private operators in ai.onnx. If that takes a newer version and `opset` is 0, the
  /// model moves up to it.
  bool standard = false;
  /// Put the weights of a .onnx file in PATH.data, however small they are in all.
  bool external_data = false;
};

/// By the path's extension: .okm, .onnx, ONNX as text in .onnxtxt, .json or .textproto, or the
/// weights alone as .safetensors or .npz.
ONNXKIT_API Report convert(const Model& model, const std::filesystem::path& path,
                           const ConvertOptions& options = {});

/// Writes the part of the model between the tensors, as .onnx or .okm. With no `from` it starts at
/// the inputs, and with no `to` it ends at the outputs.
ONNXKIT_API Report extract(const Model& model, const std::filesystem::path& path,
                           const std::vector<std::string>& from,
                           const std::vector<std::string>& to);

struct CodegenOptions {
  /// Of the class and its files; by default the model file's stem.
  std::string name{};
  /// Whether to replace files that have been edited.
  bool force = false;
};

/// Writes the simplified model as C++ source, a weight file and a CMake project.
ONNXKIT_API Report codegen(const Model& model, const std::filesystem::path& folder,
                           const CodegenOptions& options = {});

}  // namespace onnxkit
