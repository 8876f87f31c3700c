// Element-wise float32 nodes, each joined with the formulas that only it reads.
#include <ranges>
#include <unordered_map>

#include "core/text.hpp"
#include "kernels/formula.hpp"
#include "lowering/epilogue.hpp"
#include "lowering/lowering.hpp"
#include "ops/elementwise.hpp"

namespace onnxkit {
namespace {

/// Instructions whose operands are still edges.
struct Expression {
  struct Step {
    Instruction instruction;
    std::vector<Edge*> operands;
    Edge* result;
  };

  std::vector<Step> steps;

  std::vector<Edge*> inputs() const {
    std::vector<Edge*> found;
    for (const Step& step : steps) {
      for (Edge* operand : step.operands) {
        if (std::ranges::count(steps, operand, &Step::result) == 0 &&
            std::ranges::count(found, operand) == 0)
          found.push_back(operand);
      }
    }
    return found;
  }

  bool fits_kernel() const {
    const std::vector<Edge*> edges = inputs();
    const auto is_array = [](const Edge* edge) {
      return !edge->type.shape || product(*edge->type.shape) != 1;
    };
    return edges.size() + steps.size() <= Formula::kMaxOperands &&
           std::cmp_less_equal(std::ranges::count_if(edges, is_array), Formula::kMaxArrays);
  }

  std::vector<Instruction> numbered() const {
    std::vector<Edge*> operands = inputs();
    const auto number = [&](const Edge* edge) {
      return std::ranges::find(operands, edge) - operands.begin();
    };
    std::vector<Instruction> instructions;
    for (const Step& step : steps) {
      Instruction& instruction = instructions.emplace_back(step.instruction);
      instruction.a = number(step.operands.front());
      instruction.b = number(step.operands.back());
      operands.push_back(step.result);
    }
    return instructions;
  }
};

std::optional<Expression::Step> step_of(const Node& node) {
  static const std::map<std::string_view, Instruction::Operation> binaries = {
      {"Add", Instruction::Add}, {"Sum", Instruction::Add},    {"Sub", Instruction::Sub},
      {"Mul", Instruction::Mul}, {"Div", Instruction::Div},    {"Max", Instruction::Max},
      {"Min", Instruction::Min}, {"PRelu", Instruction::PRelu}};
  if (const auto unary = unary_of(node))
    return {{.instruction = {.operation = Instruction::Apply, .unary = *unary},
             .operands = {node.input(0)},
             .result = &node.output()}};
  const auto binary = binaries.find(node.op);
  const bool fits = binary != binaries.end() && node.opset >= 7 && node.inputs().size() == 2 &&
                    is_float32(*node.input(0)) && is_float32(*node.input(1));
  // PRelu checks more than that its inputs broadcast.
  if (!fits || (node.op == "PRelu" && node.checks_data)) return std::nullopt;
  return {{.instruction = {.operation = binary->second},
           .operands = node.inputs(),
           .result = &node.output()}};
}

struct FormulaKernel {
  static constexpr int kTraits = InPlace;
  Formula formula;
  Strings operators;

  std::string name() const { return str("Formula<{}>", join(operators, ",")); }
  static void infer(Inference& in) { infer_broadcast(in); }

  void evaluate(const Call& call) const {
    std::array<const Tensor*, Formula::kMaxOperands> inputs;
    std::ranges::transform(call.inputs, inputs.begin(), [](const Value& x) { return &x.tensor(); });
    formula.run(std::span(inputs).first(call.inputs.size()), call.out(),
                call.context.engine.pool());
  }
};

void emit(const Expression& expression) {
  Node& root = *expression.steps.back().result->producer;
  FormulaKernel kernel{.formula = {expression.numbered()}};
  for (const Expression::Step& step : expression.steps)
    kernel.operators.push_back(step.result->producer->op);
  const std::string label = expression.steps.size() == 1 ? root.op : "Formula";
  replace_node(root, add_kernel(root, label, expression.inputs(), kernel));
}

}  // namespace

void fuse_elementwise(Lowering& lowering) {
  std::unordered_map<const Edge*, Expression> open;
  std::vector<const Edge*> order;
  lowering.for_each_plain_node([&](Node& node) {
    const auto step = step_of(node);
    if (!step) return;
    Expression expression{{*step}};
    for (const Edge* operand : step->operands) {
      // A smaller operand would be computed anew for each place that it is broadcast to.
      if (!open.contains(operand) || only_reader(*operand) == nullptr ||
          !same_shape(*operand, node.output()))
        continue;
      Expression joined = open.at(operand);
      std::ranges::copy(expression.steps, std::back_inserter(joined.steps));
      if (!joined.fits_kernel()) continue;
      expression = std::move(joined);
      open.erase(operand);
    }
    open.emplace(&node.output(), std::move(expression));
    order.push_back(&node.output());
  });
  // Last to first, so that the edges that an expression reads are still the ones in the graph.
  for (const Edge* result : std::views::reverse(order)) {
    if (open.contains(result)) emit(open.at(result));
  }
}

}  // namespace onnxkit
