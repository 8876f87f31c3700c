// Sequences and optionals.
#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "ops/families.hpp"
#include "ops/joining.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

/// An operator with one output, whose type and value are each a formula.
Operator on_values(std::string_view name, Arity inputs, Type (*type)(const Inference&),
                   Value (*value)(const Call&)) {
  return {.name = name,
          .inputs = inputs,
          .traits = Dynamic,
          .infer = [=](Inference& in) { in.outputs[0].type = type(in); },
          .evaluate = [=](const Call& call) { call.outputs[0] = value(call); }};
}

Type sequence_of(DType dtype) { return Type{dtype}.inside({Container::Sequence}); }
Type sequence_of_input(const Inference& in) { return sequence_of(in.dtype(0)); }

/// `room` is 1 where the end is a position too.
int64_t position_in(const Call& call, size_t input, int64_t room = 0) {
  const int64_t size = std::ssize(call.inputs[0].sequence());
  const int64_t position = call.has(input) ? to_scalar<int64_t>(call.in(input)) : size - 1 + room;
  require(position >= -size && position < size + room,
          "position {} is out of range for a sequence of {}", position, size);
  return position < 0 ? position + size : position;
}

Value construct(const Call& call) {
  for (const Value& item : call.inputs)
    require(item.tensor().dtype() == call.in(0).dtype(), "its inputs differ in type");
  return Sequence(call.inputs.begin(), call.inputs.end());
}

Value insert(const Call& call) {
  const int64_t position = position_in(call, 2, 1);
  Sequence items = std::get<Sequence>(call.take(0));
  if (!items.empty() && items[0].tensor().dtype() != call.in(1).dtype())
    fail("{} does not belong in {}", call.in(1), type_of(items));
  items.insert(items.begin() + position, call.inputs[1]);
  return items;
}

Value erase(const Call& call) {
  const int64_t position = position_in(call, 1);
  Sequence items = std::get<Sequence>(call.take(0));
  items.erase(items.begin() + position);
  return items;
}

/// One that lies in a single stretch of memory needs no copy.
Tensor part_of(const std::shared_ptr<Tensor>& whole, int64_t axis, int64_t first, int64_t count) {
  const AxisSplit around = split_at(whole->shape(), axis);
  if (around.outer != 1 || whole->size() == 0 || whole->dtype() == DType::String)
    return slice_of(*whole, axis, first, count);
  Shape shape = whole->shape();
  shape[axis] = count;
  char* start = raw<char>(*whole) + first * around.inner * element_size(whole->dtype());
  return {whole->dtype(), std::move(shape), start, whole};
}

Value split(const Call& call) {
  const Tensor& x = call.in(0);
  const int64_t axis = normal_axis(call.node.integer("axis", 0), x.rank());
  const int64_t total = x.shape()[axis];
  Ints sizes = call.has(1) ? call.integers(1) : Ints{1};
  if (!call.has(1) || call.in(1).rank() == 0) {
    const int64_t each = sizes[0];
    require(each > 0, "its parts cannot have the size {}", each);
    sizes.assign(total / each, each);
    if (total % each != 0) sizes.push_back(total % each);
  }
  const bool squeezes = !call.has(1) && !call.node.flag("keepdims", true);
  const auto whole = std::make_shared<Tensor>(x);
  Sequence parts;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= total - first, "a size of {} cannot be split as {}", total, sizes);
    Tensor part = part_of(whole, axis, first, size);
    Shape shape = part.shape();
    if (squeezes) shape.erase(shape.begin() + axis);
    parts.emplace_back(part.reshaped(std::move(shape)));
    first += size;
  }
  require(first == total, "a size of {} cannot be split as {}", total, sizes);
  return parts;
}

Type optional_type(const Inference& in) {
  const Type held = in.has(0) ? in.type(0) : in.node.attributes.get<Type>("type");
  return Type{held.dtype, {}, held.containers}.inside({Container::Optional});
}

Value content(const Call& call) {
  require(!call.inputs[0].is_none(), "the optional is empty");
  return call.take(0);
}

}  // namespace

Operators sequence_operators() {
  return {
      on_values(
          "SequenceEmpty", {0},
          [](const Inference& in) {
            return sequence_of(dtype_from_onnx(in.node.integer("dtype", 1)));
          },
          [](const Call&) -> Value { return Sequence{}; }),
      on_values("SequenceConstruct", {1, kMany}, sequence_of_input, construct),
      on_values(
          "SequenceInsert", {2, 3}, [](const Inference& in) { return sequence_of(in.dtype(1)); },
          insert),
      on_values("SequenceErase", {1, 2}, sequence_of_input, erase),
      on_values(
          "SequenceAt", {2}, [](const Inference& in) { return Type{in.dtype(0)}; },
          [](const Call& call) { return call.inputs[0].sequence()[position_in(call, 1)]; }),
      on_values(
          "SequenceLength", {1}, [](const Inference&) { return Type{DType::Int64, Dims{}}; },
          [](const Call& call) -> Value {
            return scalar_of<int64_t>(std::ssize(call.inputs[0].sequence()));
          }),
      on_values("SplitToSequence", {1, 2}, sequence_of_input, split),
      on_values(
          "ConcatFromSequence", {1}, [](const Inference& in) { return Type{in.dtype(0)}; },
          [](const Call& call) -> Value {
            return join_tensors(call.inputs[0].sequence(), call.node.integer("axis"),
                                call.node.flag("new_axis"));
          }),
      on_values("Optional", {0, 1}, optional_type,
                [](const Call& call) { return call.has(0) ? call.take(0) : Value(); }),
      on_values(
          "OptionalHasElement", {0, 1}, [](const Inference&) { return Type{DType::Bool, Dims{}}; },
          [](const Call& call) -> Value {
            return scalar_of(call.has(0) && !call.inputs[0].is_none());
          }),
      on_values(
          "OptionalGetElement", {1},
          [](const Inference& in) {
            return in.type(0).is(Container::Optional) ? in.type(0).element() : in.type(0);
          },
          content),
  };
}

}  // namespace onnxkit
