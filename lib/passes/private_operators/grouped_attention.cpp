// GroupQueryAttention. Each sequence of a batch has its own length, and its new rows go there:
//
//     past      p p p p        p p . .         . is padding
//     present   p p p p n      p p n 0 0
//     start             ^          ^
//
// The present has `total_sequence_length` rows, or the past's if that is a buffer with more.
#include <cmath>
#include <limits>

#include "passes/private_operators/families.hpp"
#include "passes/private_operators/rotary.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t {
  Query,
  Key,
  Values,
  PastKey,
  PastValue,
  LastPositions,
  TotalLength,
  Cosines,
  Sines,
  PositionIds,
  ScoreBias,
  Sinks,
};

struct Widths {
  int64_t heads, shared_heads, depth;
};

/// All are int64.
struct Places {
  /// Scalars: the rows of the past, the new ones, and those of the present.
  Term past, added, present;
  /// [batch, 1]: where a sequence's new rows start, and where its last real one is.
  Term start, last;
  /// [batch, added]
  Term positions;
};

void refuse_other_forms(const Translation& t) {
  for (const char* flag : {"qk_output", "sliding_window_cache"})
    require(!t.node.flag(flag), "{} is not supported", flag);
  for (const char* attribute : {"k_quant_type", "v_quant_type"})
    require(t.node.text(attribute, "NONE") == "NONE", "a quantised cache is not supported");
  require(t.has(Key) == t.has(Values) && t.has(PastKey) == t.has(PastValue),
          "its keys and values must be given together");
}

Widths widths_of(const Translation& t) {
  const int64_t heads = t.node.integer("num_heads");
  const int64_t shared = t.node.integer("kv_num_heads");
  require(heads > 0 && shared > 0 && heads % shared == 0, "{} heads do not share {} evenly", heads,
          shared);
  require(t.rank(Query) == 3, "its queries must have 3 axes");
  const int64_t width = t.size(Query, 2);
  const int64_t parts = t.has(Key) ? heads : checked_add(heads, checked_multiply(2, shared));
  require(width > 0 && width % parts == 0, "{} heads cannot share a width of {}", parts, width);
  return {.heads = heads, .shared_heads = shared, .depth = width / parts};
}

Term total_length(Translation& t) { return t.reshape(t.cast(t.in(TotalLength), DType::Int64), {}); }

Places places_of(Translation& t) {
  const Term past = t.has(PastKey) ? t.length(t.in(PastKey), 2) : t.integer(0);
  const Term added = t.length(t.in(Query), 1);
  const Term last = t.op("Reshape", {t.cast(t.in(LastPositions), DType::Int64),
                                     t.list_of({t.length(t.in(Query), 0), t.integer(1)})});
  // A padded prompt is shorter than the rows that it comes in.
  const Term before =
      t.op("Where", {t.op("Less", {last, added}), t.integer(0), last - (added - t.integer(1))});
  // The lookup refuses a length that is negative, or that the past is too short for.
  const Term room = past + t.integer(1);
  const Term start =
      t.op("Gather",
           {t.count_to(room), t.op("Where", {t.op("Less", {last, t.integer(0)}), room, before})});
  return {.past = past,
          .added = added,
          .present = t.has(PastKey) ? t.op("Max", {total_length(t), past}) : added,
          .start = start,
          .last = last,
          .positions = start + t.count_to(added)};
}

/// Queries, keys and values, each as [batch, length, heads, depth].
Terms new_heads(Translation& t, const Widths& w) {
  const Ints heads = {w.heads, w.shared_heads, w.shared_heads};
  Terms parts = t.has(Key) ? Terms{t.in(Query), t.in(Key), t.in(Values)}
                           : t.split(t.in(Query), 2,
                                     {heads[0] * w.depth, heads[1] * w.depth, heads[2] * w.depth});
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = t.reshape(parts[i], {0, 0, heads[i], w.depth});
  return parts;
}

Term rotary_positions(Translation& t, const Places& places) {
  if (!t.has(PositionIds)) return places.positions;
  // A first prompt counts on from the very first number.
  const Term first = t.op("Gather", {t.reshape(t.in(PositionIds), {-1}), t.integer(0)});
  return from_the_front(t, t.op("Where", {t.op("Equal", {places.added, total_length(t)}),
                                          first + places.positions, t.in(PositionIds)}));
}

/// Lowering knows this spelling, and makes it one step.
Term present_of(Translation& t, Input past, Term now, const Widths& w, const Places& places) {
  if (!t.has(past)) return now;
  const DType dtype = t.dtype(Query);
  const auto shape_with = [&](Term rows) {
    return t.list_of(
        {t.length(t.in(Query), 0), t.integer(w.shared_heads), rows, t.integer(w.depth)});
  };
  const Term room = t.op("ConstantOfShape", {shape_with(places.present - places.past)},
                         {{"value", Weight(Tensor(dtype, {1}))}});
  const Term is_old = t.op(
      "Less", {t.unsqueeze(t.count_to(places.present), {1}), t.unsqueeze(places.start, {2, 3})});
  const Term old = t.op("Where", {is_old, t.concat({t.in(past), room}, 2), t.number(0, dtype)});
  const Term rows =
      t.op("Expand", {t.unsqueeze(places.positions, {1, 3}), shape_with(places.added)});
  return t.op("ScatterElements", {old, rows, now}, {{"axis", int64_t{2}}});
}

