#include "command.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>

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

std::vector<double> parse_numbers(const std::string& text) {
  constexpr const char* kAround = ", []()";
  std::vector<double> numbers;
  for (size_t at = text.find_first_not_of(kAround); at < text.size();
       at = text.find_first_not_of(kAround, at)) {
    const size_t end = std::min(text.find_first_of(kAround, at), text.size());
    const char* last = std::from_chars(&text[at], &text[end], numbers.emplace_back()).ptr;
    if (last != &text[end] || !std::isfinite(numbers.back())) numbers.clear();
    at = numbers.empty() ? text.size() : end;
  }
  if (numbers.size() != 1 && numbers.size() != 3)
    throw UsageError("'" + text + "' is not one number, or three",
                     "write them as 0.485,0.456,0.406");
  return numbers;
}

}  // namespace

std::vector<Command> all_commands() {
  return {inspect_command(), check_command(),    view_command(),    dot_command(),
          diff_command(),    simplify_command(), convert_command(), quantize_command(),
          extract_command(), edit_command(),     merge_command(),   codegen_command(),
          run_command(),     generate_command(), bench_command(),   test_command(),
          ops_command()};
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

Flags InputFlags::flags(const std::string& help) {
  return Flags{{"-i,--input", "[NAME=]FILE", help, &files}} + reading_flags();
}

Flags InputFlags::reading_flags() {
  return {{"--set", "NAME=VALUES", "An input typed in, such as x=1,2,3", &chosen.values},
          {"--text", "TEXT", "A text, to tokenise into input_ids and the inputs that go with it",
           &chosen.text},
          {"--tokenizer", "FILE", "By default, the tokenizer.json beside the model", &tokenizer},
          {"--resize", "N|HxW", "Scale a picture's shorter side, or both, before it is cropped",
           &chosen.resize},
          {"--normalize",
           "NAME",
           "Take this data set's mean and deviation for pictures",
           &normalize,
           {"imagenet"}},
          {"--mean", "R,G,B", "What to subtract from pixels that run from 0 to 1", &mean},
          {"--std", "R,G,B", "What to divide them by after that", &deviation},
          {"--rate", "HZ", "Samples a second of sound that goes in and comes out", &chosen.rate}};
}

InputOptions InputFlags::options() const {
  InputOptions result = chosen;
  result.tokenizer = tokenizer;
  if (normalize == "imagenet") {
    result.mean = {0.485, 0.456, 0.406};
    result.deviation = {0.229, 0.224, 0.225};
  }
  if (!mean.empty()) result.mean = parse_numbers(mean);
  if (!deviation.empty()) result.deviation = parse_numbers(deviation);
  return result;
}

Flags VerifyFlags::flags() {
  return Flags{{"--no-verify", "", "Do not run the model before and after", &skip},
               {"--verify-dim", "NAME=N", "A size for the seeded inputs", &dims}} +
         tolerance_flags(tolerances) +
         inputs.flags("An input to verify with, in place of seeded values");
}

VerifyOptions VerifyFlags::options(const Model& model) const {
  return {!skip, inputs.read(model), parse_dims(dims), tolerances};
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

PiecePrinter& piece_printer() {
  static PiecePrinter current;
  return current;
}

TextHandler& text_stream() {
  static TextHandler current;
  return current;
}

}  // namespace onnxkit::cli
