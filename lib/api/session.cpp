#include "api/state.hpp"
#include "kernels/simd.hpp"
#include "passes/extract.hpp"

namespace onnxkit {

struct Session::State : Executor {
  using Executor::Executor;
};

namespace {

bool takes_bfloat16(const SessionOptions& options) {
  if (options.precision != Precision::BF16) return false;
  cap_simd_from_environment();
  if (options.backend != Backend::Auto) {
    note("only the auto backend multiplies bfloat16; computing in float32");
  } else if (!multiplies_bfloat16()) {
    note("the instruction set in use has no bfloat16 products; computing in float32");
  }
  return options.backend == Backend::Auto && multiplies_bfloat16();
}

}  // namespace

Execution execution_for(const SessionOptions& options) {
  constexpr int kMostThreads = 1024;
  constexpr std::array kEngines = {Engine::Fastest, Engine::Blas, Engine::Plain};
  require(options.threads >= 0 && options.threads <= kMostThreads,
          "the number of threads must be from 1 to {}", kMostThreads);
  return {.engine = kEngines.at(static_cast<size_t>(options.backend)),
          .threads = options.threads > 0 ? options.threads : available_cores(),
          .lowering = {.repeated = !options.single_run,
                       .exact = options.precision == Precision::Exact,
                       .bfloat16 = takes_bfloat16(options)},
          .time_limit = options.timeout};
}

Session::Session(const Model& model, const SessionOptions& options) {
  in_model(model, [&] {
    Module module = checked_module(model);
    if (!options.tensors.empty()) select_outputs(*module.graph, options.tensors);
    state_ = std::make_shared<State>(std::move(module), execution_for(options));
  });
}

std::vector<NamedValue> Session::run(const std::vector<NamedValue>& inputs) const {
  return state_->run(inputs);
}

void Session::run(const std::vector<NamedValue>& inputs, std::vector<NamedValue>& outputs) const {
  state_->run(inputs, outputs);
}

}  // namespace onnxkit
