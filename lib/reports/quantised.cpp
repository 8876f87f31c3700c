// What quantising has gained, and what it has cost.
#include "reports/quantised.hpp"

#include "core/text.hpp"
#include "reports/agreement.hpp"
#include "reports/json.hpp"
#include "reports/table.hpp"

namespace onnxkit {
namespace {

constexpr size_t kMostNames = 5;

std::string some_of(Strings names) {
  const size_t count = names.size();
  names.resize(std::min(count, kMostNames));
  std::ranges::transform(names, names.begin(), quote);
  return join(names, ", ") +
         (count > names.size() ? str(" and {} more", count - names.size()) : "");
}

std::string describe_layers(const Quantised& result) {
  Table table("lrl");
  for (const auto& [method, count] : result.layers_by_method)
    table.add({table.empty() ? "Layers" : "", with_commas(count), std::string(method)});
  if (!result.kept.empty())
    table.add({"", with_commas(std::ssize(result.kept)),
               "in float32 for the bound: " + some_of(result.kept)});
  if (!result.overflowing.empty())
    table.add(
        {"", with_commas(std::ssize(result.overflowing)),
         "in float32, since float16 cannot hold their values: " + some_of(result.overflowing)});
  return table.text();
}

std::string describe_speed(const Quantised& result, Json& fields) {
  // Less than this is within the noise of timing.
  constexpr double kLeastGain = 1.05;
  const double gain = result.ms_before / result.ms_after;
  fields.update(
      {{"ms_before", result.ms_before}, {"ms_after", result.ms_after}, {"speed_up", gain}});
  return str("Speed   {:.3g} -> {:.3g} ms in onnxkit on this machine: {}\n", result.ms_before,
             result.ms_after, gain >= kLeastGain ? str("{:.1f} times as fast", gain) : "no faster");
}

std::string describe_accuracy(const Quantised& result, Json& fields) {
  // Fewer leave a model's rarer values unseen, and too few held out to go by.
  constexpr int64_t kEnoughSamples = 20;
  const std::string table = describe_agreement(result.agreement, fields);
  if (result.calibrated == 0)
    return str(
        "\nError on seeded inputs only:\n{}Real inputs may fare far worse. Give some with "
        "--calibrate, "
        "which also makes the result better.\n",
        table);
  std::string text =
      result.held_out > 0
          ? str("\nError on {} held out of calibration:\n", plural(result.held_out, "sample"))
          : "\nError on the very samples that it was calibrated on, which flatters it:\n";
  text += table;
  if (const int64_t all = result.calibrated + result.held_out; all < kEnoughSamples)
    text += str("With {}, there are too few to rely on; give a folder of {} or more.\n",
                plural(all, "sample"), kEnoughSamples);
  return text;
}

std::string describe_worst_layers(const Quantised& result, Json& fields) {
  Table table("llr", {"Layer", "Method", "Error"});
  const size_t shown = std::min(result.layer_errors.size(), kMostNames);
  for (const auto& [node, method, error] : std::span(result.layer_errors).first(shown)) {
    table.add({node, std::string(method), str("{:.2g}%", 100 * error)});
    fields["worst_layers"].push_back({{"node", node}, {"method", method}, {"error", error}});
  }
  return shown > 0 ? "\nThe layers that add most to their own results:\n" + table.text("  ") : "";
}

}  // namespace

Report report_quantised(const Quantised& result, const Path& path, int64_t bytes_before,
                        int64_t bytes_after) {
  Json fields = {{"output", path.string()},           {"bytes_before", bytes_before},
                 {"bytes_after", bytes_after},        {"opset", result.module.opsets.at("")},
                 {"layers", result.layers_by_method}, {"kept", result.kept},
                 {"overflowing", result.overflowing}, {"calibrated", result.calibrated},
                 {"held_out", result.held_out}};
  std::string text = str("Wrote {}: {} -> {}\n{}", file_label(path), in_bytes(bytes_before),
                         in_bytes(bytes_after), describe_layers(result));
  if (!result.agreement.outputs.empty()) {
    text += describe_speed(result, fields);
    text += describe_accuracy(result, fields);
    text += describe_worst_layers(result, fields);
  }
  return make_report(text, fields);
}

}  // namespace onnxkit
