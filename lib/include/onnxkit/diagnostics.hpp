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

/// Later releases may add kinds, and give one to an error that is `Other` today.
enum class ErrorKind : std::uint8_t {
  Other,
  /// A file cannot be opened or written.
  File,
  InvalidModel,
  /// The model is valid, but has an operator or opset that onnxkit cannot run.
  Unsupported,
  /// A value is missing, or has a name, type or size that the model does not take.
  InvalidInput,
  OutOfMemory,
  TimedOut,
};

/// A refusal. `what()` says what is wrong and where.
class ONNXKIT_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {},
                 ErrorKind kind = ErrorKind::Other)
      : std::runtime_error(message), hint_(std::move(hint)), kind_(kind) {}

  ErrorKind kind() const { return kind_; }
  /// What to try instead; may be empty.
  const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
  ErrorKind kind_;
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

/// While this lives, the library's long work on this thread calls `poll` between its steps, which
/// may be microseconds apart. To stop the work, throw anything but an Error.
class ONNXKIT_API Interruptible {
 public:
  explicit Interruptible(std::function<void()> poll);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  std::function<void()> poll_;
  const std::function<void()>* outer_;
};

/// Removes what unfinished writes would leave behind. A signal handler may call it before it ends
/// the process.
ONNXKIT_API void discard_unfinished_files() noexcept;

/// The library's version, as "major.minor.patch".
ONNXKIT_API std::string_view version();

}  // namespace onnxkit
