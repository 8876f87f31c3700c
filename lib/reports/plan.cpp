// The steps that a run would take.
#include "core/text.hpp"
#include "ops/table.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

class PlanReport {
 public:
  Report of(const Program& program) {
    const Json steps = add(program.plan(), "");
    std::string text = str("{}{} in each run; {} more only when sizes change\n", table_.text(),
                           plural(count_, "step"), with_commas(lasting_));
    if (!slow_.empty()) text += "\n" + slow_table();
    const Strings guards = describe_guards(program.graph());
    if (!guards.empty()) text += str("\nChecked before a run:\n  {}\n", join(guards, "\n  "));
    return make_report(text, {{"plan", steps}, {"guards", guards}});
  }

 private:
  Json add(const Plan& plan, const std::string& indent) {
    Json steps = Json::array();
    lasting_ += static_cast<int64_t>(plan.lasting_steps);
    for (const Plan::Step& step : std::span(plan.steps).subspan(plan.lasting_steps)) {
      // A view costs nothing.
      if (step.op->is(View)) continue;
      const Node& node = *step.node;
      const std::string type = plan.relies_on_facts ? to_string(node.output().type) : "";
      table_.add({indent + label_of(node), node.op, kernel_name(node), type});
      ++count_;
      Json& entry = steps.emplace_back(
          Json{{"name", label_of(node)}, {"op", node.op}, {"kernel", kernel_name(node)}});
      if (node.kernel == nullptr && !node.why_slow.empty()) {
        entry["why_slow"] = node.why_slow;
        slow_.push_back(&node);
      }
      for (size_t i = 0; i < step.bodies.size(); ++i) {
        const std::string& name = node.subgraphs[i].name;
        table_.add({str("{}  {}:", indent, name)});
        entry["bodies"][name] = add(step.bodies[i], indent + "    ");
      }
    }
    return steps;
  }

  std::string slow_table() const {
    Table table("lll", {"On a slow path", "Operator", "Because"});
    for (const Node* node : slow_) table.add({label_of(*node), node->op, node->why_slow});
    return table.text();
  }

  Table table_{"llll", {"Step", "Operator", "Kernel", "Result"}};
  std::vector<const Node*> slow_;
  int64_t count_ = 0;
  int64_t lasting_ = 0;
};

}  // namespace

Report plan_report(Module module, const Execution& execution) {
  return PlanReport().of(Executor(std::move(module), execution).usual_program());
}

}  // namespace onnxkit
