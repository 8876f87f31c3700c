#pragma once

#include <optional>
#include <string>

#include "onnxkit/export.hpp"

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

/// What the reports' text is shown on.
struct Terminal {
  /// Tables shorten their longest cells to fit. 0 is no limit.
  int width = 0;
  bool has_colour = false;
};

ONNXKIT_API void set_terminal(Terminal terminal);

/// Floats agree when |actual - expected| <= atol + rtol * |expected|. What is left out follows the
/// expected tensor's type and magnitude.
struct Tolerances {
  std::optional<double> rtol{};
  std::optional<double> atol{};
};

}  // namespace onnxkit
