#include "core/error.hpp"

#include <fmt/format.h>

#include <mutex>

namespace onnxkit {
namespace {

std::mutex handler_mutex;
MessageHandler message_handler;

}  // namespace

std::string vstr(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void vfail(fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(vstr(pattern, arguments));
}

fmt::appender TextFormatter::write(std::string_view text, fmt::format_context& context) const {
  return formatter::format(text, context);
}

void set_message_handler(MessageHandler handler) {
  const std::scoped_lock lock(handler_mutex);
  message_handler = std::move(handler);
}

void report(Severity severity, std::string_view message) {
  const std::scoped_lock lock(handler_mutex);
  if (message_handler) message_handler(severity, message);
}

}  // namespace onnxkit
