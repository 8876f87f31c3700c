// What verifying a rewritten model has shown.
#include "core/text.hpp"
#include "reports/agreement.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit {
namespace {

std::string_view kind_of_inputs(const Verdict& verdict) {
  if (!verdict.is_given) return "seeded";
  return verdict.is_seeded ? "partly seeded" : "the given";
}

std::string caveat_on_loss(const Verdict& verdict) {
  constexpr int64_t kEnoughAnswers = 100;
  constexpr std::string_view kAdvice = "Measure it with diff --run --each FOLDER.";
  if (verdict.is_seeded)
    return str("The loss on real data is not known, and may be far larger. {}\n", kAdvice);
  const auto has_few_answers = [](const OutputAgreement& output) {
    return output.top1() && output.decisions < kEnoughAnswers;
  };
  if (std::ranges::none_of(verdict.agreement.outputs, has_few_answers)) return "";
  return str("So few answers say little about how often one changes. {}\n", kAdvice);
}

}  // namespace

std::string describe_verdict(const Verdict& verdict, Json& fields) {
  fields["verified"] = !verdict.sizes.empty();
  if (verdict.sizes.empty()) return "Unverified.\n";
  Strings sizes;
  for (const Sizes& choice : verdict.sizes) {
    if (!choice.empty()) sizes.push_back(describe(choice));
  }
  const std::string on = str("on {} inputs{}", kind_of_inputs(verdict),
                             sizes.empty() ? "" : " (" + join(sizes, "; ") + ")");
  std::string left_out;
  for (const auto& [choice, why] : verdict.left_out) {
    left_out += str("Not verified at {}, where the original cannot serve as a check: {}\n",
                    describe(choice), why);
    fields["unverified_sizes"].push_back({{"sizes", choice}, {"reason", why}});
  }
  if (verdict.agreement.outputs.empty()) return str("Verified {}.\n{}", on, left_out);
  fields["seeded"] = verdict.is_seeded;
  return str("Loss {}:\n{}{}{}", on, describe_agreement(verdict.agreement, fields), left_out,
             caveat_on_loss(verdict));
}

}  // namespace onnxkit
