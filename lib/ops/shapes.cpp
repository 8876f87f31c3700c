// Operators that read or change a shape, and leave the elements where they are.
#include "ops/axes.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

void infer_shape(Inference& in) {
  in.outputs[0].type = {DType::Int64, Dims{Dim::unknown()}};
  const int64_t rank = in.rank(0);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(in.node.integer("start", 0));
  const int64_t end = std::max(start, clamped(in.node.integer("end", rank)));
  in.set_shape(0, {end - start});
  in.outputs[0].elements = Dims(in.shape(0).begin() + start, in.shape(0).begin() + end);
}

void infer_size(Inference& in) {
  in.outputs[0].type = {DType::Int64, Dims{}};
  in.outputs[0].elements = Dims{product(in.shape(0))};
}

/// What happens when a single input size makes `target[axis]` zero.
enum class IfZero : std::uint8_t { CopiesZero, Fails, CopiesAnother };

IfZero if_zero(const Dims& input, const Dims& target, size_t axis) {
  Assumptions of_the_trials;
  std::set<std::string> names;
  target[axis].collect_names(names);
  IfZero worst = IfZero::CopiesZero;
  for (const std::string& name : names) {
    const auto vanishes = [&](const Dim& size) { return size.substituted({{name, 0}}) == 0; };
    try {
      if (!vanishes(target[axis]) || !vanishes(product(input))) return IfZero::CopiesAnother;
      if (vanishes(input[axis])) continue;
      // A shape that is not empty cannot hold an input that is.
      if (std::ranges::count(target, Dim(-1)) > 0 || std::ranges::count_if(target, vanishes) > 1)
        return IfZero::CopiesAnother;
      worst = IfZero::Fails;
    } catch (const Error&) {
      return IfZero::CopiesAnother;
    }
  }
  return worst;
}

/// Whether only a name that is zero can make the size zero.
bool needs_a_zero_to_vanish(const Dim& size) {
  Assumptions of_the_trial;
  return size.mapped([](const Dim& name) { return name + 1; }).lowest() > 0;
}

/// Whether a computed size may be taken as it is, although a zero would mean "copy".
bool assume_no_copy(const Inference& in, const Dims& target, size_t axis) {
  const Dim& size = target[axis];
  if (!size.is_known() || in.graph == nullptr) return false;
  const std::optional<Dims>& input = in.type(0).shape;
  const IfZero outcome = input ? if_zero(*input, target, axis) : IfZero::CopiesAnother;

  if (outcome == IfZero::CopiesZero && needs_a_zero_to_vanish(size)) return true;
  const Dim least = input && (*input)[axis].is_known() ? min((*input)[axis], 1) : 1;
  return in.graph->grant(in.node, {Condition::AtMost, least, size},
                         outcome != IfZero::CopiesAnother);
}

/// What one entry of Reshape's target, other than -1, stands for.
Dim reshaped_size(Inference& in, const Dims& target, size_t axis) {
  const Dim& size = target[axis];
  require(size.highest() >= -1, "{} is not a valid size", size);
  if (size.lowest() < 0) return Dim::unknown();
  if (size.lowest() > 0 || in.node.flag("allowzero")) return size;

  // A zero copies the input's size.
  const std::optional<Dims>& input = in.type(0).shape;
  if (size == 0 && !input) return Dim::unknown();
  if (input && axis >= input->size()) {
    require(assume_different(size, 0), "a size of 0 copies axis {}, which the shape {} lacks", axis,
            *input);
    return size;
  }
  if (input && (size == 0 || size == (*input)[axis])) return (*input)[axis];
  return assume_no_copy(in, target, axis) ? size : Dim::unknown();
}

void infer_reshape(Inference& in) {
  in.expect_type(1, {DType::Int64});
  require(!in.has(1) || in.rank(1) == 1, "the new shape must be a list");
  const Dims target = in.has(1) ? in.elements(1) : to_dims(in.node.attributes.get<Ints>("shape"));
  require(std::ranges::count(target, Dim(-1)) <= 1, "the new shape {} has more than one -1",
          target);
  Dims shape;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    shape.push_back(target[axis] == -1 ? Dim(1) : reshaped_size(in, target, axis));
  }

  const Dim count = in.type(0).shape ? product(in.shape(0)) : Dim::unknown();
  if (const auto rest = std::ranges::find(target, Dim(-1)); rest != target.end()) {
    const Dim others = product(shape);
    require(others != 0, "the -1 in {} could be any size, because another size is 0", target);
    shape[rest - target.begin()] = floor_div(count, others);
  }
  if (!assume_equal(product(shape), count))
    fail("{} cannot be reshaped to {}", in.shape(0), target);
  in.set_shape(0, shape);
}

void infer_flatten(Inference& in) {
  in.set_shape(0, unknown_dims(2));
  const std::span shape(in.shape(0));
  int64_t axis = in.node.integer("axis", 1);
  if (axis != in.rank(0)) axis = normal_axis(axis, in.rank(0));
  in.set_shape(0, {product(shape.first(axis)), product(shape.subspan(axis))});
}

void infer_squeeze(Inference& in) {
  const Dims& input = in.shape(0);
  const auto given = in.integers(1, "axes");
  if (!given)
    return in.set_shape(
        0, unknown_dims(std::max<int64_t>(in.rank(0) - std::ssize(in.elements(1)), 0)));
  const Ints axes = normal_axes(*given, in.rank(0));
  Dims shape;
  for (int64_t axis = 0; axis < in.rank(0); ++axis) {
    const Dim& size = input[axis];
    // With no axes, every size of 1 goes, so the rank depends on the open sizes.
    if (axes.empty() && size != 1 && !differ(size, 1)) return;
    if (axes.empty() ? size != 1 : !contains(axes, axis)) {
      shape.push_back(size);
    } else {
      require(assume_equal(size, 1), "axis {} of {} does not have size 1", axis, input);
    }
  }
  in.set_shape(0, shape);
}

void infer_unsqueeze(Inference& in) {
  require(in.has(1) || in.node.attributes.has("axes"), "its axes are missing");
  const auto given = in.integers(1, "axes");
  if (!given) return in.set_shape(0, unknown_dims(in.rank(0) + in.elements(1).size()));
  Ints axes = normal_axes(*given, in.rank(0) + std::ssize(*given));
  std::ranges::sort(axes);
  Dims shape = in.shape(0);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  in.set_shape(0, shape);
}

}  // namespace

Operators shape_operators() {
  return {
      {.name = "Shape", .traits = Static, .infer = infer_shape},
      {.name = "Size", .traits = Static, .infer = infer_size},
      {.name = "Identity",
       .traits = View,
       .infer = [](Inference& in) { in.outputs[0].type = in.type(0); }},
      {.name = "Reshape", .inputs = {1, 2}, .traits = View, .infer = infer_reshape},
      {.name = "Flatten", .traits = View, .infer = infer_flatten},
      {.name = "Squeeze", .inputs = {1, 2}, .traits = View, .infer = infer_squeeze},
      {.name = "Unsqueeze", .inputs = {1, 2}, .traits = View, .infer = infer_unsqueeze},
  };
}

}  // namespace onnxkit
