#pragma once

#include <utility>

namespace onnxkit {

/// Calls a function when the scope ends, by an exception or not. It must not throw.
template <class Function>
class AtExit {
 public:
  explicit AtExit(Function function) : function_(std::move(function)) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { function_(); }  // NOLINT(bugprone-exception-escape): it cannot see into std::variant.

 private:
  Function function_;
};

}  // namespace onnxkit
