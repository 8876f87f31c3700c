#include "onnxkit/run.hpp"

#include <algorithm>

#include "command.hpp"

namespace onnxkit::cli {
namespace {

const Strings& formats() {
  static const Strings names = {"npy", "pb", "png", "wav"};
  return names;
}

struct State {
  ModelFlags model;
  SessionFlags session;
  InputFlags inputs;
  RunOptions options;
  std::string output, format = "npy", each, labels;
};

Report run(State& s) {
  if (std::error_code ignored; std::filesystem::equivalent(s.each, s.output, ignored))
    throw UsageError("the results would replace the inputs", "give -o another folder");
  if (s.each.empty() && !s.options.carry.empty())
    throw UsageError("--carry needs a folder to go through", "give one with --each");
  RunOptions& options = s.options;
  options.session = s.session.options();
  options.files = s.inputs.files;
  options.inputs = s.inputs.options();
  options.output = s.output;
  options.format =
      static_cast<TensorFormat>(std::ranges::find(formats(), s.format) - formats().begin());
  options.labels = s.labels;
  options.each = s.each;
  options.on_piece = piece_printer();
  options.on_failure = [last_hint = std::string()](const Error& error) mutable {
    messenger()("error", error.what());
    if (!error.hint().empty() && std::exchange(last_hint, error.hint()) != error.hint())
      messenger()("hint", error.hint());
  };
  return run_files(s.model.load(), options);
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
      "onnxkit run model.onnx --input cat.jpg --normalize imagenet --top 5 --labels names.txt",
      s->model.flags() +
          s->inputs.flags("An input: .npy, .npz, .safetensors, .pb, JPEG, PNG, sound, CSV or TSV") +
          Flags{
              {"-o,--output", "PATH",
               "Write one output to .npy, .png or .wav, all to .npz or .csv, or one file each to "
               "FOLDER/",
               &s->output},
              {"--format", "FORMAT", "The kind of files in an output folder", &s->format,
               formats()},
              {"--tensor", "NAME",
               "Give this tensor, which may be an inner one, in place of the outputs",
               &s->session.chosen.tensors},
              {"--top", "K", "Show the K largest values of each output", &s->options.top},
              {"--labels", "FILE",
               "Names for those, one a line; by default from a config.json beside the model",
               &s->labels},
              {"--find-nan", "", "Show where NaN or infinity arises, and how it reaches an output",
               &s->options.find_nan},
              {"--each", "FOLDER", "Run every file in the folder, for a line, a row or a file each",
               &s->each},
              {"--carry", "OUTPUT=INPUT",
               "Feed an output into the next file's run, starting from zeros", &s->options.carry}} +
          s->session.flags(),
      [s] { return run(*s); }};
}

}  // namespace onnxkit::cli
