// What verifying a rewritten model has shown.
#include "core/text.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit {

std::string describe_verdict(const Verdict& verdict, Json& fields) {
  fields["verified"] = !verdict.sizes.empty();
  if (verdict.sizes.empty()) return "Unverified.\n";
  Strings sizes;
  for (const Sizes& choice : verdict.sizes) {
    if (!choice.empty()) sizes.push_back(describe(choice));
  }
  const std::string on = str("on {} inputs{}", verdict.is_seeded ? "seeded" : "the given",
                             sizes.empty() ? "" : " (" + join(sizes, "; ") + ")");
  std::string left_out;
  for (const auto& [choice, why] : verdict.left_out) {
    left_out += str("Not verified at {}, where the original cannot serve as a check: {}\n",
                    describe(choice), why);
    fields["unverified_sizes"].push_back({{"sizes", choice}, {"reason", why}});
  }
  if (verdict.losses.empty()) return str("Verified {}.\n{}", on, left_out);
  Table table("lrrr", {"Output", "Max error", "Of its range", "Cosine"});
  for (const auto& [output, max_abs, relative, cosine] : verdict.losses) {
    table.add(std::isnan(cosine) ? Strings{output, "differs"}
                                 : Strings{output, str("{:.3g}", max_abs),
                                           str("{:.2g}%", 100 * relative), str("{:.6f}", cosine)});
    fields["errors"].push_back({{"output", output}, {"max_abs", max_abs}, {"cosine", cosine}});
  }
  return str("Accuracy {}:\n{}{}", on, table.text("  "), left_out);
}

}  // namespace onnxkit
