#include "verify/verifier.hpp"

#include "core/progress.hpp"
#include "core/text.hpp"
#include "graph/weights.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "verify/run_as_written.hpp"
#include "verify/sample_inputs.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

/// Budgets for inputs that were made up, and so may be far from what the model is meant for.
constexpr double kMostSeconds = 60;
constexpr int64_t kMostTensorBytes = int64_t{1} << 30;

void require_within_budget(const Module& module, const Sizes& sizes) {
  Module sized = module.clone();
  infer(sized);
  for (const Edge& edge : sized.graph->edges()) {
    if (edge.constant || !edge.type.shape || edge.type.dtype == DType::Undefined) continue;
    const Dim count = product(*edge.type.shape).substituted(sizes);
    require(!count.is_number() ||
                count.number() <=
                    kMostTensorBytes / static_cast<int64_t>(element_size(edge.type.dtype)),
            "the tensor {} would take more than {}", quote(edge.name), in_bytes(kMostTensorBytes));
  }
}

bool says_something(const Value& value) {
  if (!value.is_tensor())
    return !value.is_none() && (std::holds_alternative<Map>(value) ||
                                std::ranges::any_of(value.sequence(), says_something));
  return value.tensor().size() >
         (is_float(value.tensor().dtype()) ? Statistics(value.tensor()).nans : 0);
}

Sizes fixed_sizes(const Module& module, const VerifyOptions& options) {
  if (options.dims.empty()) return {};
  Module sized = module.clone();
  for (const auto& [name, size] : options.dims) set_named_size(*sized.graph, name, size);
  Sizes sizes;
  for (size_t i = 0; i < module.graph->inputs.size(); ++i) {
    const Dims before = module.graph->inputs[i]->type.shape.value_or(Dims{});
    for (size_t axis = 0; axis < before.size(); ++axis) {
      const Dim& after = (*sized.graph->inputs[i]->type.shape)[axis];
      if (before[axis].name() && after.is_number()) sizes[*before[axis].name()] = after.number();
    }
  }
  return sizes;
}

std::string label_of(const Sizes& sizes, const VerifyOptions& options) {
  if (!sizes.empty()) return describe(sizes);
  return options.inputs.empty() ? "seeded inputs" : "the given inputs";
}

}  // namespace

Verifier::Verifier(const Module& original, const VerifyOptions& options)
    : original_(original), options_(options) {
  if (!options.enabled) return;
  for_each_weight(original, [&](const std::string&, const Weight& weight) {
    if (weight.dtype() == DType::Float16 || weight.dtype() == DType::BFloat16)
      precision_ = weight.dtype();
  });
  for (const Sizes& sizes :
       sample_sizes(*original.graph, options.inputs, fixed_sizes(original, options))) {
    try {
      if (cases_.size() < 2) add_case(sizes);
    } catch (const Error& error) {
      if (obstacle_.empty()) obstacle_ = error.what();
      left_out_.push_back({sizes, error.what()});
      if (std::string_view(error.what()).ends_with("timed out")) break;
    }
  }
}

void Verifier::verify_new_batch(const Module& before) {
  if (options_.enabled && cases_.empty())
    throw Error(str("the new batch size cannot be verified: {}", obstacle_),
                "give inputs with --input, or pass --no-verify");
  for (const Case& c : cases_) verify_rows(before, original_, c.inputs, options_.tolerances, pool_);
}

void Verifier::add_case(const Sizes& sizes) {
  if (options_.inputs.empty()) require_within_budget(original_, sizes);
  Case added{sizes, sample_inputs(*original_.graph, options_.inputs, sizes), {}};
  added.outputs = run(original_, added.inputs);
  require(std::ranges::any_of(added.outputs, says_something, &NamedValue::value),
          "its outputs are all NaN or empty");
  cases_.push_back(std::move(added));
}

std::vector<NamedValue> Verifier::run(const Module& module, std::span<const NamedValue> inputs,
                                      Engine::Kind engine) {
  Progress progress("verifying", std::ssize(module.graph->nodes()));
  RunState state{.same_noise = true, .progress = &progress};
  if (options_.inputs.empty())
    state.set_time_limit(&module == &original_ ? kMostSeconds : 4 * kMostSeconds);
  return run_as_written(module, inputs, {engine, &pool_}, state);
}

std::optional<std::string> Verifier::compare(const std::vector<NamedValue>& actual,
                                             const Case& expected) const {
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto& [name, value] = expected.outputs.at(i);
    if (const auto why = difference(actual[i].value, value,
                                    tolerance_for(value, options_.tolerances, precision_))) {
      return str("output {}{}: {}", quote(name),
                 expected.sizes.empty() ? "" : " at " + describe(expected.sizes), *why);
    }
  }
  return std::nullopt;
}

std::optional<std::string> Verifier::mismatch(const Module& candidate) {
  try {
    for (const Case& c : cases_) {
      if (auto why = compare(run(candidate, c.inputs), c)) return why;
    }
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

bool Verifier::excuse_as_noise() {
  if (options_.tolerances.atol || options_.tolerances.rtol) return false;
  const auto moves = [&](const Case& c) {
    return compare(run(original_, c.inputs, Engine::Plain), c).has_value();
  };
  if (std::ranges::none_of(cases_, moves)) return false;
  cases_.clear();
  obstacle_ = "its outputs change with the mere order of a sum";
  return true;
}

void Verifier::measure(const Module& candidate, std::optional<double> min_cosine) {
  if (min_cosine && cases_.empty())
    fail("the cosine cannot be measured: {}",
         options_.enabled ? obstacle_ : "verifying is turned off");
  for (const Case& c : cases_) {
    const std::vector<NamedValue> actual = run(candidate, c.inputs);
    agreement_.add(actual, c.outputs, label_of(c.sizes, options_));
    for (const OutputAgreement& output : agreement_.outputs) {
      if (output.is_newly_non_finite)
        throw Error(
            str("with these weights, output {} becomes NaN or infinite", quote(output.name)),
            "choose a wider type for --weights");
    }
    const auto why =
        options_.tolerances.atol || options_.tolerances.rtol ? compare(actual, c) : std::nullopt;
    if (why) fail("with these weights the result is beyond the tolerance: {}", *why);
  }
  for (const OutputAgreement& output : agreement_.outputs) {
    require(!min_cosine || output.worst_cosine >= *min_cosine,
            "output {} has a cosine of {:.6f} on {}, below {}", quote(output.name),
            output.worst_cosine, output.worst_sample, min_cosine.value_or(0));
  }
}

Verdict Verifier::conclude() const {
  if (options_.enabled && cases_.empty())
    warn("the result is unverified, because the original cannot serve as a check: {}", obstacle_);
  Verdict verdict{.is_seeded = !cases_.empty() && cases_[0].inputs.size() > options_.inputs.size(),
                  .is_given = !options_.inputs.empty(),
                  .left_out = left_out_,
                  .agreement = agreement_};
  for (const Case& c : cases_) verdict.sizes.push_back(c.sizes);
  return verdict;
}

}  // namespace onnxkit
