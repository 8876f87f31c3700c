#include "console.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <cctype>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <set>

namespace onnxkit::cli {
namespace {

bool is_terminal() { return isatty(STDERR_FILENO) != 0; }

bool wants_colour() {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* kind = std::getenv("TERM");
  return (no_colour == nullptr || *no_colour == '\0') &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("onnxkit", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  return instance;
}

void print_message(const std::string& label, const std::string& text) {
  struct Style {
    spdlog::level::level_enum level;
    const char* colour;
  };
  static const std::map<std::string, Style> styles = {{"error", {spdlog::level::err, "1;31"}},
                                                      {"hint", {spdlog::level::err, "36"}},
                                                      {"warning", {spdlog::level::warn, "1;33"}},
                                                      {"note", {spdlog::level::info, "2"}},
                                                      {"detail", {spdlog::level::debug, "2"}}};
  const bool plain = !is_terminal() || !wants_colour();
  const Style style = styles.at(label);
  // On a terminal, the message takes the place of a progress bar.
  const std::string start =
      plain ? label + ":" : std::string("\r\033[K\033[") + style.colour + "m" + label + ":\033[0m";
  logger().log(style.level, start + " " + text);
}

/// Appears only once a task has taken a noticeable time.
void show_progress(std::string_view task, double fraction) {
  using Clock = std::chrono::steady_clock;
  constexpr int kWidth = 30;
  static Clock::time_point next = Clock::now() + std::chrono::milliseconds(500);
  static bool shown = false;
  if (fraction >= 1 && std::exchange(shown, false)) std::fputs("\r\033[K", stderr);
  if (fraction >= 1 || Clock::now() < next) return;
  next = Clock::now() + std::chrono::milliseconds(100);
  shown = true;
  const std::string bar(static_cast<size_t>(fraction * kWidth), '#');
  std::fprintf(stderr, "\r%s [%-*s] %3.0f%%", std::string(task).c_str(), kWidth, bar.c_str(),
               100 * fraction);
}

/// A model's text must not steer the terminal, so its control characters are left out there.
bool stream_text(std::string_view text) {
  static const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  if (!to_terminal) return print_result(text);
  std::string shown;
  for (const unsigned char byte : text) {
    const bool ends_c1_control = shown.ends_with('\xc2') && byte < 0xa0;
    if (ends_c1_control) {
      shown.pop_back();
    } else if (std::iscntrl(byte) == 0 || byte == '\n' || byte == '\t') {
      shown += static_cast<char>(byte);
    }
  }
  return print_result(shown);
}

}  // namespace

void open_console(const CommonFlags& flags) {
  logger().set_level(flags.verbose ? spdlog::level::debug : spdlog::level::info);
  if (flags.quiet) logger().set_level(spdlog::level::err);
  messenger() = print_message;
  piece_printer() = [as_json = flags.json](const Report& piece) {
    return print_result(as_json ? piece.json : piece.text);
  };
  if (!flags.json) text_stream() = stream_text;
  if (is_terminal() && !flags.quiet) set_progress_handler(show_progress);
  if (isatty(STDOUT_FILENO) != 0) {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    set_terminal({.width = size.ws_col, .has_colour = wants_colour()});
  }
  set_message_handler([strict = flags.strict](Severity severity, std::string_view message) {
    constexpr std::array kLabels = {"detail", "note", "warning"};
    if (strict && severity == Severity::Warning)
      throw Error(std::string(message), "without --strict this is only a warning");
    print_message(kLabels.at(static_cast<size_t>(severity)), std::string(message));
  });
}

bool print_result(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(STDOUT_FILENO, text.data(), text.size());
    if (count < 0 && errno == EPIPE) return false;
    if (count < 0 && errno != EINTR)
      throw Error(std::string("cannot write to standard output: ") + std::strerror(errno));
    text.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

void print_error(const Error& error, bool as_json) {
  print_message("error", error.what());
  if (!error.hint().empty()) print_message("hint", error.hint());
  if (!as_json) return;
  const nlohmann::ordered_json object = {
      {"schema", 1}, {"error", error.what()}, {"hint", error.hint()}};
  std::puts(object.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace).c_str());
}

}  // namespace onnxkit::cli
