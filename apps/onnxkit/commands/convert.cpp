#include <algorithm>

#include "command.hpp"

namespace onnxkit::cli {
namespace {

std::filesystem::path beside(const std::string& model) {
  std::filesystem::path path = model;
  if (path.extension() == ".gz") path.replace_extension();
  if (model == "-" || path.extension() == ".okm")
    throw UsageError("the result needs a name of its own", "give one with -o");
  return path.replace_extension(".okm");
}

}  // namespace

Command convert_command() {
  struct State {
    ModelFlags model;
    VerifyFlags verify;
    ConvertOptions options;
    std::string output, weights;
    bool as_written = false;
  };
  const auto s = std::make_shared<State>();
  const Strings storages = {"f32", "f16", "bf16", "int8", "int4"};
  return {
      "convert",
      "Write a model as a compact .okm file, as ONNX, or its weights alone",
      "The extension decides: .okm, .onnx, the text forms .onnxtxt, .json and .textproto, or "
      ".safetensors or .npz. The model is simplified and "
      "verified on the way. --weights changes only how weights are stored, and its error is "
      "measured and printed.",
      "onnxkit convert model.onnx --weights int8",
      s->model.flags() +
          Flags{
              {"-o,--output", "FILE", "The file to write; by default a .okm beside the model",
               &s->output},
              {"--weights", "TYPE", "How to store large weights", &s->weights, storages},
              {"--min-cosine", "X",
               "Fail if an output's cosine to the original is lower on any sample",
               &s->options.min_cosine},
              {"--opset", "N", "Convert to this version of ai.onnx", &s->options.opset},
              {"--standard", "", "Spell out private operators, such as com.microsoft's, in ai.onnx",
               &s->options.standard},
              {"--external-data", "", "Put the weights in OUT.onnx.data, however small the model",
               &s->options.external_data},
              {"--no-simplify", "", "Keep the graph as it is", &s->as_written}} +
          s->verify.flags(),
      [s, storages] {
        const Model model = s->model.load();
        if (!s->weights.empty())
          s->options.weights = static_cast<WeightStorage>(std::ranges::find(storages, s->weights) -
                                                          storages.begin());
        s->options.simplify = !s->as_written;
        s->options.verify = s->verify.options(model);
        return convert(model,
                       s->output.empty() ? beside(s->model.path) : std::filesystem::path(s->output),
                       s->options);
      }};
}

}  // namespace onnxkit::cli
