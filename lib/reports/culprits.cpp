#include "reports/culprits.hpp"

#include <cmath>

#include "core/text.hpp"
#include "reports/json.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

std::string percent(double error) {
  return std::isinf(error) ? "not finite" : str("{:.3g}%", 100 * error);
}

std::string remark_on(const Culprit& culprit) {
  // A layer with all its quantisers has fewer.
  constexpr int64_t kManyNodes = 8;
  const Statistics& got = culprit.actual;
  const Statistics& wanted = culprit.expected;
  if (culprit.overflows())
    return str("{} overflows: the values reach {:.3g}", culprit.dtype,
               std::max(-wanted.min, wanted.max));
  if (culprit.nodes > kManyNodes)
    return str("or another of {} nodes with no matched tensor between them", culprit.nodes);
  if (culprit.node->op == "QuantizeLinear" && got.max - got.min < 0.75 * (wanted.max - wanted.min))
    return str("clips [{:.3g}, {:.3g}] to [{:.3g}, {:.3g}]", wanted.min, wanted.max, got.min,
               got.max);
  return "";
}

}  // namespace

std::string describe_blame(const Blame& blame, Json& fields) {
  fields["first_divergence"] = nullptr;
  fields["culprits"] = Json::array();
  std::string text;
  if (const Edge* first = blame.first_divergence) {
    const Node& node = *first->producer;
    text = str("The first tensor to diverge is {}, from node {} ({}).\n", quote(first->name),
               quote(label_of(node)), printable(node.op));
    fields["first_divergence"] = {
        {"node", label_of(node)},
        {"tensor", first->name},
        {"max_abs", blame.max_abs_there ? Json(*blame.max_abs_there) : Json()}};
  }
  if (blame.culprits.empty()) return text;
  Table table("llrrl", {"Node", "Operator", "Own error", "At the outputs", ""});
  for (const Culprit& culprit : blame.culprits) {
    table.add({label_of(*culprit.node), culprit.node->op, percent(culprit.error),
               percent(culprit.output_error), remark_on(culprit)});
    fields["culprits"].push_back({{"node", label_of(*culprit.node)},
                                  {"op", culprit.node->op},
                                  {"tensor", culprit.tensor->name},
                                  {"nodes", culprit.nodes},
                                  {"error", culprit.error},
                                  {"output_error", culprit.output_error},
                                  {"overflow", culprit.overflows()}});
  }
  return str("{}The nodes that add most error, when given the first model's values:\n{}", text,
             table.text("  "));
}

}  // namespace onnxkit
