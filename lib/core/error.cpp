#include "core/error.hpp"

#include <fmt/format.h>

#include "core/relay.hpp"

namespace onnxkit {
namespace {

Relay<MessageHandler>& messages() {
  static Relay<MessageHandler> relay;
  return relay;
}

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

void set_message_handler(MessageHandler handler) { messages().set(std::move(handler)); }

void report(Severity severity, std::string_view message) {
  messages().send([severity, text = std::string(message)](const MessageHandler& handler) {
    handler(severity, text);
  });
}

}  // namespace onnxkit
