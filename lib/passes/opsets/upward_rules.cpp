// What each version of an operator asks of a node that was written for the one before.
#include <limits>

#include "core/cast.hpp"
#include "passes/facts.hpp"
#include "passes/opsets/step.hpp"

namespace onnxkit {
namespace {

/// An empty list means the same as none, unless the operator requires it.
void list_to_input(const OpsetStep& s, std::string_view name, size_t input,
                   bool is_required = false) {
  const Ints values = is_required ? s.node.attributes.get<Ints>(name) : s.node.integers(name);
  if (is_required || !values.empty()) s.node.set_input(input, s.integers(name, values));
  s.node.attributes.erase(name);
}

/// For an operator whose first output has the type of its first input.
DType element_type(const OpsetStep& s) {
  for (const Edge* edge : {s.in(0), &s.node.output()}) {
    if (edge->type.dtype != DType::Undefined) return edge->type.dtype;
    if (edge->declared && edge->declared->type.dtype != DType::Undefined)
      return edge->declared->type.dtype;
  }
  // Were it another, the result would be rejected as invalid rather than compute something else.
  warn("the type of the input of {} is not known; taking it as float32", describe(s.node));
  return DType::Float32;
}

void number_to_input(const OpsetStep& s, std::string_view name, size_t input, DType type) {
  if (!s.node.attributes.has(name)) return;
  s.node.set_input(input, s.constant(name, cast(scalar_of(s.node.real(name, 0)), type)));
  s.node.attributes.erase(name);
}

void set_text(Node& node, std::string name, std::string value) {
  node.attributes.set({std::move(name), std::move(value)});
}

/// Applies the node to its input as a matrix, whose rows begin at `axis`.
void apply_to_rows(const OpsetStep& s, int64_t axis, std::vector<Edge*> inputs) {
  Edge* x = inputs[0];
  inputs[0] = s.op("Flatten", {x}, {{"axis", axis}});
  Edge& rows = s.successor(inputs).add_output(s.node.output().name + "_rows");
  Attributes literal_sizes;
  if (s.target >= 14) literal_sizes.set({"allowzero", int64_t{1}});
  s.replace({s.op("Reshape", {&rows, s.op("Shape", {x})}, literal_sizes)});
}

void require_no_statistics(const OpsetStep& s) {
  for (size_t i = 1; i < s.node.outputs().size(); ++i)
    require(!s.wants(i), "its outputs for training have no equal there");
}

void batch_norm_9(const OpsetStep& s) {
  const bool is_spatial = s.node.flag("spatial", true);
  s.node.attributes.erase("spatial");
  if (is_spatial || rank_of(*s.in(1)) == 1) return;
  require_no_statistics(s);
  // With parameters for each position, each position is a channel.
  std::vector<Edge*> inputs = {s.in(0)};
  Edge* flat = s.integers("flat", {-1});
  for (size_t i = 1; i < 5; ++i) inputs.push_back(s.op("Reshape", {s.in(i), flat}));
  apply_to_rows(s, 1, inputs);
}

/// Scan had a batch axis in front of everything, which becomes a Scan around it.
void scan_9(const OpsetStep& s) {
  require(s.node.input(0) == nullptr, "Scan takes no sequence lengths there");
  std::vector<Edge*> inputs;
  auto item = std::make_unique<Graph>();
  item->name = "batch_item";
  for (size_t i = 1; i < s.node.inputs().size(); ++i) {
    inputs.push_back(s.in(i));
    item->inputs.push_back(&item->add_edge(s.in(i)->name + "_item"));
  }
  Node& inner = item->add_node("Scan", s.version, item->inputs);
  inner.attributes = {{"num_scan_inputs", s.node.integer("num_scan_inputs")}};
  if (s.node.attributes.has("directions"))
    inner.attributes.set({"scan_input_directions", s.node.integers("directions")});
  inner.subgraphs = std::move(s.node.subgraphs);

  Node& outer = s.successor(inputs);
  outer.attributes = {{"num_scan_inputs", int64_t{std::ssize(inputs)}}};
  std::vector<Edge*> results;
  for (const Edge* output : s.node.outputs()) {
    Edge& result = inner.add_output(output->name + "_item");
    item->add_output(result, {result.name});
    results.push_back(&outer.add_output(output->name));
  }
  outer.subgraphs.push_back({"body", std::move(item)});
  s.replace(results);
}

void upsample_9(const OpsetStep& s) {
  s.node.set_input(1, s.constant("scales", vector_of(s.node.attributes.get<Floats>("scales"))));
  s.node.attributes.erase("scales");
}

/// The mask had the type of the data.
void dropout_10(const OpsetStep& s) {
  if (!s.wants(1)) return;
  const auto type = static_cast<int64_t>(element_type(s));
  Node& dropout = s.successor({s.in(0)});
  Edge& y = dropout.add_output(s.node.output().name);
  Edge& mask = dropout.add_output(s.node.output(1).name + "_bool");
  s.replace({&y, s.op("Cast", {&mask}, {{"to", type}})});
}

void slice_10(const OpsetStep& s) {
  list_to_input(s, "starts", 1, /*is_required=*/true);
  list_to_input(s, "ends", 2, /*is_required=*/true);
  list_to_input(s, "axes", 3);
}

void top_k_10(const OpsetStep& s) {
  s.node.set_input(1, s.integers("k", {s.node.integer("k")}));
  s.node.attributes.erase("k");
}

void upsample_10(const OpsetStep& s) {
  // On a longer way it keeps its name until the next rule, which so knows that it only enlarges.
  if (s.target == 10) s.node.op = "Resize";
}

void clip_11(const OpsetStep& s) {
  const DType type = element_type(s);
  // A bound that is left out was that of float32, and is now that of the type.
  if (type == DType::Float64) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    s.node.attributes.set({"min", s.node.real("min", -kLargest)});
    s.node.attributes.set({"max", s.node.real("max", kLargest)});
  }
  number_to_input(s, "min", 1, type);
  number_to_input(s, "max", 2, type);
}

void pad_11(const OpsetStep& s) {
  list_to_input(s, "pads", 1, /*is_required=*/true);
  if (s.node.real("value", 0) != 0) number_to_input(s, "value", 2, element_type(s));
  s.node.attributes.erase("value");
}

/// Positions were asymmetric, and the nearest one was rounded down along an axis that grows but up
/// along one that shrinks. A node now rounds one way, so doing both takes two.
void resize_11(const OpsetStep& s) {
  Node& node = s.node;
  Edge* scales = s.in(1);
  bool shrinks = node.op == "Resize";
  bool grows = true;
  if (scales->constant) {
    const auto values = to_vector<double>(scales->constant->load());
    shrinks = std::ranges::any_of(values, [](double scale) { return scale < 1; });
    grows = std::ranges::any_of(values, [](double scale) { return scale > 1; });
  }
  node.op = "Resize";
  set_text(node, "coordinate_transformation_mode", "asymmetric");
  Edge* no_region = s.constant("roi", vector_of(Floats{}));
  if (node.text("mode", "nearest") == "nearest") {
    set_text(node, "nearest_mode", shrinks ? "ceil" : "floor");
    if (shrinks && grows) {
      const auto bounded = [&](const std::string& bound) {
        if (!scales->constant) return s.op(bound, {scales, s.constant("one", scalar_of(1.0F))});
        Floats values = to_vector<float>(scales->constant->load());
        for (float& scale : values)
          scale = bound == "Min" ? std::min(scale, 1.0F) : std::max(scale, 1.0F);
        return s.constant("scales", vector_of(values));
      };
      node.set_input(0, s.op("Resize", {s.in(0), no_region, bounded("Min")}, node.attributes));
      scales = bounded("Max");
      set_text(node, "nearest_mode", "floor");
    }
  }
  node.set_input(1, no_region);
  node.set_input(2, scales);
}

void scatter_11(const OpsetStep& s) { s.node.op = "ScatterElements"; }

void dropout_12(const OpsetStep& s) { number_to_input(s, "ratio", 1, DType::Float32); }

void axes_to_input(const OpsetStep& s) {
  list_to_input(s, "axes", 1, /*is_required=*/s.node.op == "Unsqueeze");
}

void resize_13(const OpsetStep& s) {
  Node& node = s.node;
  // An empty tensor stood for an input that is left out.
  for (const size_t input : {1, 2}) {
    const Edge* edge = node.input(input);
    if (edge != nullptr && edge->type.static_shape() == Shape{0}) node.set_input(input, nullptr);
  }
  if (node.text("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn") return;
  // That mode is gone. Its positions lie half a pixel beyond those of half_pixel.
  const std::string rounding = node.text("nearest_mode", "round_prefer_floor");
  require(node.text("mode", "nearest") == "nearest" && rounding == "floor",
          "tf_half_pixel_for_nn has an equal there only for the nearest pixel, rounded by floor");
  set_text(node, "coordinate_transformation_mode", "half_pixel");
  set_text(node, "nearest_mode", "round_prefer_ceil");
}

/// These worked on all axes from `axis` on, and now work on that one.
void softmax_13(const OpsetStep& s) {
  const int64_t axis = s.node.integer("axis", 1);
  const int64_t rank = rank_of(*s.in(0));
  const int64_t first = axis < 0 ? axis + rank : axis;
  const bool is_one_axis =
      axis == -1 || (first >= 0 && first < rank &&
                     std::ranges::all_of(
                         std::span(*s.in(0)->type.shape).subspan(first + 1),
                         [](const Dim& size) { return size.is_number() && size.number() == 1; }));
  s.node.attributes.set({"axis", is_one_axis ? axis : int64_t{-1}});
  if (!is_one_axis) apply_to_rows(s, axis, {s.in(0)});
}

void split_13(const OpsetStep& s) { list_to_input(s, "split", 1); }

void batch_norm_14(const OpsetStep& s) {
  if (s.node.outputs().size() == 1) return;
  require_no_statistics(s);
  s.replace({&s.successor(s.node.inputs()).add_output(s.node.output().name)});
}

void roi_align_16(const OpsetStep& s) {
  set_text(s.node, "coordinate_transformation_mode", "output_half_pixel");
}

/// From here on ONNX's checker cannot expand the operator unless its axes are stated.
void mean_variance_18(const OpsetStep& s) {
  s.node.attributes.set({"axes", s.node.integers("axes", {0, 2, 3})});
}

void split_18(const OpsetStep& s) {
  if (s.node.input(1) == nullptr)
    s.node.attributes.set({"num_outputs", int64_t{std::ssize(s.node.outputs())}});
}

void dft_20(const OpsetStep& s) {
  s.node.set_input(2, s.constant("axis", scalar_of(s.node.integer("axis", 1))));
  s.node.attributes.erase("axis");
}

void grid_sample_20(const OpsetStep& s) {
  const std::string mode = s.node.text("mode", "");
  if (mode == "bilinear" || mode == "bicubic") set_text(s.node, "mode", mode.substr(2));
}

Edge* size_along(const OpsetStep& s, Edge* x, int64_t axis) {
  return s.op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

/// Scale and bias were for each group, and are now for each channel.
void group_norm_21(const OpsetStep& s) {
  Edge* groups = s.integers("groups", {s.node.integer("num_groups")});
  Edge* members = s.op("Div", {size_along(s, s.in(0), 1), groups});
  Edge* column = s.integers("column", {-1, 1});
  Edge* flat = s.integers("flat", {-1});
  for (const size_t input : {1, 2}) {
    Edge* repeated = s.op("Expand", {s.op("Reshape", {s.in(input), column}), members});
    s.node.set_input(input, s.op("Reshape", {repeated, flat}));
  }
  if (s.in(0)->type.dtype == DType::Float64)
    s.node.attributes.set({"stash_type", static_cast<int64_t>(DType::Float64)});
}

/// A mask of one column was broadcast over the keys, and would now be padded.
void attention_24(const OpsetStep& s) {
  Edge* mask = s.node.input(3);
  if (mask == nullptr) return;
  if (rank_of(*mask) > 0) {
    const Dim& columns = mask->type.shape->back();
    if (columns.is_number() && columns.number() != 1) return;
  }
  Edge* keys = size_along(s, s.in(1), -2);
  if (Edge* past = s.node.input(4)) keys = s.op("Add", {keys, size_along(s, past, -2)});
  s.node.set_input(3, s.op("Expand", {mask, keys}));
}

void logarithm_28(const OpsetStep& s) {
  require(!is_integer(s.in(0)->type.dtype), "it takes no integers from opset 28 on");
}

void hamming_29(const OpsetStep& s) {
  s.node.attributes.set({"alpha", 25.F / 46});
  s.node.attributes.set({"beta", 21.F / 46});
}

}  // namespace

std::span<const OpsetRule> upward_rules() {
  static const std::vector<OpsetRule> rules = {
      {9, {"BatchNormalization"}, batch_norm_9},
      {9, {"Scan"}, scan_9},
      {9, {"Upsample"}, upsample_9},
      {10, {"Dropout"}, dropout_10},
      {10, {"Slice"}, slice_10},
      {10, {"TopK"}, top_k_10},
      {10, {"Upsample"}, upsample_10},
      {11, {"Clip"}, clip_11},
      {11, {"Pad"}, pad_11},
      {11, {"Resize", "Upsample"}, resize_11},
      {11, {"Scatter"}, scatter_11},
      {12, {"Dropout"}, dropout_12},
      {13, {"Hardmax", "LogSoftmax", "Softmax"}, softmax_13},
      {13, {"ReduceSum", "Squeeze", "Unsqueeze"}, axes_to_input},
      {13, {"Resize"}, resize_13},
      {13, {"Split"}, split_13},
      {14, {"BatchNormalization"}, batch_norm_14},
      {16, {"RoiAlign"}, roi_align_16},
      {18,
       {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
        "ReduceMin", "ReduceProd", "ReduceSumSquare"},
       axes_to_input},
      {18, {"MeanVarianceNormalization"}, mean_variance_18},
      {18, {"Split"}, split_18},
      {20, {"DFT"}, dft_20},
      {20, {"GridSample"}, grid_sample_20},
      {21, {"GroupNormalization"}, group_norm_21},
      {24, {"Attention"}, attention_24},
      {28, {"ReduceLogSum", "ReduceLogSumExp"}, logarithm_28},
      {29, {"HammingWindow"}, hamming_29},
  };
  return rules;
}

}  // namespace onnxkit
