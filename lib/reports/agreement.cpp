#include "reports/agreement.hpp"

#include "core/text.hpp"
#include "reports/json.hpp"
#include "reports/table.hpp"

namespace onnxkit {

std::string describe_agreement(const Agreement& agreement, Json& fields) {
  // A decoder has dozens of caches beside its one result.
  constexpr size_t kMostRows = 6;
  Table table("lrrrrl", {"Output", "Error", "Same top answer", "Mean cosine", "Worst", "on"});
  for (size_t i = 0; i < agreement.outputs.size(); ++i) {
    const OutputAgreement& output = agreement.outputs[i];
    const auto top1 = output.top1();
    fields["errors"].push_back({{"output", output.name},
                                {"max_abs", output.max_abs},
                                {"cosine", output.worst_cosine},
                                {"mean_cosine", output.mean_cosine()},
                                {"worst_sample", output.worst_sample},
                                {"error", output.error()},
                                {"top1_agreement", top1 ? Json(*top1) : Json()}});
    if (i >= kMostRows) continue;
    table.add(
        {output.name, str("{:.3g}%", 100 * output.error()),
         top1 ? str("{} of {}", with_commas(output.same_decisions), with_commas(output.decisions))
              : "",
         str("{:.6f}", output.mean_cosine()), str("{:.6f}", output.worst_cosine),
         output.worst_sample});
  }
  if (const auto top1 = agreement.top1()) fields["top1_agreement"] = *top1;
  if (agreement.outputs.size() <= kMostRows) return table.text("  ");
  return str("{}  and {} more; the worst cosine of all is {:.6f}\n", table.text("  "),
             agreement.outputs.size() - kMostRows, agreement.worst_cosine());
}

}  // namespace onnxkit
