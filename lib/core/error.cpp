#include "core/error.hpp"

#include <fmt/format.h>

#include "core/at_exit.hpp"
#include "core/notes_once.hpp"
#include "core/relay.hpp"

namespace onnxkit {
namespace {

Relay<MessageHandler>& messages() {
  static Relay<MessageHandler> relay;
  return relay;
}

thread_local HeldNotes* held_notes = nullptr;

void send(const HeldNote& note) {
  if (held_notes == nullptr) return report(Severity::Note, note.text);
  held_notes->push_back(note);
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

void vnote(fmt::string_view pattern, fmt::format_args arguments) {
  send({{pattern.data(), pattern.size()}, vstr(pattern, arguments)});
}

HeldNotes hold_notes(FunctionRef<void()> work) {
  HeldNotes notes;
  const AtExit restores([outer = std::exchange(held_notes, &notes)] { held_notes = outer; });
  work();
  return notes;
}

void NotesOnce::say(const HeldNotes& notes) {
  for (const HeldNote& held : notes) {
    if (!said_.contains(held.pattern)) send(held);
  }
  for (const HeldNote& held : notes) said_.insert(held.pattern);
}

}  // namespace onnxkit
