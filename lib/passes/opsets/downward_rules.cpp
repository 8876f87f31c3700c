// What a node of each version must give up to be one of the version before. Attributes that have
// their defaults, and types that a cast can stand in for, need no rule.
#include <cmath>

#include "core/cast.hpp"
#include "ops/axes.hpp"
#include "passes/facts.hpp"
#include "passes/opsets/step.hpp"

namespace onnxkit {
namespace {

int64_t known_rank(const Edge& edge) {
  require(rank_of(edge) >= 0, "the rank of '{}' is not known", edge.name);
  return rank_of(edge);
}

Tensor constant_input(const OpsetStep& s, size_t input, std::string_view name) {
  require(s.in(input)->constant.has_value(), "its {} must be constant there", name);
  return s.in(input)->constant->load();
}

/// An input that is left out or empty becomes no attribute.
void input_to_list(const OpsetStep& s, size_t input, const std::string& name) {
  if (s.node.input(input) == nullptr) return;
  const Ints values = to_vector<int64_t>(constant_input(s, input, name));
  if (!values.empty()) s.node.attributes.set({name, values});
  s.node.set_input(input, nullptr);
}

void input_to_number(const OpsetStep& s, size_t input, const std::string& name) {
  if (s.node.input(input) == nullptr) return;
  const auto value = to_scalar<double>(constant_input(s, input, name));
  require(std::isnan(value) || static_cast<float>(value) == value, "its {} must be a float32 there",
          name);
  s.node.attributes.set({name, static_cast<float>(value)});
  s.node.set_input(input, nullptr);
}

void refuse_words(const OpsetStep& s, const char* name,
                  std::initializer_list<std::string_view> words) {
  const std::string word = s.node.text(name, "");
  require(std::ranges::count(words, word) == 0, "its {} cannot be {} there", name, word);
}

void gemm_29(const OpsetStep& s) {
  require(known_rank(*s.in(0)) == 2, "it takes only matrices there");
}

void hamming_29(const OpsetStep& s) {
  require(s.node.real("alpha", 0) == 25.F / 46 && s.node.real("beta", 0) == 21.F / 46,
          "it has other factors there");
  for (const char* name : {"alpha", "beta"}) s.node.attributes.erase(name);
}

void scatter_29(const OpsetStep& s) { refuse_words(s, "reduction", {"mean"}); }

void mod_28(const OpsetStep& s) {
  require(s.node.flag("fmod") || !is_float(s.in(0)->type.dtype), "floats need fmod there");
}

void attention_24(const OpsetStep& s) {
  const Edge* mask = s.node.input(3);
  if (mask == nullptr || known_rank(*mask) == 0) return;
  const auto length = [&](size_t input) {
    return known_rank(*s.in(input)) > 1 ? s.in(input)->type.shape->rbegin()[1] : 0;
  };
  require(mask->type.shape->back() == length(1) + (s.node.input(4) != nullptr ? length(4) : 0),
          "its mask must cover all keys there");
}

/// These options are only for results that the older version cannot give.
void drop_float8_options(const OpsetStep& s) {
  const DType result = s.node.output().type.dtype;
  if (result != DType::Float8E8M0) s.node.attributes.erase("round_mode");
  if (!kTinyFloats.contains(result)) s.node.attributes.erase("saturate");
}

void quantiser_23(const OpsetStep& s) {
  const auto scale = static_cast<int64_t>(s.in(1)->type.dtype);
  const char* name = s.node.op == "QuantizeLinear" ? "precision" : "output_dtype";
  if (s.node.integer(name, 0) == scale) s.node.attributes.erase(name);
}

void quantise_21(const OpsetStep& s) {
  if (s.node.input(2) == nullptr && s.node.integer("output_dtype", 0) != 0) {
    const auto shape = s.in(1)->type.static_shape();
    require(shape.has_value(), "the shape of its scale is not known");
    s.node.set_input(2, s.constant("zero_point", Tensor(s.node.output().type.dtype, *shape)));
  }
  s.node.attributes.erase("output_dtype");
}

void dft_20(const OpsetStep& s) {
  const int64_t axis =
      s.node.input(2) != nullptr ? to_scalar<int64_t>(constant_input(s, 2, "axis")) : -2;
  s.node.attributes.set({"axis", normal_axis(axis, known_rank(*s.in(0)))});
  s.node.set_input(2, nullptr);
}

void grid_sample_20(const OpsetStep& s) {
  require(known_rank(*s.in(0)) == 4, "it takes only pictures there");
  const std::string mode = s.node.text("mode", "linear");
  s.node.attributes.set({"mode", mode == "nearest" ? mode : "bi" + mode});
}

void pad_19(const OpsetStep& s) { refuse_words(s, "mode", {"wrap"}); }

void resize_19(const OpsetStep& s) {
  refuse_words(s, "coordinate_transformation_mode", {"half_pixel_symmetric"});
}

void axes_to_attribute(const OpsetStep& s) {
  input_to_list(s, 1, "axes");
  if (s.node.flag("noop_with_empty_axes") && !s.node.attributes.has("axes")) {
    // Each element is then reduced alone.
    Edge* x = s.op("Unsqueeze", {s.in(0)}, {{"axes", Ints{0}}}, /*opset=*/11);
    s.node.set_input(0, x);
    s.node.attributes.set({"axes", Ints{0}});
    s.node.attributes.set({"keepdims", int64_t{0}});
  }
  s.node.attributes.erase("noop_with_empty_axes");
}

/// From the values of some axes to those of all. Those of each of several parts follow one another.
void spread_over_axes(const OpsetStep& s, size_t input, const Ints& axes, Edge* defaults,
                      int64_t parts) {
  const int64_t rank = known_rank(*s.in(0));
  const int64_t count = std::ssize(axes);
  Ints picks;
  for (int64_t i = 0; i < parts * rank; ++i) {
    const int64_t place = std::ranges::find(axes, i % rank) - axes.begin();
    picks.push_back(place < count ? i / rank * count + place : parts * count + i);
  }
  Edge* all = s.op("Concat", {s.in(input), defaults}, {{"axis", int64_t{0}}});
  s.node.set_input(input, s.op("Gather", {all, s.integers("axes", picks)}));
}

void pad_18(const OpsetStep& s) {
  if (s.node.input(3) == nullptr) return;
  const int64_t rank = known_rank(*s.in(0));
  spread_over_axes(s, 1, normal_axes(to_vector<int64_t>(constant_input(s, 3, "axes")), rank),
                   s.integers("none", Ints(2 * rank)), 2);
  s.node.set_input(3, nullptr);
}

bool is_given(const Edge* edge) { return edge != nullptr && edge->type.static_shape() != Shape{0}; }

void resize_18(const OpsetStep& s) {
  if (!is_given(s.node.input(3))) s.node.attributes.erase("keep_aspect_ratio_policy");
  if (!s.node.attributes.has("axes")) return;
  const int64_t rank = known_rank(*s.in(0));
  const Ints axes = normal_axes(s.node.integers("axes"), rank);
  Floats whole(rank, 0);
  whole.resize(2 * rank, 1);
  if (is_given(s.node.input(1)))
    spread_over_axes(s, 1, axes, s.constant("whole", cast(vector_of(whole), s.in(1)->type.dtype)),
                     2);
  if (is_given(s.node.input(2)))
    spread_over_axes(s, 2, axes, s.constant("ones", vector_of(Floats(rank, 1))), 1);
  if (is_given(s.node.input(3))) spread_over_axes(s, 3, axes, s.op("Shape", {s.in(0)}), 1);
  s.node.attributes.erase("axes");
}

void scatter_18(const OpsetStep& s) { refuse_words(s, "reduction", {"max", "min"}); }

/// The last part may be smaller, where older versions ask for equal ones.
void split_18(const OpsetStep& s) {
  s.node.attributes.erase("num_outputs");
  if (s.node.input(1) != nullptr) return;
  const int64_t parts = std::ssize(s.node.outputs());
  const int64_t axis = normal_axis(s.node.integer("axis", 0), known_rank(*s.in(0)));
  if (Assumptions unneeded; floor_mod((*s.in(0)->type.shape)[axis], parts) == 0) return;
  Edge* length = s.op("Gather", {s.op("Shape", {s.in(0)}), s.integers("axis", {axis})});
  Edge* others = s.integers("others", {parts - 1});
  Edge* each = s.op("Div", {s.op("Add", {length, others}), s.integers("parts", {parts})});
  std::vector<Edge*> sizes(parts - 1, each);
  sizes.push_back(s.op("Sub", {length, s.op("Mul", {each, others})}));
  s.node.set_input(1, s.op("Concat", sizes, {{"axis", int64_t{0}}}));
}

void roi_align_16(const OpsetStep& s) {
  require(s.node.text("coordinate_transformation_mode", "") == "output_half_pixel",
          "it cannot shift by half a pixel there");
  s.node.attributes.erase("coordinate_transformation_mode");
}

/// With layout 1 the batch comes first.
void recurrent_14(const OpsetStep& s) {
  if (!s.node.flag("layout")) return;
  const auto turned = [&](Edge* edge, const Ints& order) {
    return s.op("Transpose", {edge}, {{"perm", order}});
  };
  std::vector<Edge*> inputs = s.node.inputs();
  for (const size_t i : {0, 5, 6}) {
    if (s.node.input(i) != nullptr) inputs[i] = turned(inputs[i], {1, 0, 2});
  }
  Node& layer = s.successor(inputs);
  layer.attributes.erase("layout");
  std::vector<Edge*> results;
  for (const Edge* output : s.node.outputs()) {
    Edge* result = &layer.add_output(output->name.empty() ? "" : output->name + "_by_time");
    results.push_back(output->name.empty()
                          ? result
                          : turned(result, results.empty() ? Ints{2, 0, 1, 3} : Ints{1, 0, 2}));
  }
  s.replace(results);
}

/// A size that is computed is 0 only for an empty tensor, which a guard tells.
void reshape_14(const OpsetStep& s) {
  if (!s.node.flag("allowzero")) return;
  require(known_rank(s.node.output()) == 0 || s.in(1)->constant || s.in(1)->elements,
          "whether its sizes have a 0 is not known");
  const Dims sizes = s.in(1)->constant ? to_dims(to_vector<int64_t>(s.in(1)->constant->load()))
                                       : s.in(1)->elements.value_or(Dims{});
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const bool is_copy = static_cast<int64_t>(axis) < rank_of(*s.in(0)) &&
                         (*s.in(0)->type.shape)[axis] == sizes[axis];
    if (is_copy || differ(sizes[axis], 0)) continue;
    require(!sizes[axis].is_number() && sizes[axis].is_known(),
            "a size of 0 means the input's there");
    s.node.graph().guards.add({{Condition::Different, sizes[axis], 0}, describe(s.node)});
  }
  s.node.attributes.erase("allowzero");
}

void quantiser_13(const OpsetStep& s) {
  const auto shape = s.in(1)->type.static_shape();
  require(shape && element_count(*shape) == 1, "it has one scale there");
  s.node.attributes.erase("axis");
}

/// An empty tensor stands for an input that is left out.
void resize_13(const OpsetStep& s) {
  for (const size_t input : {1, 2}) {
    if (s.node.input(input) == nullptr)
      s.node.set_input(input, s.constant("none", vector_of(Floats{})));
  }
}

/// Older versions work on all axes from `axis` on.
void softmax_13(const OpsetStep& s) {
  const int64_t axis = s.node.integer("axis", -1);
  s.node.attributes.set({"axis", axis});
  if (axis == -1 || axis == known_rank(*s.in(0)) - 1) return;
  Ints order = all_axes(rank_of(*s.in(0)));
  std::swap(order[normal_axis(axis, std::ssize(order))], order.back());
  Node& rows = s.successor({s.op("Transpose", {s.in(0)}, {{"perm", order}})});
  rows.attributes.set({"axis", std::ssize(order) - 1});
  s.replace(
      {s.op("Transpose", {&rows.add_output(s.node.output().name + "_rows")}, {{"perm", order}})});
}

void split_13(const OpsetStep& s) { input_to_list(s, 1, "split"); }

void dropout_12(const OpsetStep& s) {
  require(s.node.input(2) == nullptr || is_all(s.node.input(2), 0), "it cannot train there");
  s.node.set_input(2, nullptr);
  s.node.set_input(1, nullptr);
  s.node.attributes.erase("seed");
}

void pow_12(const OpsetStep& s) {
  const DType base = s.in(0)->type.dtype;
  if (is_float(base) && s.in(1)->type.dtype != base) s.node.set_input(1, s.cast(s.in(1), base));
}

void clip_11(const OpsetStep& s) {
  // A bound that is left out would be float32's.
  require(s.in(0)->type.dtype != DType::Float64 || s.node.input(2) != nullptr,
          "it has float32's bounds there");
  s.node.attributes.set({"min", -INFINITY});
  s.node.attributes.set({"max", INFINITY});
  input_to_number(s, 1, "min");
  input_to_number(s, 2, "max");
}

void gather_11(const OpsetStep& s) {
  if (!s.in(1)->constant) return;
  Ints indices = to_vector<int64_t>(s.in(1)->constant->load());
  if (std::ranges::none_of(indices, [](int64_t index) { return index < 0; })) return;
  const int64_t axis = normal_axis(s.node.integer("axis", 0), known_rank(*s.in(0)));
  const Shape& shape = s.in(1)->constant->shape();
  Ints is_negative;
  for (const int64_t index : indices) is_negative.push_back(index < 0 ? 1 : 0);
  Edge* size = s.op("Gather", {s.op("Shape", {s.in(0)}), s.constant("axis", scalar_of(axis))});
  Edge* shift = s.op("Mul", {size, s.constant("negative", tensor_of(shape, is_negative))});
  s.node.set_input(1, s.op("Add", {shift, s.constant("indices", tensor_of(shape, indices))}));
}

void gemm_11(const OpsetStep& s) {
  if (s.node.input(2) == nullptr)
    s.node.set_input(2, s.constant("zero", Tensor(s.in(0)->type.dtype, {1})));
}

void pad_11(const OpsetStep& s) {
  input_to_list(s, 1, "pads");
  input_to_number(s, 2, "value");
}

Floats scales_of_resize(const OpsetStep& s) {
  if (is_given(s.node.input(2))) return to_vector<float>(constant_input(s, 2, "scales"));
  Floats scales;
  for (int64_t axis = 0; axis < known_rank(*s.in(0)); ++axis) {
    const Dim& from = (*s.in(0)->type.shape)[axis];
    const Dim& to = s.node.output().type.shape.value().at(axis);
    const Assumptions unneeded;
    const Dim ratio = from == to ? 1 : floor_div(to, from);
    require(ratio.is_number() && from * ratio == to, "its sizes must be whole multiples there");
    scales.push_back(static_cast<float>(ratio.number()));
  }
  return scales;
}

/// The older version maps positions asymmetrically, and rounds them down when it enlarges.
void resize_11(const OpsetStep& s) {
  const std::string mode = s.node.text("mode", "nearest");
  const std::string mapping = s.node.text("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = s.node.text("nearest_mode", "round_prefer_floor");
  const Floats scales = scales_of_resize(s);
  const auto all = [&](auto test) { return std::ranges::all_of(scales, test); };
  const bool picks_alike = mapping == "asymmetric"
                               ? rounding == "floor" && all([](float scale) { return scale >= 1; })
                               : mapping.ends_with("half_pixel") && rounding.starts_with("round") &&
                                     all([](float scale) { return scale == std::floor(scale); });
  require(mode == "nearest" ? picks_alike : mode == "linear" && mapping == "asymmetric",
          "it has no {} resizing by {} there", mode, mapping);
  s.node.attributes = {{"mode", mode}};
  s.node.set_input(1, s.constant("scales", vector_of(scales)));
  for (size_t input = 2; input < s.node.inputs().size(); ++input) s.node.set_input(input, nullptr);
}

void scatter_elements_11(const OpsetStep& s) {
  count_axes_from_the_front(s);
  s.node.op = "Scatter";
}

void slice_11(const OpsetStep& s) {
  if (s.node.input(3) == nullptr) return;
  const Ints axes = to_vector<int64_t>(constant_input(s, 3, "axes"));
  if (std::ranges::any_of(axes, [](int64_t axis) { return axis < 0; }))
    s.node.set_input(3, s.constant("axes", cast(vector_of(normal_axes(axes, known_rank(*s.in(0)))),
                                                s.in(3)->type.dtype)));
}

void top_k_11(const OpsetStep& s) { s.node.attributes.erase("sorted"); }

void dropout_10(const OpsetStep& s) { require(!s.wants(1), "its mask is no boolean there"); }

void resize_10(const OpsetStep& s) {
  const Floats scales = to_vector<float>(constant_input(s, 1, "scales"));
  require(std::ranges::all_of(scales, [](float scale) { return scale >= 1; }),
          "it can only enlarge there");
  s.node.op = "Upsample";
}

void slice_10(const OpsetStep& s) {
  require(s.node.input(4) == nullptr || is_all(s.node.input(4), 1), "it has no steps there");
  input_to_list(s, 1, "starts");
  input_to_list(s, 2, "ends");
  input_to_list(s, 3, "axes");
  s.node.set_input(4, nullptr);
}

void top_k_10(const OpsetStep& s) {
  s.node.attributes.set({"k", to_scalar<int64_t>(constant_input(s, 1, "k"))});
  s.node.set_input(1, nullptr);
}

void scan_9(const OpsetStep& /*s*/) { fail("it has a batch axis there"); }

void upsample_9(const OpsetStep& s) {
  s.node.attributes.set({"scales", to_vector<float>(constant_input(s, 1, "scales"))});
  s.node.set_input(1, nullptr);
}

void without_broadcasting(const OpsetStep& s) {
  for (size_t i = 1; i < s.node.inputs().size(); ++i)
    require(same_shape(*s.in(0), *s.in(i)), "its operands must have one shape there");
}

}  // namespace

void count_axes_from_the_front(const OpsetStep& s) {
  if (s.node.op == "OneHot" && s.node.integer("axis", -1) == -1) return;
  const bool is_of_result = s.node.op == "Unsqueeze" || s.node.op == "OneHot";
  const auto from_front = [&](int64_t axis) {
    return axis < 0 ? axis + known_rank(is_of_result ? s.node.output() : *s.in(0)) : axis;
  };
  for (Attribute attribute : Attributes(s.node.attributes)) {
    if (attribute.name == "axis") attribute.content = from_front(s.node.integer("axis"));
    auto* axes = std::get_if<Ints>(&attribute.content);
    if (axes != nullptr && attribute.name == "axes")
      std::ranges::transform(*axes, axes->begin(), from_front);
    if (axes != nullptr && attribute.name.ends_with("_axes"))
      require(std::ranges::none_of(*axes, [](int64_t axis) { return axis < 0; }),
              "its axes cannot be negative there");
    s.node.attributes.set(attribute);
  }
}

std::span<const OpsetRule> downward_rules() {
  static const std::vector<OpsetRule> rules = {
      {29, {"Gemm"}, gemm_29},
      {29, {"HammingWindow"}, hamming_29},
      {29, {"ScatterElements", "ScatterND"}, scatter_29},
      {28, {"Mod"}, mod_28},
      {24, {"Attention"}, attention_24},
      {24, {"Cast", "CastLike"}, drop_float8_options},
      {23, {"DequantizeLinear", "QuantizeLinear"}, quantiser_23},
      {21, {"QuantizeLinear"}, quantise_21},
      {20, {"DFT"}, dft_20},
      {20, {"GridSample"}, grid_sample_20},
      {19, {"Cast", "CastLike", "QuantizeLinear"}, drop_float8_options},
      {19, {"Pad"}, pad_19},
      {19, {"Resize"}, resize_19},
      {18, {"Pad"}, pad_18},
      {18,
       {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
        "ReduceMin", "ReduceProd", "ReduceSumSquare"},
       axes_to_attribute},
      {18, {"Resize"}, resize_18},
      {18, {"ScatterElements", "ScatterND"}, scatter_18},
      {18, {"Split"}, split_18},
      {16, {"RoiAlign"}, roi_align_16},
      {14, {"GRU", "LSTM", "RNN"}, recurrent_14},
      {14, {"Reshape"}, reshape_14},
      {13, {"DequantizeLinear", "QuantizeLinear"}, quantiser_13},
      {13, {"Hardmax", "LogSoftmax", "Softmax"}, softmax_13},
      {13, {"ReduceSum", "Squeeze", "Unsqueeze"}, axes_to_attribute},
      {13, {"Resize"}, resize_13},
      {13, {"Split"}, split_13},
      {12, {"Dropout"}, dropout_12},
      {12, {"Pow"}, pow_12},
      {11, {"Clip"}, clip_11},
      {11, {"Gather"}, gather_11},
      {11, {"Gemm"}, gemm_11},
      {11, {"Pad"}, pad_11},
      {11, {"Resize"}, resize_11},
      {11, {"ScatterElements"}, scatter_elements_11},
      {11, {"Slice"}, slice_11},
      {11, {"TopK"}, top_k_11},
      {10, {"Dropout"}, dropout_10},
      {10, {"Resize"}, resize_10},
      {10, {"Slice"}, slice_10},
      {10, {"TopK"}, top_k_10},
      {9, {"Scan"}, scan_9},
      {9, {"Upsample"}, upsample_9},
      {8, {"Max", "Mean", "Min", "Sum"}, without_broadcasting},
  };
  return rules;
}

}  // namespace onnxkit
