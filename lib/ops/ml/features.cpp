// Preparing features, and presenting results.
#include <cmath>
#include <unordered_map>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "core/text.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/joining.hpp"
#include "ops/ml/common.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

Tensor required_tensor(const Node& node, const Strings& names) {
  const auto tensor = attribute_tensor(node, names);
  require(tensor.has_value(), "it needs one of the attributes {}", join(names, ", "));
  return *tensor;
}

/// For each element, its position among the keys, or -1. As text, NaN finds NaN.
Ints positions_among(const Tensor& keys, const Tensor& x) {
  require((keys.dtype() == DType::String) == (x.dtype() == DType::String),
          "its keys are {}, but its input is {}", keys.dtype(), x.dtype());
  std::unordered_map<std::string, int64_t> table;
  int64_t count = 0;
  const auto canonical = [&](const std::string& key) {
    return key == "-0" && is_float(keys.dtype()) ? "0" : key;
  };
  for (const std::string& key : to_vector<std::string>(keys)) table[canonical(key)] = count++;
  Ints positions;
  for (const std::string& key : to_vector<std::string>(cast(x, keys.dtype())))
    positions.push_back(table.contains(canonical(key)) ? table[canonical(key)] : -1);
  return positions;
}

struct Lookup {
  Tensor keys, values, fallback;

