#include <unistd.h>

#include <malloc.h>
#include <algorithm>
#include <csignal>

#include "console.hpp"
#include "parser.hpp"

namespace onnxkit::cli {
namespace {

/// Failed writes then come back as errors, and no input ends in a signal.
void handle_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, [](int) {
    constexpr std::string_view kMessage = "error: a file was cut short while it was being read\n";
    [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    discard_unfinished_files();
    _exit(1);
  });
  for (const int interrupt : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(interrupt, [](int number) {
      discard_unfinished_files();
      std::signal(number, SIG_DFL);
      std::raise(number);
    });
    // That is how a shell shields a job in the background.
    if (before == SIG_IGN) std::signal(interrupt, SIG_IGN);
  }
}

int execute(int argc, char** argv, CommonFlags& common) {
  const std::vector<Command> commands = all_commands();
  const Invocation invocation = parse(argc, argv, commands, common);
  open_console(common);
  const Report report = invocation.command != nullptr ? invocation.command->run()
                                                      : Report{invocation.text, invocation.text};
  print_result(common.json ? report.json : report.text);
  return report.ok && (!common.strict || report.warnings == 0) ? 0 : 1;
}

int run_program(int argc, char** argv) {
  handle_signals();
  CommonFlags common;
  try {
    return execute(argc, argv, common);
  } catch (const UsageError& error) {
    print_error(error, std::count(argv, argv + argc, std::string_view("--json")) > 0);
    return 2;
  } catch (const Error& error) {
    print_error(error, common.json);
  } catch (const std::bad_alloc&) {
    print_error(Error("there is not enough memory"), common.json);
  } catch (const std::exception& error) {
    print_error(Error(std::string("internal error: ") + error.what()), common.json);
  }
  return 1;
}

}  // namespace
}  // namespace onnxkit::cli

int main(int argc, char** argv) {
  // glibc's fast bins scatter a large graph's nodes, so that each pass over it misses the cache.
  mallopt(M_MXFAST, 0);
  return onnxkit::cli::run_program(argc, argv);
}
