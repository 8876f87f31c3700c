// Writes the manual pages and shell completions from the commands' definitions: manuals
// SHARE_FOLDER
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "command.hpp"

namespace onnxkit::cli {
namespace {

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string joined(const Strings& words, const std::string& separator) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : separator) + word;
  return text;
}

Flags flags_of(const Command& command) {
  static CommonFlags common;
  return command.flags + common.flags(command);
}

Strings spellings_of(const Flag& flag) {
  const size_t comma = flag.names.find(',');
  return comma == std::string::npos
             ? Strings{flag.names}
             : Strings{flag.names.substr(0, comma), flag.names.substr(comma + 1)};
}

bool repeats(const Flag& flag) { return std::holds_alternative<Strings*>(flag.target); }

std::string roff(const std::string& text) { return "\\&" + replaced(text, "-", "\\-"); }

std::string page_start(const std::string& name, const std::string& summary) {
  return ".TH " + name + R"( 1 "" "onnxkit )" + std::string(version()) +
         "\" \"onnxkit manual\"\n.nh\n.ad l\n.SH NAME\n" + replaced(name, "-", "\\-") + " \\- " +
         summary + "\n";
}

constexpr const char* kExitStatus =
    ".SH EXIT STATUS\n0 for success; 1 for a refusal, a failed check or a difference found; 2 for "
    "a wrong command line.\n";

std::string command_page(const Command& command) {
  std::string synopsis;
  std::string options;
  for (const Flag& flag : flags_of(command)) {
    const std::string value = flag.choices.empty() ? flag.value : joined(flag.choices, "|");
    const std::string usage = (flag.is_positional() ? "\\fI" : "\\fB") +
                              roff(joined(spellings_of(flag), ", ")) + "\\fR" +
                              (value.empty() ? "" : " \\fI" + value + "\\fR");
    if (flag.is_positional())
      synopsis += (flag.required ? " " + usage : " [" + usage + "]") + (repeats(flag) ? "..." : "");
    if (!flag.is_positional() && flag.required)
      synopsis += " \\fB" + roff(spellings_of(flag)[0]) + "\\fR \\fI" + value + "\\fR";
    options +=
        ".TP\n" + usage + "\n" + roff(flag.help) + (repeats(flag) ? ". May be repeated.\n" : ".\n");
  }
  return page_start("onnxkit-" + command.name, command.summary) + ".SH SYNOPSIS\n\\fBonnxkit " +
         command.name + "\\fR" + synopsis + " [\\fIOPTION\\fR]...\n.SH DESCRIPTION\n" +
         roff(command.summary + ". " + command.description) + "\n.SH OPTIONS\n" + options +
         ".SH EXAMPLE\n.EX\n" + roff(command.example) + "\n.EE\n" + kExitStatus +
         ".SH SEE ALSO\n.BR onnxkit (1)\n";
}

std::string main_page(const std::vector<Command>& commands) {
  std::string page =
      page_start("onnxkit", "Inspect, simplify, convert and run ONNX models") +
      ".SH SYNOPSIS\n\\fBonnxkit\\fR \\fICOMMAND\\fR [\\fIARGUMENT\\fR]...\n.SH COMMANDS\n";
  for (const Command& command : commands)
    page += ".TP\n.BR onnxkit\\-" + command.name + " (1)\n" + command.summary + ".\n";
  return page +
         ".SH ENVIRONMENT\n.TP\n.B ONNXKIT_SIMD\nCaps the instruction set: avx512, avx2 or "
         "portable.\n.TP\n.B NO_COLOR\nTurns colour off.\n" +
         kExitStatus;
}

std::string bash_completion(const std::vector<Command>& commands) {
  Strings names;
  std::string cases;
  for (const Command& command : commands) {
    names.push_back(command.name);
    Strings words;
    for (const Flag& flag : flags_of(command)) {
      if (!flag.is_positional()) words.push_back(spellings_of(flag).back());
      if (!flag.choices.empty())
        cases += "    " + command.name + ":" + flag.names + ":*) words='" +
                 joined(flag.choices, " ") + "' ;;\n";
    }
    cases += "    " + command.name + ":*:-*) words='" + joined(words, " ") + " --help' ;;\n";
  }
  return "_onnxkit() {\n  local words\n  case ${COMP_WORDS[1]}:$3:$2 in\n" + cases +
         "  esac\n  ((COMP_CWORD > 1)) || words='" + joined(names, " ") +
         "'\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\ncomplete -o default "
         "-F _onnxkit onnxkit\n";
}

std::string quoted(const std::string& text) { return "'" + replaced(text, "'", "'\\''") + "'"; }

std::string zsh_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += "    " + quoted(command.name + ":" + command.summary) + "\n";
    cases += "  " + command.name + ") _arguments";
    for (const Flag& flag : flags_of(command)) {
      const std::string values =
          flag.choices.empty() ? "_files" : "(" + joined(flag.choices, " ") + ")";
      for (const std::string& name : flag.is_positional() ? Strings{} : spellings_of(flag)) {
        cases += " \\\n    " + quoted((repeats(flag) ? "*" : "") + name + "[" + flag.help + "]" +
                                      (flag.value.empty() ? "" : ":value:" + values));
      }
    }
    cases += " '*:file:_files' ;;\n";
  }
  return "#compdef onnxkit\nif ((CURRENT == 2)); then\n  local -a names=(\n" + names +
         "  )\n  _describe command names\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] "
         "in\n" +
         cases + "esac\n";
}

std::string fish_completion(const std::vector<Command>& commands) {
  std::string text;
  for (const Command& command : commands) {
    text += "complete -c onnxkit -n __fish_use_subcommand -f -a " + command.name + " -d " +
            quoted(command.summary) + "\n";
    for (const Flag& flag : flags_of(command)) {
      if (flag.is_positional()) continue;
      text += "complete -c onnxkit -n '__fish_seen_subcommand_from " + command.name + "'";
      for (const std::string& name : spellings_of(flag))
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (!flag.value.empty())
        text += flag.choices.empty() ? " -r" : " -x -a " + quoted(joined(flag.choices, " "));
      text += " -d " + quoted(flag.help) + "\n";
    }
  }
  return text;
}

void write_all(const std::filesystem::path& share) {
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((share / name).parent_path());
    if (!(std::ofstream(share / name) << text).flush()) throw Error("cannot write " + name);
  };
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands)
    write("man/man1/onnxkit-" + command.name + ".1", command_page(command));
  write("man/man1/onnxkit.1", main_page(commands));
  write("bash-completion/completions/onnxkit", bash_completion(commands));
  write("zsh/site-functions/_onnxkit", zsh_completion(commands));
  write("fish/vendor_completions.d/onnxkit.fish", fish_completion(commands));
}

}  // namespace
}  // namespace onnxkit::cli

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  onnxkit::cli::write_all(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
