#include "passes/private_operators/rotary.hpp"

#include <limits>

#include "passes/private_operators/families.hpp"

namespace onnxkit {
namespace {

Terms rotary_embedding(Translation& t) {
  enum : std::uint8_t { X, Positions, Cosines };
  require(!t.node.flag("is_packed_batching"), "is_packed_batching is not supported");
  require(t.node.real("scale", 1) == 1, "a scale other than 1 is not supported");
  require(t.rank(X) == 3 || t.rank(X) == 4, "its input must have 3 or 4 axes");
  const bool is_flat = t.rank(X) == 3;
  Term positions = t.in(Positions);
  if (t.rank(Positions) != 2) {
    require(t.rank(Positions) < 2, "its positions must be one number, or have 2 axes");
    positions = t.reshape(positions, {1, 1}) + t.count_to(t.length(t.in(X), is_flat ? 1 : 2));
  }
  const Rotation rotation = Rotation::at(t, from_the_front(t, positions), Cosines, is_flat ? 2 : 1,
                                         t.node.flag("interleaved"));
  const int64_t turned = t.node.integer("rotary_embedding_dim", 0);
  require(turned == 0 || turned == 2 * rotation.pairs,
          "its tables have {} columns for a rotary_embedding_dim of {}", rotation.pairs, turned);
  const int64_t width = t.size(X, -1);
  int64_t depth = turned == 0 ? 2 * rotation.pairs : width;
  if (is_flat && turned != 0) {
    const int64_t heads = t.node.integer("num_heads", 0);
    require(heads > 0 && width % heads == 0, "{} heads cannot share a width of {}", heads, width);
    depth = width / heads;
  }
  require(depth > 0 && (is_flat ? width % depth == 0 : width == depth),
          "a width of {} does not hold heads of {}", width, depth);
  const Term heads = is_flat ? t.reshape(t.in(X), {0, 0, width / depth, depth}) : t.in(X);
  // This refuses positions that have enlarged the result by broadcasting.
  return {t.op("Reshape", {rotation.turn(t, heads, depth), t.op("Shape", {t.in(X)})})};
}

}  // namespace

Rotation Rotation::at(Translation& t, Term positions, size_t table, int64_t head_axis,
                      bool interleaved) {
  require(t.rank(table) == 2 && t.rank(table + 1) == 2 && t.size(table, 1) > 0 &&
              t.size(table, 1) == t.size(table + 1, 1),
          "its cosines and sines must be matrices of one width");
  const auto rows_of = [&](size_t input) {
    return t.unsqueeze(t.op("Gather", {t.in(input), positions}), {head_axis});
  };
  return {.cosines = rows_of(table),
          .sines = rows_of(table + 1),
          .pairs = t.size(table, 1),
          .interleaved = interleaved};
}

/// The spelling is that of ONNX's RotaryEmbedding, so that one fusion finds both.
Term Rotation::turn(Translation& t, Term heads, int64_t depth) const {
  const int64_t turned = checked_multiply(2, pairs);
  require(turned <= depth, "heads of {} have no {} pairs to turn", depth, pairs);
  const auto cut = [&](int64_t first, int64_t last, int64_t step = 1) {
    return t.op("Slice", {heads, t.integers({first}), t.integers({last}), t.integers({3}),
                          t.integers({step})});
  };
  const Term a = interleaved ? cut(0, turned, 2) : cut(0, pairs);
  const Term b = interleaved ? cut(1, turned, 2) : cut(pairs, turned);
  const Term real = cosines * a - sines * b;
  const Term imaginary = sines * a + cosines * b;
  const Term result =
      interleaved ? t.reshape(t.concat({t.unsqueeze(real, {4}), t.unsqueeze(imaginary, {4})}, 4),
                              {0, 0, 0, turned})
                  : t.concat({real, imaginary}, 3);
  return turned == depth ? result : t.concat({result, cut(turned, depth)}, 3);
}

Term from_the_front(Translation& t, Term indices) {
  return t.op("Where", {t.op("Less", {indices, t.integer(0)}),
                        t.integer(std::numeric_limits<int64_t>::max()), indices});
}

PrivateOperators private_rotary_embedding() {
  return {{.name = "RotaryEmbedding",
           .inputs = 4,
           .attributes = {"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim",
                          "scale"},
           .translate = rotary_embedding}};
}

}  // namespace onnxkit
