#include "passes/translation.hpp"

#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "passes/facts.hpp"

namespace onnxkit {

Term operator+(Term a, Term b) {
  if (!a || !b) return a ? a : b;
  return a.owner->op("Add", {a, b});
}
Term operator-(Term a, Term b) { return a.owner->op("Sub", {a, b}); }
Term operator*(Term a, Term b) { return a.owner->op("Mul", {a, b}); }
Term operator/(Term a, Term b) { return a.owner->op("Div", {a, b}); }

Translation::Translation(const Node& call, int64_t opset) : node(call), opset_(opset) {
  // The first with Range, negative axes, and Clip as it is today.
  needs(11);
  function_->op = call.op;
  Graph& body = function_->body;
  for (size_t i = 0; i < call.inputs().size(); ++i) body.inputs.push_back(&body.add_edge("input"));
}

const Edge& Translation::given(size_t input) const {
  require(has(input), "input {} is missing", input);
  return *node.input(input);
}

Term Translation::in(size_t input) {
  given(input);
  return optional(input);
}

Term Translation::optional(size_t input) {
  return {this, has(input) ? function_->body.inputs[input] : nullptr};
}

DType Translation::dtype(size_t input) const {
  const Type& type = given(input).type;
  require(type.is_tensor() && type.dtype != DType::Undefined, "the type of input {} is not known",
          input);
  return type.dtype;
}

const Dims& Translation::shape(size_t input) const {
  const Type& type = given(input).type;
  require(type.is_tensor() && type.shape, "the rank of input {} is not known", input);
  return *type.shape;
}

const Dim& Translation::dim(size_t input, int64_t axis) const {
  return shape(input)[normal_axis(axis, rank(input))];
}

int64_t Translation::size(size_t input, int64_t axis) const {
  const Dim& size = dim(input, axis);
  require(size.is_number(), "axis {} of input {} must have a fixed size", axis, input);
  return size.number();
}

Weight Translation::weight(size_t input) const {
  const Edge& edge = given(input);
  if (edge.constant) return *edge.constant;
  // A table of embeddings that is tied to a product has that one's weights, in another shape.
  const Node* reshape = made_by(&edge, "Reshape");
  const auto shape = edge.type.static_shape();
  require(reshape != nullptr && shape && reshape->input(0)->constant, "input {} must be a constant",
          input);
  const Weight source = *reshape->input(0)->constant;
  return Weight::stored(source.dtype(), *shape, [source] { return source.bytes(); });
}

bool Translation::is_single(size_t input) const {
  const auto sizes = given(input).type.static_shape();
  return sizes && element_count(*sizes) == 1;
}

bool Translation::wants(size_t output) const {
  return output < node.outputs().size() && !node.output(output).name.empty();
}

Attributes Translation::attributes_without(std::initializer_list<std::string_view> names) const {
  Attributes rest = node.attributes;
  for (const std::string_view name : names) rest.erase(name);
  return rest;
}

Terms Translation::op_with_outputs(size_t count, std::string_view name, const Terms& inputs,
                                   Attributes attributes) {
  std::vector<Edge*> edges;
  for (const Term& input : inputs) edges.push_back(input.edge);
  while (!edges.empty() && edges.back() == nullptr) edges.pop_back();
  Node& added = function_->body.add_node(std::string(name), opset_, edges);
  const std::string label = str("{}_{}", name, function_->body.nodes().size());
  // Other runtimes refuse two nodes of one name, and only the call's own name tells these apart.
  if (!node.name.empty()) added.name = label;
  added.attributes = std::move(attributes);
  Terms outputs;
  for (size_t i = 0; i < count; ++i)
    outputs.push_back({this, &added.add_output(str("{}_output_{}", label, i))});
  return outputs;
}

Term Translation::op(std::string_view name, const Terms& inputs, Attributes attributes) {
  return op_with_outputs(1, name, inputs, std::move(attributes)).front();
}

Term Translation::constant(const Weight& value) {
  Graph& body = function_->body;
  return {this, &body.add_initializer(str("constant_{}", body.edges().size()), value)};
}

Term Translation::number(double value, DType type) {
  return constant(onnxkit::cast(scalar_of(value), type));
}

Term Translation::cast(Term x, DType to) {
  return op("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
}

Terms Translation::split(Term x, int64_t axis, const Ints& sizes) {
  if (opset_ >= 13)
    return op_with_outputs(sizes.size(), "Split", {x, integers(sizes)}, {{"axis", axis}});
  return op_with_outputs(sizes.size(), "Split", {x}, {{"axis", axis}, {"split", sizes}});
}

Term Translation::unsqueeze(Term x, const Ints& axes) {
  return opset_ >= 13 ? op("Unsqueeze", {x, integers(axes)})
                      : op("Unsqueeze", {x}, {{"axes", axes}});
}

Term Translation::list_of(Terms scalars) {
  for (Term& scalar : scalars) scalar = unsqueeze(scalar, {0});
  return concat(scalars, 0);
}

Term Translation::reduce(std::string_view name, Term x, const Ints& axes, bool keeps_axes) {
  const Attribute keep{"keepdims", int64_t{keeps_axes}};
  if (opset_ >= (name == "ReduceSum" ? 13 : 18)) return op(name, {x, integers(axes)}, {keep});
  return op(name, {x}, {{"axes", axes}, keep});
}

Term Translation::length(Term x, int64_t axis) {
  return op("Gather", {op("Shape", {x}), constant(scalar_of(axis))});
}

Term Translation::count_to(Term end) {
  return op("Range", {number(0, DType::Int64), end, number(1, DType::Int64)});
}

std::shared_ptr<const Function> Translation::finish(const Terms& results) {
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const bool is_made = i < results.size() && results[i];
    require(is_made || !wants(i), "output {} is not supported", i);
    // A body cannot leave a gap among its outputs.
    function_->body.add_output(*results[is_made ? i : 0].edge, {"output"});
  }
  function_->opsets[""] = opset_;
  return function_;
}

}  // namespace onnxkit
