#include "parser.hpp"

#include <CLI/CLI.hpp>

namespace onnxkit::cli {
namespace {

template <class T>
void add_flag(CLI::App& app, const Flag& flag, T* target) {
  if constexpr (std::is_same_v<T, bool>) {
    app.add_flag(flag.names, *target, flag.help);
  } else {
    CLI::Option* option = app.add_option(flag.names, *target, flag.help)->required(flag.required);
    std::string value = flag.value;
    if (!flag.choices.empty()) {
      value = CLI::detail::join(flag.choices, "|");
      option->check([choices = flag.choices, value](const std::string& text) -> std::string {
        if (std::ranges::count(choices, text) > 0) return "";
        const std::string guess = did_you_mean(text, choices);
        return "'" + text + "' is not one of " + value + (guess.empty() ? "" : "; " + guess);
      });
    }
    if constexpr (std::is_same_v<T, Strings>) {
      // A flag repeats, and leaves the words after its value to others.
      if (!flag.is_positional()) option->allow_extra_args(false);
    } else if constexpr (!std::is_same_v<T, std::string> &&
                         !std::is_same_v<T, std::optional<std::string>>) {
      option->check([](const std::string& text) {
        return text.find_first_of("0123456789.") == 0
                   ? ""
                   : "'" + text + "' is not a number of 0 or more";
      });
    }
    option->option_text(value.empty() ? " " : value);
  }
}

/// Blames the first word that is no command or flag, if there is one.
[[noreturn]] void refuse_with_guess(const CLI::ParseError& error, const CLI::App& app,
                                    const std::string& help) {
  const bool has_command = !app.get_subcommands().empty();
  const CLI::App& parser = has_command ? *app.get_subcommands()[0] : app;
  Strings names;
  for (const CLI::App* command : parser.get_subcommands({})) names.push_back(command->get_name());
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  for (const std::string& word : app.remaining(/*recurse=*/true)) {
    if (has_command && !word.starts_with('-')) continue;
    const std::string typed = word.substr(0, word.find('='));
    std::string hint = did_you_mean(typed, names);
    if (!hint.empty()) hint += " Or ";
    throw UsageError(
        "there is no " + std::string(word.starts_with('-') ? "flag " : "command ") + typed,
        hint + help);
  }
  throw UsageError(error.what(), help);
}

}  // namespace

Invocation parse(int argc, const char* const* argv, const std::vector<Command>& commands,
                 CommonFlags& common) {
  CLI::App app("Inspect, simplify, convert and run ONNX models.", "onnxkit");
  app.set_version_flag("--version", "onnxkit " + std::string(version()));
  app.require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer("Example:\n  onnxkit inspect model.onnx\n\nonnxkit COMMAND --help tells more.");
  for (const Flag& flag : common.flags({.has_json = false}))
    app.add_flag(flag.names, *std::get<bool*>(flag.target))->group("");
  for (const Command& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.summary)->group("COMMANDS");
    parser->preparse_callback([parser, &command](size_t) {
      parser->description(command.summary + ". " + command.description);
    });
    parser->footer("Example:\n  " + command.example);
    // Setting up every command's flags would take as long as running a small model.
    if (std::find(argv, argv + argc, command.name) == argv + argc) continue;
    for (const Flag& flag : command.flags + common.flags(command))
      std::visit([&](auto* target) { add_flag(*parser, flag, target); }, flag.target);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {nullptr, app.help()};
  } catch (const CLI::CallForVersion& version) {
    return {nullptr, version.what() + std::string("\n")};
  } catch (const CLI::ParseError& error) {
    const std::string name =
        app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    refuse_with_guess(error, app, "see onnxkit " + name + "--help");
  }
  if (app.get_subcommands().empty()) throw UsageError("a command is needed", "see onnxkit --help");
  return {&*std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name)};
}

}  // namespace onnxkit::cli
