// Layer norms and RMS norms, alone or after a sum.
#include "ops/axes.hpp"
#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

struct Norm {
  Term x, scale, bias{};
  /// Of `x`, and of the parameters and the result.
  DType from, to;
  /// Counts from the back.
  int64_t axis = -1;
  float epsilon;
  bool centres;
  bool gives_statistics = false;
};

struct Normalised {
  Term y, mean{}, inverse_deviation{};
};

Normalised normalise(Translation& t, const Norm& norm) {
  if (t.opset() >= (norm.centres ? 17 : 23) && norm.from == norm.to && !norm.gives_statistics) {
    return {t.op(norm.centres ? "LayerNormalization" : "RMSNormalization",
                 {norm.x, norm.scale, norm.bias},
                 {{"axis", norm.axis}, {"epsilon", norm.epsilon}})};
  }
  // Squares overflow float16.
  const DType wide = widened(norm.from);
  Ints axes;
  for (int64_t axis = norm.axis; axis < 0; ++axis) axes.push_back(axis);
  Term x = t.cast(norm.x, norm.from, wide);
  const Term mean = norm.centres ? t.reduce("ReduceMean", x, axes) : Term{};
  if (mean) x = x - mean;
  const Term deviation =
      t.op("Sqrt", {t.reduce("ReduceMean", x * x, axes) + t.number(norm.epsilon, wide)});
  const Term scaled = x / deviation * t.cast(norm.scale, norm.to, wide);
  const Term y = t.cast(scaled + t.cast(norm.bias, norm.to, wide), wide, norm.to);
  if (!norm.gives_statistics) return {y};
  return {y, t.cast(mean, wide, DType::Float32),
          t.cast(t.op("Reciprocal", {deviation}), wide, DType::Float32)};
}

Normalised plain_norm(Translation& t, bool centres) {
  const bool gives_statistics = t.wants(1) || t.wants(2);
  require(!gives_statistics || t.node.integer("stash_type", 1) == 1,
          "its statistics must be float32");
  const int64_t axis = t.node.integer("axis", -1);
  return normalise(t, {.x = t.in(0),
                       .scale = t.in(1),
                       .bias = t.optional(2),
                       .from = t.dtype(0),
                       .to = t.dtype(1),
                       .axis = axis == -1 ? -1 : normal_axis(axis, t.rank(0)) - t.rank(0),
                       .epsilon = t.node.real("epsilon", 1e-5F),
                       .centres = centres,
                       .gives_statistics = gives_statistics});
}

Terms layer_norm(Translation& t) {
  const Normalised result = plain_norm(t, /*centres=*/true);
  return {result.y, result.mean, result.inverse_deviation};
}

Terms rms_norm(Translation& t) {
  const Normalised result = plain_norm(t, /*centres=*/false);
  return {result.y, result.inverse_deviation};
}

Terms skip_norm(Translation& t, bool centres) {
  // The bias comes first, so that the product before it can take in both additions.
  const Term sum = t.in(0) + t.optional(centres ? 4 : 3) + t.in(1);
  const Normalised result = normalise(t, {.x = sum,
                                          .scale = t.in(2),
                                          .bias = centres ? t.optional(3) : Term{},
                                          .from = t.dtype(0),
                                          .to = t.dtype(2),
                                          .epsilon = t.node.real("epsilon", 1e-12F),
                                          .centres = centres,
                                          .gives_statistics = t.wants(1) || t.wants(2)});
  return {result.y, result.mean, result.inverse_deviation, sum};
}

/// The number of ones in each row of the mask, and zeros if there is none.
Term mask_index(Translation& t, Term ids, Term mask) {
  if (!mask) {
    return t.op("ConstantOfShape", {t.unsqueeze(t.length(ids, 0), {0})},
                {{"value", Weight(vector_of<std::int32_t>({0}))}});
  }
  const Term ones = t.cast(t.op("Equal", {mask, t.number(1, DType::Int32)}), DType::Int32);
  return t.reduce("ReduceSum", ones, {1}, /*keeps_axes=*/false);
}

Terms embed_norm(Translation& t) {
  enum : std::uint8_t { Ids, SegmentIds, Words, Places, Segments, Gamma, Beta, Mask, PlaceIds };
  const Term ids = t.in(Ids);
  const Term places = t.has(PlaceIds) ? t.in(PlaceIds) : t.count_to(t.length(ids, 1));
  Term sum = t.op("Gather", {t.in(Words), ids});
  sum = sum + t.op("Gather", {t.in(Places), places});
  if (t.has(SegmentIds) || t.has(Segments))
    sum = sum + t.op("Gather", {t.in(Segments), t.in(SegmentIds)});
  const Normalised result = normalise(t, {.x = sum,
                                          .scale = t.in(Gamma),
                                          .bias = t.in(Beta),
                                          .from = t.dtype(Words),
                                          .to = t.dtype(Gamma),
                                          .epsilon = t.node.real("epsilon", 1e-12F),
                                          .centres = true});
  return {result.y, t.wants(1) ? mask_index(t, ids, t.optional(Mask)) : Term{}, sum};
}

}  // namespace

PrivateOperators private_normalisations() {
  return {
      {.name = "EmbedLayerNormalization",
       .inputs = 9,
       .attributes = {"epsilon", "mask_index_type"},
       .translate = embed_norm},
      {.name = "SkipLayerNormalization",
       .inputs = 5,
       .attributes = {"epsilon"},
       .translate = [](Translation& t) { return skip_norm(t, /*centres=*/true); }},
      {.name = "SkipSimplifiedLayerNormalization",
       .inputs = 4,
       .attributes = {"epsilon"},
       .translate = [](Translation& t) { return skip_norm(t, /*centres=*/false); }},
      {.name = "SimplifiedLayerNormalization",
       .inputs = 2,
       .attributes = {"axis", "epsilon", "stash_type"},
       .translate = rms_norm},
      // The optimiser puts these into ONNX's own domain, the second even before it was standard.
      {.name = "SimplifiedLayerNormalization",
       .inputs = 2,
       .attributes = {"axis", "epsilon", "stash_type"},
       .translate = rms_norm,
       .domain = ""},
      {.name = "LayerNormalization",
       .inputs = 3,
       .attributes = {"axis", "epsilon", "stash_type"},
       .translate = layer_norm,
       .domain = ""},
  };
}

}  // namespace onnxkit
