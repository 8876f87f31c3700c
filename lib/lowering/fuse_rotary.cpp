// Finding rotary position embedding, as ONNX defines it and as the transformers library writes it.
#include "kernels/rotary.hpp"
#include "lowering/lowering.hpp"
#include "lowering/strided_view.hpp"
#include "ops/axes.hpp"

namespace onnxkit {
namespace {

struct TurnRows {
  /// The geometry holds the sizes of the result's first three axes, then the same of x, its steps
  /// along them, and its offset.
  enum Input : std::uint8_t { X, Cosines, Sines, Geometry };
  Rotary rotary;

  std::string name() const { return rotary.interleaved ? "Rotary<pairs>" : "Rotary<halves>"; }

  void infer(Inference& in) const {
    const Dims g = in.elements(Geometry);
    in.set_shape(0, rotary.interleaved ? Dims{g[0], g[1], g[2], rotary.pairs, 2}
                                       : Dims{g[0], g[1], g[2], 2 * rotary.pairs});
  }

  void evaluate(const Call& call) const {
    const auto* g = raw<int64_t>(call.in(Geometry));
    FourSteps x_steps{};
    for (size_t axis = 0; axis < 3; ++axis) x_steps[axis] = g[3 + axis] == 1 ? 0 : g[6 + axis];
    const FourSteps cosine_steps = broadcast_steps(call.in(Cosines).shape());
    const FourSteps sine_steps = broadcast_steps(call.in(Sines).shape());
    const float* x = raw<float>(call.in(X)) + g[9];
    const auto* cosines = raw<float>(call.in(Cosines));
    const auto* sines = raw<float>(call.in(Sines));
    const int64_t length = 2 * rotary.pairs;
    const auto turn_lines = [&](int64_t first, int64_t last) {
      float* y = raw<float>(call.out()) + first * g[2] * length;
      for (int64_t line = first; line < last; ++line) {
        for (int64_t row = 0; row < g[2]; ++row, y += length) {
          const auto at = [&](const FourSteps& steps) {
            return line / g[1] * steps[0] + line % g[1] * steps[1] + row * steps[2];
          };
          rotary.turn(x + at(x_steps), cosines + at(cosine_steps), sines + at(sine_steps), y);
        }
      }
    };
    call.context.engine.pool().split(g[0] * g[1], g[2] * length, turn_lines);
  }
};

/// The first and the second elements of the pairs of `whole`.
struct Partners {
  Edge* whole;
  int64_t pairs;
  bool interleaved;
};

std::optional<Partners> partners_of(Edge& first, Edge& second) {
  const auto a = StridedView::traced(first, /*steps=*/1);
  const auto b = StridedView::traced(second, /*steps=*/1);
  if (!a || !b || a->base != b->base || a->base == &first || rank_of(*a->base) != 4 ||
      a->shape.size() != 4 || a->shape != b->shape || a->strides != b->strides || a->scale != 1 ||
      b->scale != 1 || a->offset != 0 || !a->shape[3].is_number())
    return std::nullopt;
  const StridedView whole = StridedView::dense(*a->base).value();
  if (!std::equal(a->shape.begin(), a->shape.end() - 1, whole.shape.begin()) ||
      !std::equal(a->strides.begin(), a->strides.end() - 1, whole.strides.begin()))
    return std::nullopt;
  const int64_t pairs = a->shape[3].number();
  const bool interleaved = a->strides[3] == 2;
  if (interleaved ? b->offset != 1 : a->strides[3] != 1 || b->offset != pairs) return std::nullopt;
  return Partners{.whole = a->base, .pairs = pairs, .interleaved = interleaved};
}

struct Form {
  Pattern a, b, cosines, sines;

  /// `sample` has the leading sizes of the result.
  Edge* build(Lowering& lowering, const Match& m, const Partners& x, int64_t table_width,
              const Edge& sample) const {
    for (const Edge* table : {m[cosines], m[sines]}) {
      if (rank_of(*table) < 1 || table->type.shape->back() != table_width) return nullptr;
    }
    const auto view = StridedView::by_rows(*x.whole);
    if (!view || rank_of(sample) != 4) return nullptr;
    Dims geometry;
    for (const Dims* part : {&*sample.type.shape, &view->shape, &view->strides})
      geometry.insert(geometry.end(), part->begin(), part->begin() + 3);
    geometry.push_back(view->offset);
    Edge* sizes = lowering.sizes(m.root(), geometry, {view->base, m[cosines], m[sines]});
    if (sizes == nullptr) return nullptr;
    const Rotary rotary{
        .pairs = x.pairs, .interleaved = x.interleaved, .table_step = table_width - x.pairs};
    return &add_kernel(m.root(), "Rotary", {view->base, m[cosines], m[sines], sizes},
                       TurnRows{rotary});
  }
};

bool joins_last_axis(const Node& concat, int64_t rank) {
  return rank_of(concat.output()) == rank && normal_axis(concat.integer("axis"), rank) == rank - 1;
}

/// The real and the imaginary parts of a complex product, side by side or in turns.
Rule complex_product(Lowering& lowering, bool interleaved) {
  const Form f;
  const Pattern real = f.cosines * f.a - f.sines * f.b;
  const Pattern imaginary = f.sines * f.a + f.cosines * f.b;
  const auto placed = [&](const Pattern& part) {
    return interleaved ? Pattern("Unsqueeze", {part}) : part;
  };
  return {{"Concat", {placed(real), placed(imaginary)}}, [=, &lowering](const Match& m) -> Edge* {
            const auto x = partners_of(*m[f.a], *m[f.b]);
            std::vector<Edge*> parts = m.root().inputs();
            if (!x || x->interleaved != interleaved ||
                !joins_last_axis(m.root(), interleaved ? 5 : 4) ||
                !same_shape(*m[real], *m[imaginary]))
              return nullptr;
            if (interleaved &&
                (parts.size() != 2 || m.result().type.shape->back() != 2 ||
                 (*m.result().type.shape)[3] != x->pairs || !same_shape(*parts[0], *parts[1])))
              return nullptr;
            Edge* turned = f.build(lowering, m, *x, x->pairs, *m[real]);
            if (turned == nullptr || parts.size() == 2) return turned;
            // The rest of each head stays as it is.
            parts.erase(parts.begin());
            parts[0] = turned;
            return m.build("Concat", parts, m.root().attributes);
          }};
}

/// x cos + rotate_half(x) sin, with tables as wide as a head.
Rule rotated_half(Lowering& lowering) {
  const Form f;
  const Pattern whole;
  const Pattern swapped("Concat", {Pattern("Neg", {f.b}), f.a});
  return {whole * f.cosines + swapped * f.sines, [=, &lowering](const Match& m) -> Edge* {
            const auto x = partners_of(*m[f.a], *m[f.b]);
            if (!x || x->interleaved || x->whole != m[whole] ||
                !joins_last_axis(m.node(swapped), 4) || m.node(swapped).inputs().size() != 2 ||
                !same_shape(*m[swapped], *m[whole]))
              return nullptr;
            return f.build(lowering, m, *x, 2 * x->pairs, m.result());
          }};
}

}  // namespace

void fuse_rotary(Lowering& lowering) {
  apply_rules(lowering.top,
              {complex_product(lowering, /*interleaved=*/false),
               complex_product(lowering, /*interleaved=*/true), rotated_half(lowering)});
}

}  // namespace onnxkit
