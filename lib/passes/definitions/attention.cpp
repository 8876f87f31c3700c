// Attention, in the spelling that lowering makes one step of.
#include <cmath>
#include <limits>

#include "passes/definitions/families.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Query, Key, Values, Mask, PastKey, PastValue, Lengths };

constexpr double kMasked = -std::numeric_limits<double>::infinity();

struct Heads {
  /// [batch, heads, length, depth]
  Term values;
  Dim count, depth;
};

Heads heads_of(Translation& t, Input input) {
  if (t.rank(input) == 4) return {t.in(input), t.shape(input)[1], t.shape(input)[3]};
  require(t.rank(input) == 3, "its operands must have three or four axes");
  const int64_t count = t.node.integer(input == Query ? "q_num_heads" : "kv_num_heads");
  require(count > 0, "it cannot have {} heads", count);
  const Dim depth = t.shape(input)[2].is_number() ? Dim(t.size(input, 2) / count) : Dim::unknown();
  return {
      t.transpose(t.reshape(t.in(input), {0, 0, count, depth.is_number() ? depth.number() : -1}),
                  {0, 2, 1, 3}),
      count, depth};
}

Term for_each_query_head(Translation& t, Term shared, const Heads& own, const Heads& q) {
  if (own.count == q.count) return shared;
  if (own.count.is_number() && q.count.is_number() && own.depth.is_number()) {
    require(own.count != 0 && q.count.number() % own.count.number() == 0,
            "{} heads do not share {} evenly", q.count, own.count);
    const Term copies = t.op("Expand", {t.unsqueeze(shared, {2}),
                                        t.integers({q.count.number() / own.count.number(), 1, 1})});
    return t.reshape(copies, {0, q.count.number(), -1, own.depth.number()});
  }
  const Term count = t.length(q.values, 1);
  return t.op("Gather", {shared, t.count_to(count) / (count / t.length(shared, 1))},
              {{"axis", int64_t{1}}});
}

Term both(Term a, Term b) {
  if (!a || !b) return a ? a : b;
  return a.owner->op("And", {a, b});
}

/// How far a query sees to one side; -1 if there is no limit.
int64_t window_of(const Translation& t, const char* attribute) {
  const int64_t size = t.node.integer(attribute, -1);
  require(size >= -1, "a window's size must be -1 or more");
  // No sequence is longer, and adding a place to this cannot overflow.
  return std::min(size, int64_t{1} << 60);
}

Term lengths_of(Translation& t) {
  return t.has(Lengths) ? t.unsqueeze(t.in(Lengths), {1, 2, 3}) : Term{};
}

/// Where each query stands among the keys, as a column.
Term places_of(Translation& t, Term queries) {
  const Term own = t.unsqueeze(t.count_to(queries), {1});
  if (t.has(PastKey)) return own + t.length(t.in(PastKey), 2);
  return t.has(Lengths) ? own + (lengths_of(t) - queries) : own;
}

/// The keys that each query may see by their positions; nothing if it is all of them.
Term keys_in_reach(Translation& t, Term queries, Term keys) {
  const int64_t left = window_of(t, "left_window_size");
  int64_t right = window_of(t, "right_window_size");
  if (t.node.flag("is_causal")) right = 0;
  if (left < 0 && right < 0 && !t.has(Lengths)) return {};
  const Term places = t.count_to(keys);
  const Term own = places_of(t, queries);
  Term seen = t.has(Lengths) ? t.op("Less", {places, lengths_of(t)}) : Term{};
  if (right >= 0) seen = both(seen, t.op("LessOrEqual", {places, own + t.integer(right)}));
  if (left >= 0) seen = both(seen, t.op("GreaterOrEqual", {places, own - t.integer(left)}));
  return seen;
}

/// The mask as an addend. From opset 24 on, one that is too short hides the remaining keys.
Term bias_of(Translation& t, Term keys, DType dtype) {
  if (!t.has(Mask)) return {};
  const Term bias = t.dtype(Mask) == DType::Bool
                        ? t.op("Where", {t.in(Mask), t.number(0, dtype), t.number(kMasked, dtype)})
                        : t.cast(t.in(Mask), t.dtype(Mask), dtype);
  const int64_t rank = t.rank(Mask);
  const Dim all = t.shape(Key).rbegin()[1] + (t.has(PastKey) ? t.dim(PastKey, 2) : 0);
  if (t.node.opset < 24 || rank == 0 || t.shape(Mask).back() == all) return bias;
  Terms pads(2 * rank, t.integer(0));
  pads.back() = keys - t.length(bias, rank - 1);
  return t.op("Pad", {bias, t.list_of(pads), t.number(kMasked, dtype)});
}

