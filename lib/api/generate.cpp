#include "onnxkit/generate.hpp"

#include "api/state.hpp"
#include "generate/language_model.hpp"
#include "reports/generation.hpp"

namespace onnxkit {

struct Generator::State : LanguageModel {
  using LanguageModel::LanguageModel;
};

Generator::Generator(const Path& path, const SessionOptions& options) {
  require(options.tensors.empty(), "a generator cannot give inner tensors");
  Execution execution = execution_for(options);
  execution.lowering.generating = true;
  const auto load = [](const Path& file) {
    const Model model = Model::load(file);
    return in_model(model, [&] { return checked_module(model); });
  };
  state_ = std::make_shared<State>(ModelFiles(path), load, execution);
}

Generation Generator::generate(std::string_view prompt, const GenerateOptions& options,
                               const TextHandler& on_text) const {
  return state_->generate(prompt, options, on_text);
}

Report report_on(const Generation& generation) { return generation_report(generation); }

}  // namespace onnxkit
