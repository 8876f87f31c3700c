// Raising errors and sending messages.
#pragma once

#include <fmt/base.h>

#include <string>
#include <utility>

#include "onnxkit/diagnostics.hpp"

namespace onnxkit {

std::string vstr(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, without the cost of compiling its header in every file.
template <class... Args>
std::string str(fmt::format_string<Args...> pattern, const Args&... arguments) {
  return vstr(pattern.str, fmt::make_format_args(arguments...));
}

[[noreturn]] void vfail(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> pattern, const Args&... arguments) {
  vfail(pattern.str, fmt::make_format_args(arguments...));
}

/// The arguments are evaluated even when the condition holds, so keep them cheap.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> pattern, const Args&... arguments) {
  if (!condition) [[unlikely]]
    vfail(pattern.str, fmt::make_format_args(arguments...));
}

/// Runs `work`, and puts the result of `place()` in front of any error that it throws.
template <class Place, class Work>
decltype(auto) with_context(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(str("{}: {}", place(), error.what()), error.hint(), error.kind());
  }
}

/// Runs `work`, and gives `hint` to any error that it throws without one.
template <class Work>
decltype(auto) with_hint(std::string_view hint, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.what(), error.hint().empty() ? std::string(hint) : error.hint(),
                error.kind());
  }
}

/// Runs `work`, and gives `kind` to any error that it throws without one.
template <class Work>
decltype(auto) with_kind(ErrorKind kind, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Other) throw;
    throw Error(error.what(), error.hint(), kind);
  }
}

void report(Severity severity, std::string_view message);

void vnote(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
void note(fmt::format_string<Args...> pattern, const Args&... arguments) {
  vnote(pattern.str, fmt::make_format_args(arguments...));
}

template <class... Args>
void warn(fmt::format_string<Args...> pattern, const Args&... arguments) {
  report(Severity::Warning, vstr(pattern.str, fmt::make_format_args(arguments...)));
}

/// Types of which `to_string` gives the text; they can be passed to any of the above.
template <class T>
concept Printable = requires(const T& value) { to_string(value); };

/// Formats a `Printable` as its text.
struct TextFormatter : fmt::formatter<fmt::string_view> {
  fmt::appender write(std::string_view text, fmt::format_context& context) const;
};

}  // namespace onnxkit

template <onnxkit::Printable T>
struct fmt::formatter<T> : onnxkit::TextFormatter {
  auto format(const T& value, fmt::format_context& context) const {
    return write(to_string(value), context);
  }
};