Term for_each_head(Translation& t, Term shared, const Widths& w) {
  if (w.heads == w.shared_heads) return shared;
  const Term copies =
      t.op("Expand", {t.unsqueeze(shared, {2}), t.integers({w.heads / w.shared_heads, 1, 1})});
  return t.reshape(copies, {0, w.heads, -1, w.depth});
}

/// Which keys each query sees: [batch, 1, added or 1, present].
Term visible_keys(Translation& t, const Places& places, int64_t window) {
  const Term keys = t.count_to(places.present);
  const Term last = t.unsqueeze(places.last, {2, 3});
  if (!t.node.flag("causal", true)) {
    require(window < 0, "a local window must be causal");
    return t.op("LessOrEqual", {keys, last});
  }
  const Term own = t.unsqueeze(places.positions, {1, 3});
  const Term seen =
      t.op("LessOrEqual", {keys, t.op("Where", {t.op("Less", {own, last}), own, last})});
  if (window < 0) return seen;
  return t.op("And", {seen, t.op("Greater", {keys, own - t.integer(window)})});
}

Term scores_of(Translation& t, Term q, Term k, int64_t depth) {
  const DType dtype = t.dtype(Query);
  const float given = t.node.real("scale", 0);
  const float cap = t.node.real("softcap", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(depth);
  // Scores that are not scaled yet may overflow float16.
  const Term scores = t.op(
      "MatMul", {q * t.number(cap > 0 ? scale / cap : scale, dtype), t.transpose(k, {0, 1, 3, 2})});
  return cap > 0 ? t.op("Tanh", {scores}) * t.number(cap, dtype) : scores;
}

/// A sink is the score of one more key, whose value is zero.
Term softmax_with_sinks(Translation& t, Term scores, const Widths& w, const Places& places) {
  const Attribute over_keys{"axis", int64_t{3}};
  if (!t.has(Sinks) && t.node.integer("smooth_softmax", 0) != 1)
    return t.op("Softmax", {scores}, {over_keys});
  const Term sinks =
      t.has(Sinks) ? t.reshape(t.in(Sinks), {w.heads, 1, 1}) : t.number(0, t.dtype(Query));
  const Term column = t.op(
      "Expand",
      {sinks, t.list_of({t.length(scores, 0), t.integer(w.heads), places.added, t.integer(1)})});
  return t.op("Slice", {t.op("Softmax", {t.concat({scores, column}, 3)}, {over_keys}),
                        t.integers({0}), t.unsqueeze(places.present, {0}), t.integers({3})});
}

Terms grouped_attention(Translation& t) {
  refuse_other_forms(t);
  // The first with LessOrEqual, and with a Max of integers.
  t.needs(12);
  const Widths w = widths_of(t);
  const DType dtype = t.dtype(Query);
  const Places places = places_of(t);
  Terms parts = new_heads(t, w);
  if (t.node.flag("do_rotary")) {
    const Rotation rotation = Rotation::at(t, rotary_positions(t, places), Cosines, /*head_axis=*/2,
                                           t.node.flag("rotary_interleaved"));
    for (const Input part : {Query, Key}) parts[part] = rotation.turn(t, parts[part], w.depth);
  }
  for (Term& part : parts) part = t.transpose(part, {0, 2, 1, 3});
  const Term k = present_of(t, PastKey, parts[Key], w, places);
  const Term v = present_of(t, PastValue, parts[Values], w, places);

  const int64_t window = t.node.integer("local_window_size", -1);
  const Term scores = t.op("Where", {visible_keys(t, places, window),
                                     scores_of(t, parts[Query], for_each_head(t, k, w), w.depth),
                                     t.number(-std::numeric_limits<double>::infinity(), dtype)});
  Term weights = softmax_with_sinks(t, scores + t.optional(ScoreBias), w, places);
  // A window that lies in the padding has no key at all.
  if (window >= 0) weights = t.op("Where", {t.op("IsNaN", {weights}), t.number(0, dtype), weights});
  const Term y = t.op("MatMul", {weights, for_each_head(t, v, w)});
  return {t.reshape(t.transpose(y, {0, 2, 1, 3}), {0, 0, w.heads * w.depth}), k, v};
}

}  // namespace

PrivateOperators private_grouped_attention() {
  return {
      {.name = "GroupQueryAttention",
       .inputs = Sinks + 1,
       .attributes = {"causal", "do_rotary", "k_quant_type", "kv_num_heads", "local_window_size",
                      "num_heads", "qk_norm_epsilon", "qk_output", "rotary_interleaved", "scale",
                      "sliding_window_cache", "smooth_softmax", "softcap", "v_quant_type"},
       .translate = grouped_attention}};
}

}  // namespace onnxkit
