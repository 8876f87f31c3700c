#include "passes/propagate.hpp"

#include <numeric>

#include "core/strided.hpp"
#include "ops/apply.hpp"

namespace onnxkit {
namespace {

/// Lists of sizes, axes and scales are short. Anything longer is a weight, and stays unread.
constexpr int64_t kSmall = 64;

bool is_small(const Fact& fact) {
  const auto shape = fact.type.static_shape();
  return shape && element_count(*shape) <= kSmall;
}

bool holds_sizes(const Fact& fact) { return (kIntegers | kBool).contains(fact.type.dtype); }

template <class Predicate>
bool all_inputs(const Inference& inference, size_t first, const Predicate& holds) {
  for (size_t i = first; i < inference.input_count(); ++i) {
    if (inference.has(i) && !holds(inference.fact(i))) return false;
  }
  return true;
}

bool is_constant(const Fact& fact) { return fact.constant.has_value(); }

/// Evaluates the node on `inputs`, and on constants for the inputs beyond those.
std::vector<Value> evaluate_with(const Operator& op, Inference& inference,
                                 std::vector<Value> inputs) {
  for (size_t i = inputs.size(); i < inference.input_count(); ++i) {
    inputs.push_back(inference.has(i) ? inference.constant(i).value() : Value());
  }
  Context context;
  return evaluate(op, inference.node, arguments_of(inputs), context);
}

void evaluate_constants(const Operator& op, Inference& inference) {
  std::vector<Value> results;
  try {
    results = evaluate_with(op, inference, {});
  } catch (const Error&) {
    // Data may be missing or an index wrong. Running reports that; describing the model need not.
    return;
  }
  for (size_t i = 0; i < results.size(); ++i) inference.outputs[i] = Fact::of(results[i]);
}

/// Runs the operator on the elements' positions, to see where each one ends up.
void move_elements(const Operator& op, Inference& inference) {
  Dims pool;
  std::vector<Value> inputs;
  for (size_t i = 0; i < std::min(op.data_inputs, inference.input_count()); ++i) {
    Tensor positions(DType::Int64, inference.type(i).static_shape().value());
    std::iota(positions.as<int64_t>().begin(), positions.as<int64_t>().end(), pool.size());
    std::ranges::copy(inference.elements(i), std::back_inserter(pool));
    inputs.emplace_back(positions);
  }
  const std::vector<Value> results = evaluate_with(op, inference, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    inference.outputs[i].elements = permuted(pool, to_vector<int64_t>(results[i].tensor()));
  }
}

void compute_elements(const Operator& op, Inference& inference) {
  const Shape shape = inference.outputs[0].type.static_shape().value();
  std::vector<Dims> operands(element_count(shape));
  for (size_t i = 0; i < inference.input_count() && inference.has(i); ++i) {
    const Dims elements = inference.elements(i);
    const Walker walker(
        shape,
        {dense_strides(shape), broadcast_strides(inference.type(i).static_shape().value(), shape)});
    walker.walk([&](const Walker::Run& run) {
      for (int64_t k = 0; k < run.length; ++k)
        operands[run.at(0, k)].push_back(elements[run.at(1, k)]);
    });
  }
  Dims& results = inference.outputs[0].elements.emplace();
  for (const Dims& arguments : operands) {
    std::optional<Dim> result;
    try {
      result = op.on_sizes(inference.node, arguments);
    } catch (const Error&) {
      // Sizes refuse to overflow, where tensors wrap around.
      result.reset();
    }
    results.push_back(result ? *result : Dim::unknown_integer());
  }
}

}  // namespace

void propagate_values(const Operator& op, Inference& inference) {
  const bool computable = !op.is(Static) && !op.is(Random) && !op.is(Dynamic) &&
                          all_inputs(inference, 0, is_small) &&
                          std::ranges::all_of(inference.outputs, is_small);
  if (computable && all_inputs(inference, 0, is_constant)) return evaluate_constants(op, inference);

  const bool symbolic = !all_inputs(inference, 0, [](const Fact& fact) { return !fact.elements; });
  if (computable && symbolic && all_inputs(inference, 0, holds_sizes) &&
      std::ranges::all_of(inference.outputs, holds_sizes)) {
    if (op.is(View)) {
      inference.outputs[0].elements = inference.elements(0);
    } else if (op.data_inputs > 0 && all_inputs(inference, op.data_inputs, is_constant)) {
      move_elements(op, inference);
    } else if (op.on_sizes) {
      compute_elements(op, inference);
    }
  }
  for (Fact& output : inference.outputs) {
    if (const auto value = settled_value(output)) output = Fact::of(Weight(*value));
  }
}

}  // namespace onnxkit
