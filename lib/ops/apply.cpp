#include "ops/apply.hpp"

#include "core/text.hpp"
#include "ops/copies.hpp"

namespace onnxkit {
namespace {

void check_count(size_t count, Arity arity, std::string_view noun) {
  if (count >= arity.least && count <= arity.most) return;
  const bool too_few = count < arity.least;
  fail("it has {}, but {} {}", plural(count, noun), too_few ? "needs at least" : "takes at most",
       too_few ? arity.least : arity.most);
}

void check_arity(const Operator& op, const Node& node) {
  check_count(node.inputs().size(), op.inputs, "input");
  check_count(node.outputs().size(), op.outputs, "output");
  // Control flow has optional inputs ahead of required ones, and checks them itself.
  for (size_t i = 0; i < op.inputs.least && node.subgraphs.empty(); ++i) {
    require(node.input(i) != nullptr, "input {} is missing", i);
  }
}

bool is_narrow(const Operator& op, const Value& value) {
  if (!value.is_tensor()) return false;
  const DType dtype = value.tensor().dtype();
  return widened(dtype) != dtype && !op.unwidened.contains(dtype);
}

bool must_widen(const Operator& op, const Call& call) {
  const auto narrow = [&](const Value& value) { return is_narrow(op, value); };
  return op.is(Widens) &&
         (std::ranges::any_of(call.inputs, narrow) || std::ranges::any_of(call.outputs, narrow));
}

bool has_no_elements(const Call& call) {
  return std::ranges::all_of(call.outputs, [](const Value& value) {
    return value.is_tensor() && value.tensor().size() == 0;
  });
}

void evaluate_as_given(const Operator& op, const Call& call) {
  if (op.prepare) return op.prepare(call)();
  if (op.load) return op.load(call.node)(call);
  op.evaluate(call);
}

void evaluate_widened(const Operator& op, const Call& call) {
  std::vector<Value> inputs(call.inputs.begin(), call.inputs.end());
  std::vector<Value> outputs(call.outputs.begin(), call.outputs.end());
  for (Value& value : inputs) {
    if (!is_narrow(op, value)) continue;
    Tensor wide = uninitialized(widened(value.tensor().dtype()), value.tensor().shape());
    cast_in_parts(value.tensor(), wide, call.context.engine);
    value = std::move(wide);
  }
  for (Value& value : outputs) {
    if (is_narrow(op, value))
      value = uninitialized(widened(value.tensor().dtype()), value.tensor().shape());
  }
  evaluate_as_given(op, {call.node, arguments_of(inputs), outputs, call.context});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_narrow(op, call.outputs[i])) {
      cast_in_parts(outputs[i].tensor(), call.out(i), call.context.engine);
    } else {
      call.outputs[i] = std::move(outputs[i]);
    }
  }
}

std::vector<const Fact*> fill_facts(const Node& node, Inputs inputs, std::vector<Fact>& facts) {
  std::vector<const Fact*> given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.input(i) != nullptr) given[i] = &(facts[i] = Fact::of(inputs[i]));
  }
  return given;
}

}  // namespace

bool apply_shape_rule(const Operator& op, Inference& inference) {
  check_arity(op, inference.node);
  inference.expect_type(0, op.types);
  try {
    op.infer(inference);
  } catch (const Inference::UnknownRank&) {
    return false;
  }
  return true;
}

std::optional<Tensor> settled_value(const Fact& fact) {
  const auto shape = fact.type.static_shape();
  const auto numbers = fact.elements ? to_numbers(*fact.elements) : std::nullopt;
  if (!shape || !numbers) return std::nullopt;
  return cast(tensor_of(*shape, *numbers), fact.type.dtype);
}

void evaluate_into(const Operator& op, const Call& call) {
  if (has_no_elements(call)) return;
  if (must_widen(op, call)) return evaluate_widened(op, call);
  evaluate_as_given(op, call);
}

Launch prepare(const Operator& op, const Call& call) {
  if (op.prepare && !has_no_elements(call) && !must_widen(op, call)) return op.prepare(call);
  if (op.load && !has_no_elements(call))
    return [loaded = op.load(call.node), call] { loaded(call); };
  return [&op, call] { evaluate_into(op, call); };
}

InferenceOnValues::InferenceOnValues(const Operator& op, const Node& node, Inputs inputs)
    : facts_(inputs.size()), inference_(node, fill_facts(node, inputs, facts_), nullptr) {
  apply_shape_rule(op, inference_);
}

std::vector<Value> evaluate(const Operator& op, const Node& node, Inputs inputs, Context& context) {
  std::vector<Value> outputs(node.outputs().size());
  if (op.is(Dynamic)) {
    check_arity(op, node);
    evaluate_as_given(op, {node, inputs, outputs, context});
    return outputs;
  }

  const InferenceOnValues inferred(op, node, inputs);
  const std::vector<Fact>& facts = inferred->outputs;
  if (op.is(Static))
    return {facts[0].constant ? facts[0].constant->load() : settled_value(facts[0]).value()};
  if (op.is(View)) {
    outputs[0] = Call{node, inputs, outputs, context}.take(0);
    if (outputs[0].is_tensor())
      outputs[0] = outputs[0].tensor().reshaped(facts[0].type.static_shape().value());
    return outputs;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (auto shape = facts[i].type.static_shape()) {
      outputs[i] = uninitialized(facts[i].type.dtype, std::move(*shape));
    }
  }
  evaluate_into(op, {node, inputs, outputs, context});
  // An output that the operator assigned is still in the widened type.
  for (size_t i = 0; op.is(Widens) && i < outputs.size(); ++i) {
    if (outputs[i].is_tensor()) outputs[i] = cast(outputs[i].tensor(), facts[i].type.dtype);
  }
  return outputs;
}

}  // namespace onnxkit
