// Attention, with or without its input projection.
#include <cmath>

#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

/// Each of q, k and v is [batch, heads, length, depth].
struct Heads {
  Term q, k, v;
  DType dtype;
  /// Of a query's head, and of all heads of the result.
  int64_t depth, width;
  size_t mask_input;
  Term bias{};
};

int64_t head_count(const Translation& t) {
  const int64_t heads = t.node.integer("num_heads");
  require(heads > 0, "num_heads must be positive");
  return heads;
}

int64_t head_depth(const Translation& t, int64_t width) {
  require(width > 0 && width % head_count(t) == 0, "{} heads cannot share a width of {}",
          head_count(t), width);
  return width / head_count(t);
}

Term split_heads(Translation& t, Term x, int64_t width) {
  return t.transpose(t.reshape(x, {0, 0, head_count(t), head_depth(t, width)}), {0, 2, 1, 3});
}

double lowest_of(DType dtype) {
  if (dtype == DType::Float16) return -65504;
  return dtype == DType::BFloat16 ? -0x1.FEp127 : std::numeric_limits<float>::lowest();
}

/// A list has each sequence's end, and may go on with each one's start.
Term keys_in_range(Translation& t, const Heads& h) {
  const Dim& count = t.shape(h.mask_input)[0];
  const Dim& batch = t.shape(0)[0];
  const Term list = t.cast(t.in(h.mask_input), DType::Int64);
  const Term keys = t.count_to(t.length(h.k, 2));
  if (count == batch) return t.op("Less", {keys, t.unsqueeze(list, {1, 2, 3})});
  const bool has_starts = count == 2 * batch;
  require(has_starts || !differ(count, batch),
          "a mask of {} positions for a batch of {} is not supported", count, batch);
  // Unlike broadcasting, this refuses a list that turns out to have another length.
  const Term sizes = t.op(
      "Concat",
      {t.integers({has_starts ? 2 : 1}), t.unsqueeze(t.length(h.q, 0), {0}), t.integers({1, 1, 1})},
      {{"axis", int64_t{0}}});
  const Term bounds = t.op("Reshape", {list, sizes});
  const auto precedes = [&](int row) {
    return t.op("Less", {keys, t.op("Gather", {bounds, t.number(row, DType::Int64)})});
  };
  return has_starts ? t.op("And", {precedes(0), t.op("Not", {precedes(1)})}) : precedes(0);
}

/// What a padding mask adds to the scores.
Term padding_penalty(Translation& t, const Heads& h) {
  if (!t.has(h.mask_input)) return {};
  const int64_t rank = t.rank(h.mask_input);
  require(rank >= 1 && rank <= 3, "a mask of rank {} is not supported", rank);
  // A single column is a placeholder, which ONNX Runtime does not read.
  if (rank == 2 && t.shape(h.mask_input)[1] == 1) return {};
  const Term keep =
      rank == 1
          ? keys_in_range(t, h)
          : t.op("Greater", {t.unsqueeze(t.in(h.mask_input), rank == 2 ? Ints{1, 2} : Ints{1}),
                             t.number(0, t.dtype(h.mask_input))});
  const double penalty =
      std::max<double>(t.node.real("mask_filter_value", -10000), lowest_of(h.dtype));
  return t.op("Where", {keep, t.number(0, h.dtype), t.number(penalty, h.dtype)});
}

/// The queries stand at the last of the keys' positions.
Term hide_the_future(Translation& t, const Heads& h, Term penalty) {
  const Term queries = t.length(h.q, 2);
  const Term keys = t.length(h.k, 2);
  const Term places = t.unsqueeze(t.count_to(queries) + (keys - queries), {1});
  return t.op("Where",
              {t.op("Greater", {t.count_to(keys), places}), t.number(lowest_of(h.dtype), h.dtype),
               penalty ? penalty : t.number(0, h.dtype)});
}

Term attend(Translation& t, const Heads& h) {
  Term penalty = padding_penalty(t, h);
  if (t.node.flag("unidirectional")) penalty = hide_the_future(t, h, penalty);
  const float given = t.node.real("scale", 0);
  const Term scale = t.number(given != 0 ? given : 1 / std::sqrt(h.depth), h.dtype);
  const Term keys = t.transpose(h.k, {0, 1, 3, 2});
  // Scores that are not scaled yet may overflow float16.
  const Term scores = h.dtype == DType::Float16 ? t.op("MatMul", {h.q * scale, keys})
                                                : t.op("MatMul", {h.q, keys}) * scale;
  const Term weights = t.op("Softmax", {scores + (penalty + h.bias)}, {{"axis", int64_t{3}}});
  return t.reshape(t.transpose(t.op("MatMul", {weights, h.v}), {0, 2, 1, 3}), {0, 0, h.width});
}

Term after(Translation& t, Term past, Term now) { return t.concat({past, now}, 2); }

/// Input 1 has the weights that made q, k and v side by side.
struct Projected {
  Term qkv;
  DType dtype;
  size_t mask_input;
  /// The keys and the values, stacked.
  Term past;
  Term bias{};
};

