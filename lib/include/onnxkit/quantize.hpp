// A smaller and faster model in standard ONNX, with its loss measured.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxkit/files.hpp"
#include "onnxkit/report.hpp"

namespace onnxkit {

enum class Quantization : std::uint8_t { Int8, Int4, F16 };

struct QuantizeOptions {
  Quantization to = Quantization::Int8;
  /// A file with the inputs for one run, or a folder of such files.
  std::filesystem::path calibrate{};
  /// Names of nodes, or operators, that stay float32.
  std::vector<std::string> keep{};
  /// The most sensitive layers stay float32 until these hold. If they cannot, it is an Error.
  std::optional<double> min_cosine{};
  std::optional<double> min_top1{};
  /// How the files of `calibrate` are read, as for `read_inputs`.
  InputOptions reading{};
};

/// Writes a .onnx or .okm file. A failure writes nothing.
ONNXKIT_API Report quantize(const Model& model, const std::filesystem::path& path,
                            const QuantizeOptions& options = {});

}  // namespace onnxkit