/// Whether the bias hides all keys from a query; nothing where that cannot be.
Term sees_nothing(Translation& t, Term bias, Term queries, Term keys) {
  if (t.has(Mask) || t.has(Lengths)) {
    const Term rows = t.op("Expand", {bias, t.integers({1})});
    return t.op("Equal", {t.reduce("ReduceMax", rows, {-1}), t.number(kMasked, t.dtype(Query))});
  }
  const int64_t left = window_of(t, "left_window_size");
  if (left < 0) return {};
  return t.op("GreaterOrEqual", {places_of(t, queries) - t.integer(left), keys});
}

Terms attention(Translation& t) {
  // The first with a Softmax along one axis.
  t.needs(13);
  require(t.has(PastKey) == t.has(PastValue) && !(t.has(PastKey) && t.has(Lengths)),
          "it needs both parts of a past, and then no lengths");
  const DType dtype = t.dtype(Query);
  const Heads q = heads_of(t, Query);
  const Heads k = heads_of(t, Key);
  const Heads v = heads_of(t, Values);
  const Term all_k = t.has(PastKey) ? t.concat({t.in(PastKey), k.values}, 2) : k.values;
  const Term all_v = t.has(PastValue) ? t.concat({t.in(PastValue), v.values}, 2) : v.values;

  // Each side takes the root of the scale, so that the product does not overflow float16.
  const float scale = t.node.real(
      "scale", q.depth.is_number() ? 1 / std::sqrt(static_cast<float>(q.depth.number())) : 0);
  const Term root = t.node.attributes.has("scale") || q.depth.is_number()
                        ? t.number(std::sqrt(std::abs(scale)), dtype)
                        : t.cast(t.op("Pow", {t.cast(t.length(q.values, 3), DType::Float32),
                                              t.number(-0.25, DType::Float32)}),
                                 DType::Float32, dtype);
  const Term raw =
      t.op("MatMul", {(scale < 0 ? t.op("Neg", {q.values}) : q.values) * root,
                      t.transpose(for_each_query_head(t, all_k, k, q), {0, 1, 3, 2}) * root});
  const float cap = t.node.real("softcap", 0);
  const Term capped =
      cap > 0 ? t.op("Tanh", {raw / t.number(cap, dtype)}) * t.number(cap, dtype) : raw;

  const Term queries = t.length(q.values, 2);
  const Term keys = t.length(all_k, 2);
  Term bias = bias_of(t, keys, dtype);
  if (const Term seen = keys_in_reach(t, queries, keys))
    bias = t.op("Where", {seen, bias ? bias : t.number(0, dtype), t.number(kMasked, dtype)});
  const Term biased = capped + bias;
  const DType precision =
      dtype_from_onnx(t.node.integer("softmax_precision", static_cast<int>(dtype)));
  const Term weights =
      t.cast(t.op("Softmax", {t.cast(biased, dtype, precision)}, {{"axis", int64_t{3}}}), precision,
             dtype);
  Term y = t.op("MatMul",
                {weights, t.cast(for_each_query_head(t, all_v, v, q), t.dtype(Values), dtype)});

  const Term is_blind = sees_nothing(t, bias, queries, keys);
  const auto cleared = [&](Term rows) {
    return is_blind ? t.op("Where", {is_blind, t.number(0, dtype), rows}) : rows;
  };
  y = cleared(y);
  if (t.rank(Query) == 3)
    y = t.reshape(t.transpose(y, {0, 2, 1, 3}),
                  {0, 0, v.depth.is_number() ? (q.count * v.depth).number() : -1});
  const int64_t stage = t.node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be from 0 to 3");
  return {y, all_k, all_v, stage == 3 ? cleared(weights) : Terms{raw, capped, biased}[stage]};
}

}  // namespace

Definitions attention_definitions() { return {{"Attention", attention}}; }

}  // namespace onnxkit
