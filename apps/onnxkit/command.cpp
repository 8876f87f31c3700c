#include "command.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include "onnxkit/files.hpp"

namespace onnxkit::cli {
namespace {

Strings models_here(const std::string& extension) {
  Strings names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(".", ignored)) {
    std::string found = entry.path().extension();
    std::ranges::transform(found, found.begin(), [](unsigned char c) { return std::tolower(c); });
    if (found == extension && !entry.is_directory(ignored))
      names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::pair<std::string, std::int64_t>> parse_dims(const Strings& settings) {
  std::vector<std::pair<std::string, std::int64_t>> dims;
  for (const std::string& setting : settings) {
    const size_t equals = setting.rfind('=');
    const char* end = setting.data() + setting.size();
    std::int64_t size = -1;
    if (equals == std::string::npos ||
        std::from_chars(setting.data() + equals + 1, end, size).ptr != end || size < 0) {
      throw UsageError("'" + setting + "' does not set a size",
                       "write a name and a number, such as batch=8");
    }
    dims.emplace_back(setting.substr(0, equals), size);
  }
  return dims;
}

}  // namespace

std::vector<Command> all_commands() {
  return {inspect_command(),  check_command(),   dot_command(),      diff_command(),
          simplify_command(), convert_command(), quantize_command(), extract_command(),
          codegen_command(),  run_command(),     generate_command(), bench_command(),
          test_command(),     ops_command()};
}

Flags CommonFlags::flags(const Command& command) {
  return (command.has_json ? Flags{{"--json", "", "Print one JSON object", &json}} : Flags{}) +
         Flags{{"--strict", "", "Fail on any warning, and on an unverified result", &strict},
               {"-q,--quiet", "", "Print no notes, warnings or progress", &quiet},
               {"-v,--verbose", "", "Print details of the work", &verbose}};
}

Flags ModelFlags::flags() {
  return Flags{{"MODEL", "",
                "An ONNX or .okm file, or - for standard input; by default the only one in this "
                "folder",
                &path}} +
         size_flags();
}

Flags ModelFlags::size_flags() {
  return {{"--input-shape", "[NAME:]SHAPE",
           "Set an input's shape, such as 1,3,224,224 or batch,3,224,224", &shapes},
          {"--dim", "NAME=N", "Set a named size, such as batch=8", &dims}};
}

const std::string& ModelFlags::find() {
  if (!path.empty()) return path;
  Strings found = models_here(".onnx");
  if (found.empty()) found = models_here(".okm");
  if (found.empty())
    throw Error("there is no .onnx or .okm file in this folder",
                "name the model after the command");
  if (found.size() > 1) {
    throw Error("this folder has " + std::to_string(found.size()) + " models, such as " + found[0] +
                    " and " + found[1],
                "name one after the command");
  }
  messenger()("note", "using " + found[0]);
  return path = found[0];
}

InputSizes ModelFlags::sizes() const { return {shapes, parse_dims(dims)}; }

Flags SessionFlags::kernel_flags() {
  return {{"--backend",
           "NAME",
           "The fastest kernels, OpenBLAS for all products, or the graph as written",
           &backend,
           {"auto", "openblas", "reference"}},
          {"--precision",
           "NAME",
           "Float32's error, every product as the graph spells it, or products in bfloat16",
           &precision,
           {"f32", "exact", "bf16"}}};
}

Flag SessionFlags::threads_flag() {
  return {"--threads", "N", "Threads to use; by default, the cores that the process may use",
          &chosen.threads};
}

Flags SessionFlags::flags() {
  return Flags{threads_flag()} + kernel_flags() +
         Flags{{"--timeout", "S", "Give up on a run after this many seconds", &chosen.timeout}};
}

SessionOptions SessionFlags::options() const {
  SessionOptions result = chosen;
  if (backend == "openblas") result.backend = Backend::OpenBlas;
  if (backend == "reference") result.backend = Backend::Reference;
  if (precision == "exact") result.precision = Precision::Exact;
  if (precision == "bf16") result.precision = Precision::BF16;
  return result;
}

Flags VerifyFlags::flags() {
  return Flags{{"--no-verify", "", "Do not run the model before and after", &skip},
               input_flag(inputs, "An input to verify with, in place of seeded values"),
               {"--verify-dim", "NAME=N", "A size for the seeded inputs", &dims}} +
         tolerance_flags(tolerances);
}

VerifyOptions VerifyFlags::options(const Model& model) const {
  return {!skip, read_inputs(model, inputs), parse_dims(dims), tolerances};
}

Flag input_flag(Strings& files, const std::string& help) {
  return {"-i,--input", "[NAME=]FILE", help, &files};
}

Flags tolerance_flags(Tolerances& tolerances) {
  return {{"--rtol", "X", "Relative tolerance", &tolerances.rtol},
          {"--atol", "X", "Absolute tolerance", &tolerances.atol}};
}

Flags operator+(Flags a, const Flags& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Messenger& messenger() {
  static Messenger current;
  return current;
}

ProgressHandler& progress_bar() {
  static ProgressHandler current;
  return current;
}

TextHandler& text_stream() {
  static TextHandler current;
  return current;
}

}  // namespace onnxkit::cli
