// A command as data, from which come its parser, its help, its manual page and its completions.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnxkit/analyse.hpp"
#include "onnxkit/generate.hpp"
#include "onnxkit/rewrite.hpp"

namespace onnxkit::cli {

using Strings = std::vector<std::string>;

struct Flag {
  /// "-o,--output", or "MODEL" for an argument by position.
  std::string names;
  /// What the help calls its value.
  std::string value;
  std::string help;
  /// A list makes a flag that repeats. Numbers may not be negative.
  std::variant<bool*, int*, std::uint64_t*, double*, std::optional<double>*, std::string*,
               std::optional<std::string>*, Strings*>
      target;
  Strings choices{};
  bool required = false;

  bool is_positional() const { return !names.starts_with('-'); }
};
using Flags = std::vector<Flag>;

/// A wrong command line, which ends in exit status 2.
struct UsageError : Error {
  using Error::Error;
};

struct Command {
  std::string name, summary, description, example;
  Flags flags;
  /// Owns what the flags point to.
  std::function<Report()> run;
  bool has_json = true;
};

std::vector<Command> all_commands();

/// The flags that every command has.
struct CommonFlags {
  bool quiet = false, verbose = false, strict = false, json = false;

  Flags flags(const Command& command);
};

/// MODEL, and the sizes to give it.
struct ModelFlags {
  std::string path;
  Strings shapes, dims;

  Flags flags();
  Flags size_flags();
  /// The path as given, or else the only model in the current folder.
  const std::string& find();
  InputSizes sizes() const;
  Model load() { return Model::load(find()).with_sizes(sizes()); }
};

struct SessionFlags {
  SessionOptions chosen;
  std::string backend = "auto";
  std::string precision = "f32";

  Flag threads_flag();
  /// Those of the flags that choose the kernels.
  Flags kernel_flags();
  Flags flags();
  SessionOptions options() const;
};

/// Inputs, and how pictures, sound and text become them.
struct InputFlags {
  Strings files;
  InputOptions chosen;
  std::string tokenizer, normalize, mean, deviation;

  /// `help` is that of --input.
  Flags flags(const std::string& help);
  /// Without --input.
  Flags reading_flags();
  InputOptions options() const;
  std::vector<NamedValue> read(const Model& model) const {
    return read_inputs(model, files, options());
  }
};

struct VerifyFlags {
  bool skip = false;
  InputFlags inputs;
  Strings dims;
  Tolerances tolerances;

  Flags flags();
  VerifyOptions options(const Model& model) const;
};

Flags tolerance_flags(Tolerances& tolerances);

Flags operator+(Flags a, const Flags& b);

/// Prints a message as the library's own are printed.
using Messenger = std::function<void(const std::string& level, const std::string& text)>;
Messenger& messenger();
/// Prints a piece of a report, as text or as JSON, and says whether anybody still reads.
using PiecePrinter = std::function<bool(const Report& piece)>;
PiecePrinter& piece_printer();
/// Prints a part of the result at once, and says whether anybody still reads. Empty with --json.
TextHandler& text_stream();

Command bench_command();
Command check_command();
Command codegen_command();
Command convert_command();
Command diff_command();
Command dot_command();
Command edit_command();
Command extract_command();
Command generate_command();
Command inspect_command();
Command merge_command();
Command ops_command();
Command quantize_command();
Command run_command();
Command simplify_command();
Command test_command();
Command view_command();

}  // namespace onnxkit::cli
