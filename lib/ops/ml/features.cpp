// Preparing features, and presenting results.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "core/text.hpp"
#include "ops/axes.hpp"
#include "ops/choice.hpp"
#include "ops/elementwise.hpp"
#include "ops/families.hpp"
#include "ops/folding.hpp"
#include "ops/key_table.hpp"
#include "ops/ml/common.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

Tensor required_tensor(const Node& node, const Strings& names) {
  const auto tensor = attribute_tensor(node, names);
  require(tensor.has_value(), "it needs one of the attributes {}", join(names, ", "));
  return *tensor;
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

Evaluate look_up(const Lookup& lookup) {
  return [lookup, table = std::make_shared<const KeyTable>(lookup.keys)](const Call& call) {
    dispatch_width(lookup.values.dtype(), [&]<class T>() {
      T* y = raw<T>(call.out());
      for (const int64_t position : table->positions_of(call.in(0)))
        *y++ = position < 0 ? *raw<T>(lookup.fallback) : raw<T>(lookup.values)[position];
    });
  };
}

/// Some go both ways, and the input's type tells which.
Evaluate load_lookup(const Node& node) {
  const DType known = node.input(0)->type.dtype;
  if (known != DType::Undefined) return look_up(Lookup(node, known));
  return [](const Call& call) { look_up(Lookup(call.node, call.in(0).dtype()))(call); };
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

Evaluate load_one_hot(const Node& node) {
  return [table = std::make_shared<const KeyTable>(categories(node)),
          takes_unknown = node.flag("zeros", true)](const Call& call) {
    std::ranges::fill(call.out().as<float>(), 0);
    auto* row = raw<float>(call.out());
    for (const int64_t position : table->positions_of(call.in(0))) {
      require(position >= 0 || takes_unknown, "its input has an unknown category");
      if (position >= 0) row[position] = 1;
      row += call.out().shape().back();
    }
  };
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

/// y = formula(x, feature), in float32 or else in float64.
template <class Formula>
void map_features(const Call& call, const Formula& formula) {
  const bool is_direct = call.in(0).dtype() == DType::Float32;
  const Tensor x = is_direct ? call.in(0) : cast(call.in(0), DType::Float64);
  Tensor y = x.dtype() == call.out().dtype() ? call.out() : uninitialized(x.dtype(), x.shape());
  const Groups features(x.shape(), all_axes(std::max<int64_t>(x.rank() - 1, 0)),
                        ThreadPool::serial());
  dispatch_floats(x.dtype(), [&]<class T>() { features.map(raw<T>(x), raw<T>(y), formula); });
  if (y.data() != call.out().data()) cast_into(y, call.out());
}

void evaluate_scaler(const Call& call) {
  const Numbers offsets = per_feature(numbers_of(call.node, "offset"), call.in(0));
  const Numbers scales = per_feature(numbers_of(call.node, "scale"), call.in(0));
  map_features(call, [offset = offsets.data(), scale = scales.data()](double x, int64_t i) {
    return (x - offset[i]) * scale[i];
  });
}

void evaluate_binariser(const Call& call) {
  map_features(call, [threshold = call.node.real("threshold", 0)](auto x, int64_t) {
    return x > threshold ? 1.0F : 0.0F;
  });
}

void evaluate_imputer(const Call& call) {
  const Tensor& x = call.in(0);
  const bool floats = is_float(x.dtype());
  const Numbers values = per_feature(
      numbers_of(call.node, floats ? "imputed_value_floats" : "imputed_value_int64s"), x);
  const Tensor missing = floats ? scalar_of(call.node.real("replaced_value_float", 0))
                                : scalar_of(call.node.integer("replaced_value_int64", 0));
  const Tensor fillings = cast(vector_of(values), x.dtype());
  const Groups features(x.shape(), all_axes(std::max<int64_t>(x.rank() - 1, 0)),
                        ThreadPool::serial());
  dispatch_numbers(x.dtype(), [&]<class T>() {
    features.map(raw<T>(x), raw<T>(call.out()),
                 [gap = to_scalar<T>(missing), filling = raw<T>(fillings)](T v, int64_t i) {
                   const T other = filling[i];
                   return v == gap || (std::isnan(v) && std::isnan(gap)) ? other : v;
                 });
  });
}

void evaluate_normaliser(const Call& call) {
  enum class Norm : std::uint8_t { Max, L1, L2 };
  const Norm kind = choice<Norm>(call.node, "norm", {"MAX", "L1", "L2"});
  const Tensor& given = call.in(0);
  const int64_t count = given.rank() > 1 ? given.shape()[0] : 1;
  const Tensor x = given.dtype() == DType::Float32 ? given : cast(given, DType::Float64);
  Tensor y = x.dtype() == DType::Float32 ? call.out() : uninitialized(x.dtype(), x.shape());
  const Groups rows({count, x.size() / count}, {1}, call.context.engine.pool());
  dispatch_floats(x.dtype(), [&]<class T>() {
    const auto term = [=](double v) { return kind == Norm::L1 ? std::abs(v) : v * v; };
    Tensor scales = kind == Norm::Max ? cast(rows.extremes(raw<T>(x), Larger{}), DType::Float64)
                                      : rows.sums(raw<T>(x), term);
    for (double& norm : scales.as<double>()) {
      if (kind == Norm::L2) norm = std::sqrt(norm);
      norm = norm == 0 ? 1 : 1 / norm;
    }
    rows.map(raw<T>(x), raw<T>(y),
             [scale = raw<double>(scales)](T v, int64_t row) { return v * scale[row]; });
  });
  if (y.data() != call.out().data()) cast_into(y, call.out());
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
  Ints columns = to_vector<int64_t>(call.in(1));
  for (int64_t& column : columns) column = normal_index(column, width);
  dispatch_width(call.in(0).dtype(), [&]<class T>() {
    T* y = raw<T>(call.out());
    for (int64_t start = 0; start < call.in(0).size(); start += width) {
      const T* row = raw<T>(call.in(0)) + start;
      for (const int64_t column : columns) *y++ = row[column];
    }
  });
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
    const Tensor x = cast(call.in(i), DType::Float32);
    const int64_t rows = x.rank() > 1 ? x.shape()[0] : 1;
    require(rows == call.out().shape()[0], "its inputs differ in their number of rows");
    const int64_t width = x.size() / rows;
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(raw<float>(x) + row * width, std::min(width, widths[i]),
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
  require(x.dtype() == DType::Float32, "it needs float32, not {}", x);
  require(x.rank() > 0 && x.shape().back() == labels.size(),
          "{} does not have a column for each of {} labels", x, labels.size());
  Sequence maps;
  // The rows share one copy.
  const auto all = std::make_shared<Tensor>(x.clone());
  for (int64_t start = 0; start < x.size(); start += labels.size())
    maps.emplace_back(
        Map{labels, Tensor(x.dtype(), {labels.size()}, raw<float>(*all) + start, all)});
  call.outputs[0] = std::move(maps);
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

Evaluate load_dict_vectoriser(const Node& node) {
  const Tensor words = vocabulary(node);
  return [table = std::make_shared<const KeyTable>(words), width = words.size()](const Call& call) {
    const Map& map = call.inputs[0].map();
    call.outputs[0] = spread(map.values, table->positions_of(map.keys), width);
  };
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
       .load = load_lookup},
      {.name = "ai.onnx.ml::CategoryMapper",
       .types = {DType::Int64, DType::String},
       .infer = infer_lookup,
       .load = load_lookup},
      {.name = "ai.onnx.ml::OneHotEncoder",
       .types = kNumbers | kStrings,
       .infer = infer_one_hot,
       .load = load_one_hot},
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
       .traits = Widens,
       .infer = infer_same_shape,
       .evaluate = evaluate_imputer},
      {.name = "ai.onnx.ml::Binarizer",
       .types = kNumbers,
       .infer = infer_same_shape,
       .evaluate = evaluate_binariser},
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
       .load = load_dict_vectoriser},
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
