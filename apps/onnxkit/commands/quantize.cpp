#include <algorithm>

#include "command.hpp"
#include "onnxkit/quantize.hpp"

namespace onnxkit::cli {

Command quantize_command() {
  struct State {
    ModelFlags model;
    InputFlags inputs;
    QuantizeOptions options;
    std::string output, calibrate, to = "int8";
  };
  const auto s = std::make_shared<State>();
  const Strings types = {"int8", "int4", "f16"};
  return {
      "quantize",
      "Write a smaller and faster model, and measure what that costs",
      "The result is standard ONNX, or a .okm file. Samples make it more accurate, and every "
      "fifth is held out to measure its error on. Convolutional networks need them to get "
      "faster in other runtimes.",
      "onnxkit quantize model.onnx --calibrate samples -o small.onnx",
      s->model.flags() +
          Flags{{"-o,--output", "FILE", "The .onnx or .okm file to write", &s->output, {}, true},
                {"--to", "TYPE", "The weights' type; by default int8", &s->to, types},
                {"--calibrate", "PATH", "A file with the inputs for one run, or a folder of them",
                 &s->calibrate},
                {"--keep", "NAME", "A node, or an operator, that stays float32", &s->options.keep},
                {"--min-cosine", "X", "Keep layers in float32 until every sample has this cosine",
                 &s->options.min_cosine},
                {"--min-top1", "X", "The same, until this share of the top answers agree",
                 &s->options.min_top1}} +
          s->inputs.reading_flags(),
      [s, types] {
        s->options.to = static_cast<Quantization>(std::ranges::find(types, s->to) - types.begin());
        s->options.calibrate = s->calibrate;
        s->options.reading = s->inputs.options();
        return quantize(s->model.load(), s->output, s->options);
      }};
}

}  // namespace onnxkit::cli
