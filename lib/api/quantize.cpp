#include "api/samples.hpp"
#include "formats/okm.hpp"
#include "formats/onnx/writer.hpp"
#include "graph/weights.hpp"
#include "passes/functions.hpp"
#include "passes/storage.hpp"
#include "passes/validate.hpp"
#include "reports/quantised.hpp"

namespace onnxkit {
namespace {

/// External data counts, by the weights that stand in for it.
int64_t size_with_weights(int64_t file_bytes, const Module& module) {
  return file_bytes >= weight_bytes(module) / 4 ? file_bytes : file_bytes + weight_bytes(module);
}

void write(Module module, const Path& path) {
  if (extension_of(path) == ".onnx") {
    note_assumptions(*module.graph);
    return write_onnx(module, path);
  }
  inline_functions(module, Inlining::Storable);
  pack_weights(module, std::nullopt);
  write_okm(module, path);
}

}  // namespace

Report quantize(const Model& model, const Path& path, const QuantizeOptions& options) {
  if (extension_of(path) != ".onnx" && extension_of(path) != ".okm")
    throw Error(str("the kind of output file {} is not known", file_label(path)),
                "name it .onnx or .okm");
  require(options.min_cosine.value_or(0) <= 1 && options.min_top1.value_or(0) <= 1,
          "a bound cannot be above 1");
  std::vector<Sample> samples;
  if (!options.calibrate.empty()) samples = samples_in(model, options.calibrate, options.reading);
  return in_model(model, [&] {
    const Module original = checked_module(model);
    const Quantised result = quantise(original, samples, options);
    if (result.agreement.outputs.empty())
      warn(
          "the error and the speed are unmeasured, since the model does not run on seeded inputs; "
          "give samples with --calibrate");
    check_schemas(result.module);
    const int64_t before = size_with_weights(model.state().file_bytes, original);
    write(result.module.clone(), path);
    const auto written = static_cast<int64_t>(std::filesystem::file_size(path));
    return report_quantised(result, path, before, size_with_weights(written, result.module));
  });
}

}  // namespace onnxkit
