#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "command.hpp"
#include "onnxkit/files.hpp"

namespace onnxkit::cli {
namespace {

namespace fs = std::filesystem;

struct State {
  ModelFlags model;
  SessionFlags session;
  Strings inputs;
  std::string output, format = "npy", each;
  int top = 0;
  bool traces_nan = false;

  TensorFormat tensor_format() const {
    return format == "pb" ? TensorFormat::Pb : TensorFormat::Npy;
  }
};

std::set<fs::path> files_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (!entry.is_directory() && !entry.path().filename().string().starts_with('.'))
      files.insert(entry.path());
  }
  if (files.empty())
    throw Error(error ? "cannot read the folder " + folder.string() + ": " + error.message()
                      : "the folder " + folder.string() + " has no files");
  return files;
}

/// One file for a single output, and otherwise an archive or a folder.
fs::path result_path(const State& s, const std::string& stem, size_t outputs) {
  if (outputs == 1) return fs::path(s.output) / (stem + "." + s.format);
  return fs::path(s.output) / (stem + (s.format == "pb" ? "/" : ".npz"));
}

Report run_each(const State& s, const Model& model) {
  if (s.output.empty())
    throw UsageError("--each needs a folder for its results", "give one with -o");
  const std::set<fs::path> files = files_in(s.each);
  std::error_code error;
  if (fs::equivalent(s.each, s.output, error))
    throw UsageError("the results would replace the inputs", "give -o another folder");
  const Session session(model, s.session.options());
  fs::create_directories(s.output, error);
  std::multiset<fs::path> stems;
  for (const fs::path& file : files) stems.insert(file.stem());
  std::vector<NamedValue> outputs;
  size_t done = 0;
  size_t failed = 0;
  for (const fs::path& file : files) {
    try {
      Strings inputs = s.inputs;
      inputs.push_back(file);
      session.run(read_inputs(model, inputs), outputs);
      write_outputs(model, outputs,
                    result_path(s, stems.count(file.stem()) == 1 ? file.stem() : file.filename(),
                                outputs.size()),
                    s.tensor_format());
    } catch (const Error& failure) {
      ++failed;
      const std::string why = failure.what();
      messenger()("error",
                  why.find(file.string()) == std::string::npos ? file.string() + ": " + why : why);
    }
    progress_bar()("running", static_cast<double>(++done) / static_cast<double>(files.size()));
  }
  const size_t ran = done - failed;
  const nlohmann::ordered_json fields = {{"schema", 1}, {"ran", ran}, {"failed", failed}};
  return {.text = "Ran " + std::to_string(ran) + " of " + std::to_string(done) + " files.\n",
          .json = fields.dump() + '\n',
          .ok = failed == 0};
}

Report run(State& s) {
  const Model model = s.model.load();
  if (!s.each.empty()) return run_each(s, model);
  SessionOptions options = s.session.options();
  options.single_run = true;
  if (s.traces_nan) return find_nan(model, read_inputs(model, s.inputs), options);
  const Session session(model, options);
  const std::vector<NamedValue> outputs = session.run(read_inputs(model, s.inputs));
  if (!s.output.empty()) write_outputs(model, outputs, s.output, s.tensor_format());
  Report report = summarise(outputs, s.top);
  if (!s.output.empty() && s.top == 0) report.text.clear();
  return report;
}

}  // namespace

Command run_command() {
  const auto s = std::make_shared<State>();
  return {
      "run",
      "Run a model on the CPU",
      "Prints a summary of each output unless -o is given. A file without a NAME goes to the "
      "inputs that are named inside it, or to the one that has its stem as a name, or to the next "
      "that needs a value. Another numeric type is converted, and a missing batch axis added.",
      "onnxkit run model.okm --input x.npy --top 5",
      s->model.flags() +
          Flags{
              input_flag(s->inputs, "An input as .npy, .npz, .safetensors or .pb"),
              {"-o,--output", "PATH",
               "Write one output to y.npy, all to y.npz, or one file each to FOLDER/", &s->output},
              {"--format",
               "FORMAT",
               "The kind of files in an output folder",
               &s->format,
               {"npy", "pb"}},
              {"--tensor", "NAME",
               "Give this tensor, which may be an inner one, in place of the outputs",
               &s->session.chosen.tensors},
              {"--top", "K", "Show the K largest values of each output", &s->top},
              {"--find-nan", "", "Show where NaN or infinity arises, and how it reaches an output",
               &s->traces_nan},
              {"--each", "FOLDER", "Run every file in the folder, with one result each in -o",
               &s->each}} +
          s->session.flags(),
      [s] { return run(*s); }};
}

}  // namespace onnxkit::cli
