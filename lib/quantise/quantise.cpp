#include "quantise/quantise.hpp"

#include <cmath>
#include <numeric>

#include "core/progress.hpp"
#include "core/text.hpp"
#include "quantise/even_channels.hpp"
#include "quantise/trials.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

using Choice = std::vector<size_t>;

/// So many samples tell which of two trials is the better.
constexpr size_t kTrialSamples = 6;

/// Refuses a NaN. An infinity may be meant, as in a mask.
Sample checked(Sample sample) {
  sample.read = [read = sample.read, label = sample.label] {
    std::vector<NamedValue> inputs = read();
    for (const auto& [name, value] : inputs) {
      if (!value.is_tensor() || !is_float(value.tensor().dtype())) continue;
      require(Statistics(value.tensor()).nans == 0, "{} has a NaN in input {}", label, quote(name));
    }
    return inputs;
  };
  return sample;
}

std::span<const Sample> first_few(std::span<const Sample> samples) {
  return samples.first(std::min(samples.size(), kTrialSamples));
}

/// Clipping a rare large value may cost a model far more than its square says. Its outputs decide.
void fit_ranges(Recipe& recipe, Trials& trials, const Choice& all,
                std::span<const Sample> samples) {
  constexpr std::array kCautions = {1.0, 4.0, 30.0, std::numeric_limits<double>::infinity()};
  Progress progress("choosing ranges", kCautions.size());
  std::vector<double> errors;
  for (const double caution : kCautions) {
    recipe.fit_ranges(caution);
    errors.push_back(trials.compare(recipe.apply(all).module, first_few(samples)).error());
    progress.advance(1);
  }
  recipe.fit_ranges(kCautions.at(std::ranges::min_element(errors) - errors.begin()));
}

/// How the bounds are missed, or nothing if they hold.
std::optional<std::string> miss(const Agreement& agreement, const QuantizeOptions& options) {
  if (options.min_cosine && agreement.worst_cosine() < *options.min_cosine)
    return str("the worst cosine is {:.6f}, below {}", agreement.worst_cosine(),
               *options.min_cosine);
  if (!options.min_top1) return std::nullopt;
  const auto top1 = agreement.top1();
  require(top1.has_value(), "no output looks like scores, so there is no top answer to hold");
  if (*top1 >= *options.min_top1) return std::nullopt;
  return str("the top answer agrees in {:.4g} of the cases, below {}", *top1, *options.min_top1);
}

/// Leaves out the layers that harm the outputs most when each is quantised alone, and as few of
/// them as a search by halves finds to be enough. The bounds must hold on all samples, and on
/// those that are `reported` alone.
Choice within_bounds(const Recipe& recipe, Trials& trials, Choice layers,
                     std::span<const Sample> samples, std::span<const Sample> reported,
                     const QuantizeOptions& options) {
  const auto miss_with = [&](size_t count) {
    const Module candidate = recipe.apply(std::span(layers).first(count)).module;
    const auto why = miss(trials.compare(candidate, reported), options);
    return why || reported.size() == samples.size()
               ? why
               : miss(trials.compare(candidate, samples), options);
  };
  if (!miss_with(layers.size())) return layers;
  std::vector<double> harm;
  Progress progress("ranking layers", std::ssize(layers));
  for (const size_t layer : layers) {
    harm.push_back(trials.compare(recipe.apply({&layer, 1}).module, first_few(samples)).error());
    progress.advance(1);
  }
  std::ranges::stable_sort(layers, {}, [&](size_t layer) { return harm[layer]; });
  if (const auto why = miss_with(1))
    throw Error(str("even with only its most harmless layer quantised, {}", *why),
                "lower the bound, or choose a wider type with --to");
  size_t holding = 1;
  for (size_t failing = layers.size(); failing - holding > 1;) {
    const size_t middle = std::midpoint(holding, failing);
    (miss_with(middle) ? failing : holding) = middle;
  }
  layers.resize(holding);
  std::ranges::sort(layers);
  return layers;
}

void list_layers(Quantised& result, const Recipe& recipe, const Choice& chosen,
                 const std::vector<double>& errors) {
  for (size_t i = 0; i < recipe.layers().size(); ++i) {
    const Layer& layer = recipe.layers()[i];
    if (!std::ranges::binary_search(chosen, i)) {
      result.kept.push_back(name_of(*layer.node));
    } else if (std::ranges::count(result.overflowing, name_of(*layer.node)) == 0) {
      ++result.layers_by_method[layer.method];
      if (!errors.empty() && !std::isnan(errors[i]))
        result.layer_errors.push_back({name_of(*layer.node), layer.method, errors[i]});
    }
  }
  std::ranges::stable_sort(result.layer_errors, std::greater(), &Quantised::LayerError::error);
}

}  // namespace

Quantised quantise(const Module& original, std::vector<Sample> samples,
                   const QuantizeOptions& options) {
  constexpr size_t kOneHeldOutIn = 5;
  ThreadPool pool(available_cores());
  Module floats = prepared(original.clone(), options);
  Trials trials(original, options.to == Quantization::F16, pool);
  const bool are_real = !samples.empty();
  const bool has_bounds = options.min_cosine || options.min_top1;
  std::ranges::transform(samples, samples.begin(), checked);
  if (const auto seeded = are_real ? std::nullopt : trials.seeded_sample()) samples = {*seeded};
  if (has_bounds && samples.empty())
    throw Error("the bound cannot be measured, since the model does not run on seeded inputs",
                "give samples with --calibrate");
  std::vector<Sample> calibration;
  std::vector<Sample> held_out;
  for (size_t i = 0; i < samples.size(); ++i)
    ((i + 1) % kOneHeldOutIn == 0 ? held_out : calibration).push_back(samples[i]);

  if (are_real && options.to != Quantization::F16) even_out_channels(floats, calibration, pool);
  Recipe recipe(floats, options, calibration, are_real, pool);
  Choice chosen(recipe.layers().size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (recipe.has_ranges()) fit_ranges(recipe, trials, chosen, calibration);
  const std::span<const Sample> measured = held_out.empty() ? calibration : held_out;
  if (has_bounds) chosen = within_bounds(recipe, trials, chosen, samples, measured, options);

  auto [module, overflowing] = recipe.apply(chosen);
  Quantised result{.module = std::move(module),
                   .overflowing = std::move(overflowing),
                   .calibrated = are_real ? std::ssize(calibration) : 0,
                   .held_out = std::ssize(held_out)};
  if (measured.empty()) {
    list_layers(result, recipe, chosen, {});
    return result;
  }
  result.agreement = trials.compare(result.module, measured);
  for (const OutputAgreement& output : result.agreement.outputs) {
    if (output.is_newly_non_finite)
      throw Error(
          str("output {} becomes NaN or infinite on {}", quote(output.name), output.worst_sample),
          "find the node with diff --run, and name it with --keep");
  }
  std::tie(result.ms_before, result.ms_after) = trials.race(result.module, measured[0]);
  list_layers(result, recipe, chosen, trials.own_errors(floats, recipe, measured[0]));
  return result;
}

}  // namespace onnxkit
