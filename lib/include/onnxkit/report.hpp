#pragma once

#include <optional>
#include <string>

namespace onnxkit {

/// What a command prints, in both its forms.
struct Report {
  /// For people. Its wording may change.
  std::string text{};
  /// One object. Fields are added, never changed.
  std::string json{};
  /// False if a check failed or a difference was found.
  bool ok = true;
  /// Warnings that are part of the report, and so were not sent as messages.
  int warnings = 0;
};

/// Floats agree when |actual - expected| <= atol + rtol * |expected|. What is left out follows the
/// expected tensor's type and magnitude.
struct Tolerances {
  std::optional<double> rtol{};
  std::optional<double> atol{};
};

}  // namespace onnxkit
