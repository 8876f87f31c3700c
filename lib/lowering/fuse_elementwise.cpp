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
    return {{{Instruction::Apply, 0, 0, *unary}, {node.input(0)}, &node.output()}};
  const auto binary = binaries.find(node.op);
  const bool fits = binary != binaries.end() && node.opset >= 7 && node.inputs().size() == 2 &&
                    is_float32(*node.input(0)) && is_float32(*node.input(1));
  if (!fits) return std::nullopt;
  return {{{binary->second, 0}, node.inputs(), &node.output()}};
}

void emit(const Expression& expression) {
  Node& root = *expression.steps.back().result->producer;
  const auto prepare = [instructions = expression.numbered()](const Call& call) -> Launch {
    std::vector<Tensor> inputs;
    for (const Value& input : call.inputs) inputs.push_back(input.tensor());
    return [formula = Formula(instructions, inputs, call.out()),
            &pool = call.context.engine.pool()] { formula.run(pool); };
  };
  replace_node(root,
               add_kernel(root, expression.steps.size() == 1 ? root.op : "Formula",
                          expression.inputs(), {.infer = infer_broadcast, .prepare = prepare}));
}

}  // namespace

void fuse_formulas(Lowering& lowering) {
  std::unordered_map<const Edge*, Expression> open;
  std::vector<const Edge*> order;
  lowering.for_each_node([&](Node& node) {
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