Terms self_attention(Translation& t, const Projected& p) {
  for (const char* flag : {"do_rotary", "past_present_share_buffer"})
    require(!t.node.flag(flag), "{} is not supported", flag);
  require(t.rank(0) == 3 && t.rank(1) == 2, "its input must have 3 axes, and its weights 2");
  const int64_t total = t.size(1, 1);
  const Ints widths = t.node.integers("qkv_hidden_sizes", Ints(3, total / 3));
  require(widths.size() == 3 && widths[0] == widths[1] &&
              checked_add(checked_multiply(2, widths[0]), widths[2]) == total,
          "{} columns do not split into {}", total, widths);
  const Terms parts = t.split(p.qkv, 2, widths);
  const auto part = [&](int64_t i) {
    const Term now = split_heads(t, parts[i], widths[i]);
    if (i == 0 || !p.past) return now;
    return after(t, t.op("Gather", {p.past, t.constant(scalar_of(i - 1))}), now);
  };
  const Heads heads{.q = part(0),
                    .k = part(1),
                    .v = part(2),
                    .dtype = p.dtype,
                    .depth = head_depth(t, widths[0]),
                    .width = widths[2],
                    .mask_input = p.mask_input,
                    .bias = p.bias};
  const Term y = attend(t, heads);
  if (!t.wants(1)) return {y};
  return {y, t.concat({t.unsqueeze(heads.k, {0}), t.unsqueeze(heads.v, {0})}, 0)};
}

Terms attention(Translation& t) {
  enum : std::uint8_t { X, Weights, Bias, Mask, Past, ScoreBias };
  return self_attention(t, {.qkv = t.op("MatMul", {t.in(X), t.in(Weights)}) + t.optional(Bias),
                            .dtype = t.dtype(X),
                            .mask_input = Mask,
                            .past = t.optional(Past),
                            .bias = t.optional(ScoreBias)});
}

Terms quantised_attention(Translation& t) {
  enum : std::uint8_t { X, Weights, Bias, XScale, WeightScale, Mask, XZero, WeightZero, Past };
  require(t.dtype(Bias) == DType::Float32, "it is supported only in float32");
  const Term product = integer_product(t, {t.in(X), t.in(XScale), t.optional(XZero)},
                                       {t.in(Weights), t.in(WeightScale), t.optional(WeightZero)});
  return self_attention(t, {.qkv = product + t.in(Bias),
                            .dtype = DType::Float32,
                            .mask_input = Mask,
                            .past = t.optional(Past)});
}

Terms multi_head_attention(Translation& t) {
  enum : std::uint8_t { Query, Key, Values, Bias, Mask, ScoreBias, PastKey, PastValue };
  require(t.has(Key) && t.has(Values) && t.rank(Query) == 3,
          "packed queries, keys and values are not supported");
  // Cross attention may get its keys and values ready: in heads, and with their bias.
  const bool is_ready = t.rank(Key) == 4;
  require((is_ready || t.rank(Key) == 3) && t.rank(Values) == t.rank(Key),
          "its keys and values must both have 3 axes, or both 4");
  const bool has_past = t.has(PastKey) || t.has(PastValue);
  require(!is_ready || !has_past, "a past is not supported for keys of 4 axes");
  require(!t.node.flag("unidirectional") || t.shape(Query)[1] == t.shape(Key)[is_ready ? 2 : 1],
          "unidirectional is supported only for as many keys as queries");
  const int64_t width = t.size(Query, 2);
  const int64_t value_width =
      checked_multiply(t.size(Values, -1), is_ready ? head_count(t) : int64_t{1});
  const Ints widths = {width, width, value_width};
  const Terms biases = t.has(Bias) ? t.split(t.in(Bias), 0, widths) : Terms(3);
  const auto part = [&](size_t i) {
    if (is_ready && i != Query) return t.in(i);
    const Term now = split_heads(t, t.in(i) + biases[i], widths[i]);
    return has_past && i != Query ? after(t, t.in(i == Key ? PastKey : PastValue), now) : now;
  };
  const Heads heads{.q = part(Query),
                    .k = part(Key),
                    .v = part(Values),
                    .dtype = t.dtype(Query),
                    .depth = head_depth(t, width),
                    .width = value_width,
                    .mask_input = Mask,
                    .bias = t.optional(ScoreBias)};
  return {attend(t, heads), heads.k, heads.v};
}

}  // namespace

PrivateOperators private_attention() {
  return {
      {.name = "Attention",
       .inputs = 6,
       .attributes = {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer",
                      "qkv_hidden_sizes", "rotary_embedding_dim", "scale", "unidirectional"},
       .translate = attention},
      {.name = "QAttention",
       .inputs = 9,
       .attributes = {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer",
                      "qkv_hidden_sizes", "scale", "unidirectional"},
       .translate = quantised_attention},
      {.name = "MultiHeadAttention",
       .inputs = 8,
       .attributes = {"mask_filter_value", "num_heads", "scale", "unidirectional"},
       .translate = multi_head_attention}};
}

}  // namespace onnxkit
