// How the library reports failures and things worth knowing.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxkit/export.hpp"

namespace onnxkit {

/// A refusal. `what()` says what is wrong and where.
class ONNXKIT_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {})
      : std::runtime_error(message), hint_(std::move(hint)) {}

  /// What to try instead; may be empty.
  const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
};

/// A hint that offers the few `names` most like `typed`; empty if none is like it.
ONNXKIT_API std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names);

enum class Severity : std::uint8_t { Detail, Note, Warning };

using MessageHandler = std::function<void(Severity, std::string_view)>;

/// Sends the library's messages to `handler`, one at a time. Without one they are dropped.
ONNXKIT_API void set_message_handler(MessageHandler handler);

/// Gets the share of a long task that is done, and 1 when it is over. It must not throw.
using ProgressHandler = std::function<void(std::string_view task, double fraction)>;

ONNXKIT_API void set_progress_handler(ProgressHandler handler);

/// Removes what unfinished writes would leave behind. A signal handler may call it before it ends
/// the process.
ONNXKIT_API void discard_unfinished_files() noexcept;

/// The library's version, as "major.minor.patch".
ONNXKIT_API std::string_view version();

}  // namespace onnxkit
