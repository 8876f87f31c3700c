#include "ops/operator.hpp"

#include "core/limits.hpp"

namespace onnxkit {
namespace {

/// No list of sizes or axes is longer, and a hostile length should not be allocated.
constexpr int64_t kLongestList = 1 << 16;

std::string describe_input(const Node& node, size_t index) {
  const Edge* edge = node.input(index);
  return edge != nullptr ? "input " + quote(edge->name) : str("input {}", index);
}

}  // namespace

Inference::Inference(const Node& subject, std::vector<const Fact*> inputs,
                     GraphInference* whole_graph)
    : node(subject),
      graph(whole_graph),
      outputs(subject.outputs().size()),
      inputs_(std::move(inputs)) {
  if (!has(0)) return;
  for (Fact& output : outputs) output.type.dtype = dtype(0);
}

const Fact& Inference::fact(size_t input) const {
  require(has(input), "input {} is missing", input);
  return *inputs_[input];
}

const Dims& Inference::shape(size_t input) const {
  const Type& given = type(input);
  if (!given.is_tensor()) fail("{} must be a tensor, not {}", describe_input(node, input), given);
  if (!given.shape) throw UnknownRank();
  return *given.shape;
}

std::optional<Tensor> Inference::constant(size_t input) {
  const std::optional<Weight>& known = fact(input).constant;
  if (known) values_read_.push_back(input);
  lacked_a_value_ = lacked_a_value_ || !known;
  return known ? std::optional(known->load()) : std::nullopt;
}

Dims Inference::elements(size_t input) {
  const std::optional<Dims>& symbolic = fact(input).elements;
  if (symbolic && std::ranges::all_of(*symbolic, &Dim::is_known)) return *symbolic;
  if (const auto known = constant(input)) return to_dims(to_vector<int64_t>(*known));
  if (symbolic) return *symbolic;
  const Dim count = product(shape(input));
  if (!count.is_number() || count.number() > kLongestList) throw UnknownRank();
  Dims unknowns(count.number());
  std::ranges::generate(unknowns, Dim::unknown_integer);
  return unknowns;
}

std::optional<Ints> Inference::integers(size_t input, std::string_view attribute) {
  if (!has(input)) return node.integers(attribute);
  expect_type(input, kIntegers);
  if (type(input).shape && product(shape(input)) == 0) return Ints{};
  const auto known = constant(input);
  return known ? std::optional(to_vector<int64_t>(*known)) : std::nullopt;
}

void Inference::expect_type(size_t input, TypeSet allowed) const {
  if (!has(input) || dtype(input) == DType::Undefined || allowed.contains(dtype(input))) return;
  fail("{} cannot be of type {}", describe_input(node, input), dtype(input));
}

void Inference::expect_same_type(size_t first, size_t last) const {
  std::optional<size_t> typed;
  for (size_t i = first; i < std::min(last, input_count()); ++i) {
    if (!has(i) || dtype(i) == DType::Undefined) continue;
    if (typed && dtype(i) != dtype(*typed)) {
      fail("{} is {}, but {} is {}", describe_input(node, *typed), dtype(*typed),
           describe_input(node, i), dtype(i));
    }
    typed = i;
  }
}

void Inference::expect_shape(size_t input, const Dims& wanted) const {
  if (!has(input) || (type(input).is_tensor() && !type(input).shape)) return;
  const auto fits = [&](const Dim& size, const Dim& other) {
    const bool is_any = !other.is_known() && other.is_symbol() && !is_inherited(other);
    return is_any || assume_equal(size, other);
  };
  if (!std::ranges::equal(shape(input), wanted, fits)) {
    fail("{} needs shape {}, but has {}", describe_input(node, input), wanted, shape(input));
  }
}

bool Inference::is_inherited(const Dim& size) const {
  return std::ranges::any_of(inputs_, [&](const Fact* input) {
    return input != nullptr && input->type.shape &&
           std::ranges::count(*input->type.shape, size) > 0;
  });
}

void Inference::set_dtype(size_t output, DType dtype) {
  if (output < outputs.size()) outputs[output].type.dtype = dtype;
}

void Inference::set_shape(size_t output, Dims shape) {
  require_plausible_rank(shape.size());
  for (const Dim& size : shape) {
    // An input's size was checked where it arose.
    if (size.lowest() >= 0 || is_inherited(size)) continue;
    require(assume_at_most(0, size), "its result would have the shape {}", shape);
  }
  if (output < outputs.size()) outputs[output].type.shape = std::move(shape);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overrides consume the inputs.
std::vector<Value> Context::run(const Graph& /*subgraph*/, std::vector<Value> /*inputs*/) {
  fail("a subgraph cannot run here");
}

Arguments arguments_of(std::span<Value> values) {
  Arguments arguments;
  arguments.reserve(values.size());
  for (Value& value : values) arguments.push_back({&value});
  return arguments;
}

Value Call::take(size_t input) const {
  const Argument& argument = inputs.base()[input];
  if (argument.is_spent && !argument.value->is_tensor()) return std::exchange(*argument.value, {});
  return *argument.value;
}

void Call::refuse_input(size_t input) const {
  require(has(input), "input {} is missing", input);
  fail("expected a tensor, not {}", type_of(inputs[input]));
}

Ints Call::integers(size_t input, std::string_view attribute) const {
  return has(input) ? to_vector<int64_t>(in(input)) : node.integers(attribute);
}

}  // namespace onnxkit
