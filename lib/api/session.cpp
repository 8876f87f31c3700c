#include "api/carried_inputs.hpp"
#include "api/state.hpp"
#include "core/at_exit.hpp"
#include "core/text.hpp"
#include "kernels/blas.hpp"
#include "kernels/simd.hpp"
#include "passes/extract.hpp"

namespace onnxkit {

struct Session::State : Executor {
  using Executor::Executor;
};

namespace {

/// For each of the caller's entries, the output that has its name. Nothing if one has none.
std::optional<std::vector<size_t>> places_by_name(const Graph& graph,
                                                  std::span<const NamedValue> given) {
  std::multimap<std::string_view, size_t> free;
  for (const Output& output : graph.outputs) free.emplace(output.name, free.size());
  std::vector<size_t> places;
  for (const NamedValue& entry : given) {
    const auto found = free.lower_bound(entry.name);
    if (found == free.end() || found->first != entry.name) return std::nullopt;
    places.push_back(free.extract(found).mapped());
  }
  const auto others = static_cast<int64_t>(free.size());
  for (const auto& [name, place] : free) places.push_back(place);
  std::sort(places.end() - others, places.end());
  return places;
}

/// Lets `run` have the outputs in the model's order.
void bind_outputs(const Graph& graph, std::vector<NamedValue>& outputs,
                  FunctionRef<void(std::vector<NamedValue>&)> run) {
  const auto in_order =
      std::ranges::mismatch(outputs, graph.outputs, {}, &NamedValue::name, &Output::name);
  if (in_order.in1 == outputs.end() || in_order.in1->name.empty()) return run(outputs);
  const auto places = places_by_name(graph, outputs);
  if (!places) return run(outputs);
  outputs.resize(places->size());
  std::vector<NamedValue> ordered(places->size());
  const auto exchange = [&] {
    for (size_t i = 0; i < outputs.size(); ++i) std::swap(outputs[i], ordered[(*places)[i]]);
  };
  exchange();
  const AtExit gives_back(exchange);
  run(ordered);
}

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
  if (options.backend == Backend::OpenBlas && !blas_is_safe())
    note("OpenBLAS can end a process whose memory is limited; using onnxkit's own products");
  return {.engine = kEngines.at(static_cast<size_t>(options.backend)),
          .threads = options.threads > 0 ? options.threads : available_cores(),
          .lowering = {.repeated = !options.single_run,
                       .exact = options.precision == Precision::Exact,
                       .bfloat16 = takes_bfloat16(options)},
          .time_limit = options.timeout};
}

Session::Session(const Model& model, const SessionOptions& options) {
  in_model(model, [&] {
    const Execution execution = execution_for(options);
    Module module = with_kind(ErrorKind::InvalidModel, [&] { return checked_module(model); });
    if (!options.tensors.empty()) select_outputs(*module.graph, options.tensors);
    state_ = with_kind(ErrorKind::InvalidModel,
                       [&] { return std::make_shared<State>(std::move(module), execution); });
  });
}

std::vector<NamedValue> Session::run(const std::vector<NamedValue>& inputs) const {
  return state_->run(inputs);
}

void Session::run(const std::vector<NamedValue>& inputs, std::vector<NamedValue>& outputs) const {
  bind_outputs(state_->graph(), outputs, [&](auto& ordered) { state_->run(inputs, ordered); });
}

struct Stream::Kept {
  std::shared_ptr<Executor> executor;
  State state;
  /// Gives the first run its zeros, and is then dropped.
  std::optional<CarriedInputs> start{};
};

Stream::Stream(const Session& session, const std::vector<Carry>& carried)
    : kept_(std::make_unique<Kept>(Kept{session.state_, session.state_->new_state()})) {
  Strings pairs;
  for (const auto& [output, input] : carried) pairs.push_back(str("{}={}", output, input));
  with_kind(ErrorKind::InvalidInput, [&] {
    const Module& module = kept_->executor->module();
    kept_->start.emplace(module, pairs);
    const Graph& graph = *module.graph;
    for (const auto& [output, input] : carried) {
      kept_->state.carry(
          std::ranges::find(graph.outputs, output, &Output::name) - graph.outputs.begin(),
          std::ranges::find(graph.inputs, input, &Edge::name) - graph.inputs.begin());
    }
  });
}

Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::run(const std::vector<NamedValue>& inputs, std::vector<NamedValue>& outputs) {
  std::vector<NamedValue> first;
  if (kept_->start) {
    first = inputs;
    with_kind(ErrorKind::InvalidInput, [&] { kept_->start->fill(first); });
  }
  bind_outputs(kept_->executor->graph(), outputs, [&](auto& ordered) {
    kept_->executor->run(kept_->state, kept_->start ? first : inputs, ordered);
  });
  kept_->start.reset();
}

}  // namespace onnxkit
