#include "support/running.hpp"

#include "core/text.hpp"
#include "support/models.hpp"

namespace onnxkit::test {

std::string kernels_in(const Plan& plan) {
  Strings names;
  for (const Plan::Step& step : std::span(plan.steps).subspan(plan.lasting_steps)) {
    if (step.op->is(View)) continue;
    std::string& name =
        names.emplace_back(step.node->kernel ? step.op->kernel_name : step.node->op);
    for (const Plan& body : step.bodies) name += "{" + kernels_in(body) + "}";
  }
  return join(names, " ");
}

std::vector<NamedValue> inputs_of(const Graph& graph, const std::vector<Shape>& shapes) {
  std::vector<NamedValue> inputs;
  for (const Shape& shape : shapes)
    inputs.push_back({graph.inputs.at(inputs.size())->name, random_floats(shape, inputs.size())});
  return inputs;
}

Messages::Messages() {
  set_message_handler([this](Severity severity, std::string_view message) {
    if (severity != Severity::Detail) lines.emplace_back(message);
  });
}

Messages::~Messages() { set_message_handler({}); }

}  // namespace onnxkit::test