  Lookup(const Node& node, DType input) {
    if (const auto words = attribute_tensor(node, {"cats_strings", "classes_strings"})) {
      const Tensor numbers =
          attribute_tensor(node, {"cats_int64s"}).value_or(vector_of(all_axes(words->size())));
      std::tie(keys, values) =
          input == DType::String ? std::pair(*words, numbers) : std::pair(numbers, *words);
    } else {
      keys = required_tensor(node, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
      values = required_tensor(
          node, {"values_tensor", "values_strings", "values_int64s", "values_floats"});
    }
    require(keys.size() == values.size(), "it has {} keys but {} values", keys.size(),
            values.size());
    fallback = is_float(values.dtype()) ? scalar_of(node.real("default_float", -0.0F))
                                        : scalar_of(node.integer("default_int64", -1));
    if (values.dtype() == DType::String)
      fallback = scalar_of(node.text("default_string", "_Unused"));
    fallback = cast(attribute_tensor(node, {"default_tensor"}).value_or(fallback), values.dtype());
  }
};

void infer_lookup(Inference& in) {
  if (in.dtype(0) != DType::Undefined) in.set_dtype(0, Lookup(in.node, in.dtype(0)).values.dtype());
  infer_same_shape(in);
}

void evaluate_lookup(const Call& call) {
  const Lookup lookup(call.node, call.in(0).dtype());
  int64_t at = 0;
  for (const int64_t position : positions_among(lookup.keys, call.in(0)))
    copy_elements(position < 0 ? lookup.fallback : lookup.values, std::max<int64_t>(position, 0),
                  call.out(), at++, 1);
}

Tensor categories(const Node& node) {
  return required_tensor(node, {"cats_strings", "cats_int64s"});
}

void infer_one_hot(Inference& in) {
  in.set_dtype(0, DType::Float32);
  Dims shape = in.shape(0);
  shape.emplace_back(categories(in.node).size());
  in.set_shape(0, shape);
}

void evaluate_one_hot(const Call& call) {
  std::ranges::fill(call.out().as<float>(), 0);
  auto* row = raw<float>(call.out());
  for (const int64_t position : positions_among(categories(call.node), call.in(0))) {
    require(position >= 0 || call.node.flag("zeros", true), "its input has an unknown category");
    if (position >= 0) row[position] = 1;
    row += call.out().shape().back();
  }
}

void infer_floats(Inference& in) {
  in.set_dtype(0, DType::Float32);
  infer_same_shape(in);
}

/// One number for each feature, from a list of that many or of one.
Numbers per_feature(Numbers values, const Tensor& x) {
  const int64_t width = x.rank() > 0 ? x.shape().back() : 1;
  require(values.size() == 1 || std::ssize(values) == width, "it has {} values for {} features",
          values.size(), width);
  values.resize(width, values[0]);
  return values;
}

void map_features(const Call& call, FunctionRef<double(double x, size_t position)> formula) {
  Numbers x = to_vector<double>(call.in(0));
  for (size_t i = 0; i < x.size(); ++i) x[i] = formula(x[i], i);
  cast_into(vector_of(x), call.out());
}

void evaluate_scaler(const Call& call) {
  const Numbers offset = per_feature(numbers_of(call.node, "offset"), call.in(0));
  const Numbers scale = per_feature(numbers_of(call.node, "scale"), call.in(0));
  map_features(call, [&](double x, size_t i) {
    return (x - offset[i % offset.size()]) * scale[i % scale.size()];
  });
}

void evaluate_imputer(const Call& call) {
  const bool floats = is_float(call.in(0).dtype());
  const Numbers values = per_feature(
      numbers_of(call.node, floats ? "imputed_value_floats" : "imputed_value_int64s"), call.in(0));
  const Tensor missing = floats ? scalar_of(call.node.real("replaced_value_float", 0))
                                : scalar_of(call.node.integer("replaced_value_int64", 0));
  const Tensor fillings = cast(vector_of(values), call.in(0).dtype());
  const Ints found = positions_among(cast(missing, call.in(0).dtype()), call.in(0));
  for (int64_t i = 0; i < std::ssize(found); ++i)
    copy_elements(found[i] < 0 ? call.in(0) : fillings, found[i] < 0 ? i : i % fillings.size(),
                  call.out(), i, 1);
}

void evaluate_normaliser(const Call& call) {
  enum class Norm : std::uint8_t { Max, L1, L2 };
  const Norm kind = choice<Norm>(call.node, "norm", {"MAX", "L1", "L2"});
  const Features x(call.in(0));
  Numbers norms(x.rows);
  for (int64_t i = 0; i < x.rows; ++i) {
    for (const double v : x.row(i))
      norms[i] = kind == Norm::L1 ? norms[i] + std::abs(v) : std::hypot(norms[i], v);
    if (kind == Norm::Max) norms[i] = std::ranges::max(x.row(i));
  }
  map_features(call, [&](double v, size_t i) {
    return norms[i / x.width] == 0 ? v : v / norms[i / x.width];
  });
}

void infer_extractor(Inference& in) {
  in.expect_type(1, {DType::Int64});
  require(in.rank(0) > 0, "a scalar has no features");
  Dims shape = in.rank(0) == 1 ? Dims{1, 0} : in.shape(0);
  shape.back() = product(in.shape(1));
  in.set_shape(0, shape);
}

void evaluate_extractor(const Call& call) {
  const int64_t width = call.in(0).shape().back();
  const int64_t count = call.in(1).size();
  for (int64_t i = 0; i < call.out().size(); ++i)
    copy_elements(call.in(0), i / count * width + index_at(call.in(1), i % count, width),
                  call.out(), i, 1);
}

void infer_vectoriser(Inference& in) {
  in.set_dtype(0, DType::Float32);
  const Ints widths = in.node.integers("inputdimensions");
  require(widths.size() == in.input_count() && std::ranges::min(widths) >= 0,
          "it needs a width for each input");
  Dim total = 0;
  for (const int64_t width : widths) total = total + width;
  in.set_shape(0, {rows_of(in), total});
}

void evaluate_vectoriser(const Call& call) {
  const Ints widths = call.node.integers("inputdimensions");
  std::ranges::fill(call.out().as<float>(), 0);
  for (size_t i = 0, first = 0; i < widths.size(); first += widths[i++]) {
    const Features x(call.in(i));
    require(x.rows == call.out().shape()[0], "its inputs differ in their number of rows");
    for (int64_t row = 0; row < x.rows; ++row)
      std::copy_n(x.row(row).begin(), std::min(x.width, widths[i]),
                  raw<float>(call.out()) + row * call.out().shape()[1] + first);
  }
}

void infer_zip_map(Inference& in) {
  in.outputs[0].type = Type{DType::Float32}
                           .inside({Container::Map, class_labels(in.node).dtype()})
                           .inside({Container::Sequence});
}

void evaluate_zip_map(const Call& call) {
  const Tensor labels = class_labels(call.node);
  const Tensor& x = call.in(0);
  require(x.rank() > 0 && x.shape().back() == labels.size(),
          "{} does not have a column for each of {} labels", x, labels.size());
  Sequence maps;
  for (int64_t row = 0; row < x.size() / labels.size(); ++row)
    maps.emplace_back(
        Map{labels, item_of(x.reshaped({x.size() / labels.size(), labels.size()}), 0, row)});
  call.outputs[0] = maps;
}

/// A row with each of a map's values at its position, and zeros elsewhere.
Tensor spread(const Tensor& values, const Ints& positions, int64_t width) {
  Tensor row(values.dtype(), {1, width});
  for (int64_t i = 0; i < values.size(); ++i) {
    if (positions.at(i) >= 0 && positions[i] < width)
      copy_elements(values, i, row, positions[i], 1);
  }
  return row;
}

Tensor vocabulary(const Node& node) {
  return required_tensor(node, {"string_vocabulary", "int64_vocabulary"});
}

void evaluate_dict_vectoriser(const Call& call) {
  const Map& map = call.inputs[0].map();
  call.outputs[0] = spread(map.values, positions_among(vocabulary(call.node), map.keys),
                           vocabulary(call.node).size());
}

DType cast_map_type(const Node& node) {
  return std::array{
      DType::Float32, DType::String,
      DType::Int64}[choice<size_t>(node, "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
}

void evaluate_cast_map(const Call& call) {
  const Map& map = call.inputs[0].map();
  const bool dense = choice<int>(call.node, "map_form", {"DENSE", "SPARSE"}) == 0;
  Ints positions = to_vector<int64_t>(map.keys);
  Ints sorted = positions;
  std::ranges::sort(sorted);
  for (int64_t& key : positions)
    key = dense ? std::ranges::lower_bound(sorted, key) - sorted.begin() : key;
  call.outputs[0] = spread(cast(map.values, cast_map_type(call.node)), positions,
                           dense ? map.keys.size() : call.node.integer("max_map", 1));
}

}  // namespace

Operators feature_operators() {
  return {
      {.name = "ai.onnx.ml::LabelEncoder",
       .types = kNumbers | kStrings,
       .infer = infer_lookup,
       .evaluate = evaluate_lookup},
      {.name = "ai.onnx.ml::CategoryMapper",
       .types = {DType::Int64, DType::String},
       .infer = infer_lookup,
       .evaluate = evaluate_lookup},
      {.name = "ai.onnx.ml::OneHotEncoder",
       .types = kNumbers | kStrings,
       .infer = infer_one_hot,
       .evaluate = evaluate_one_hot},
      {.name = "ai.onnx.ml::Scaler",
       .types = kNumbers,
       .infer = infer_floats,
       .evaluate = evaluate_scaler},
      {.name = "ai.onnx.ml::Normalizer",
       .types = kNumbers,
       .infer = infer_floats,
       .evaluate = evaluate_normaliser},
      {.name = "ai.onnx.ml::Imputer",
       .types = kNumbers,
       .infer = infer_same_shape,
       .evaluate = evaluate_imputer},
      {.name = "ai.onnx.ml::Binarizer",
       .types = kNumbers,
       .infer = infer_same_shape,
       .evaluate =
           [](const Call& call) {
             map_features(call, [threshold = call.node.real("threshold", 0)](double x, size_t) {
               return x > threshold ? 1 : 0;
             });
           }},
      {.name = "ai.onnx.ml::ArrayFeatureExtractor",
       .inputs = {2},
       .infer = infer_extractor,
       .evaluate = evaluate_extractor},
      {.name = "ai.onnx.ml::FeatureVectorizer",
       .inputs = {1, kMany},
       .types = kNumbers,
       .infer = infer_vectoriser,
       .evaluate = evaluate_vectoriser},
      {.name = "ai.onnx.ml::ZipMap",
       .types = {DType::Float32},
       .traits = Dynamic,
       .infer = infer_zip_map,
       .evaluate = evaluate_zip_map},
      {.name = "ai.onnx.ml::DictVectorizer",
       .traits = Dynamic,
       .infer = [](Inference& in) { in.set_shape(0, {1, vocabulary(in.node).size()}); },
       .evaluate = evaluate_dict_vectoriser},
      {.name = "ai.onnx.ml::CastMap",
       .traits = Dynamic,
       .infer =
           [](Inference& in) {
             in.outputs[0].type = {cast_map_type(in.node), Dims{1, Dim::unknown()}};
           },
       .evaluate = evaluate_cast_map},
  };
}

}  // namespace onnxkit
