// An input of the model with new rows behind it, as the keys and values of a decoder are.
#include <cstring>

#include "lowering/lowering.hpp"
#include "lowering/strided_view.hpp"
#include "ops/axes.hpp"
#include "ops/spare_rows.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

/// In [batch, heads, length, depth].
constexpr int64_t kLengthAxis = 2;

/// The new rows follow the past. Or else there are two more inputs, both for each sequence: which
/// rows of the past are kept, where the others become zeros, and where each new row goes.
struct Append {
  static constexpr int kTraits = Appends;
  enum Input : std::uint8_t { Past, Added, Geometry, Kept, Places };

  /// What the geometry holds.
  struct Sizes {
    int64_t batch, heads, rows, depth;
    int64_t past_rows, added_rows;
    int64_t offset, batch_step, head_step, row_step;
  };

  static std::string name() { return "Append"; }

  static void infer(Inference& in) {
    const Dims geometry = in.elements(Geometry);
    in.set_shape(0, {geometry.begin(), geometry.begin() + 4});
  }

  static void evaluate(const Call& call) {
    Sizes sizes;
    std::memcpy(&sizes, call.in(Geometry).data(), sizeof(sizes));
    const bool is_in_place = call.in(Past).data() == call.out().data();
    const int64_t cost = (is_in_place ? sizes.added_rows : sizes.rows) * sizes.depth;
    call.context.engine.pool().split(sizes.batch * sizes.heads, cost, [&](int64_t i, int64_t end) {
      for (; i < end; ++i) append_to_head(call, sizes, i);
    });
  }

  static void append_to_head(const Call& call, const Sizes& sizes, int64_t index) {
    const int64_t batch = index / sizes.heads;
    const auto width = static_cast<int64_t>(element_size(call.out().dtype()));
    const int64_t row_bytes = sizes.depth * width;
    const auto start_in = [&](const Tensor& cache) {
      return index * cache.shape()[kLengthAxis] * row_bytes;
    };
    const char* past = raw<char>(call.in(Past)) + start_in(call.in(Past));
    char* present = raw<char>(call.out()) + start_in(call.out());
    if (past != present) std::copy_n(past, sizes.past_rows * row_bytes, present);
    if (call.has(Kept)) {
      const bool* kept = raw<bool>(call.in(Kept)) + batch * sizes.rows;
      const void* dropped = std::memchr(kept, 0, sizes.past_rows);
      const int64_t first =
          dropped != nullptr ? static_cast<const bool*>(dropped) - kept : sizes.past_rows;
      for (int64_t row = first; row < sizes.rows; ++row) {
        if (row >= sizes.past_rows || !kept[row])
          std::memset(present + row * row_bytes, 0, row_bytes);
      }
    }
    const int64_t start =
        sizes.offset + batch * sizes.batch_step + index % sizes.heads * sizes.head_step;
    for (int64_t row = 0; row < sizes.added_rows; ++row) {
      const int64_t place =
          call.has(Places) ? index_at(call.in(Places), batch * sizes.added_rows + row, sizes.rows)
                           : sizes.past_rows + row;
      std::copy_n(raw<char>(call.in(Added)) + (start + row * sizes.row_step) * width, row_bytes,
                  present + place * row_bytes);
    }
  }
};

struct Parts {
  Edge *past, *added;
  Edge *kept = nullptr, *places = nullptr;
};

bool has_known_sizes(const Edge& edge) {
  return rank_of(edge) == 4 && std::ranges::all_of(*edge.type.shape, &Dim::is_known);
}

bool is_along_the_length(const Node& node) {
  return rank_of(node.output()) == 4 && normal_axis(node.integer("axis", 0), 4) == kLengthAxis;
}

Edge* append(Lowering& lowering, const Match& m, const Parts& parts) {
  const auto [past, added, kept, places] = parts;
  if (past->producer != nullptr || past->constant || past->graph != &lowering.top ||
      !has_known_sizes(*past) || !has_known_sizes(*added) || !has_known_sizes(m.result()))
    return nullptr;
  const auto view = StridedView::by_rows(*added);
  if (!view) return nullptr;
  Dims geometry = *m.result().type.shape;
  geometry.insert(geometry.end(),
                  {(*past->type.shape)[kLengthAxis], view->shape[kLengthAxis], view->offset,
                   view->strides[0], view->strides[1], view->strides[2]});
  Edge* sizes = lowering.sizes(m.root(), geometry, {view->base});
  if (sizes == nullptr) return nullptr;
  Edge& present = add_kernel(m.root(), "Append", {past, view->base, sizes, kept, places}, Append{});
  present.producer->attributes.set({"axis", kLengthAxis});
  allow_spare_rows(*present.producer, {Append::Past});
  return &present;
}

Rule concatenated(Lowering& lowering) {
  const Pattern past;
  const Pattern added;
  return {{"Concat", {past, added}}, [=, &lowering](const Match& m) -> Edge* {
            if (m.root().inputs().size() != 2 || !is_along_the_length(m.root())) return nullptr;
            return append(lowering, m, {.past = m[past], .added = m[added]});
          }};
}

/// As GroupQueryAttention is translated.
Rule scattered(Lowering& lowering) {
  const Pattern past;
  const Pattern room;
  const Pattern kept;
  const Pattern places;
  const Pattern added;
  const Pattern longer("Concat", {past, room});
  const Pattern old("Where", {kept, longer | past, near(0)});
  return {{"ScatterElements", {old, Pattern("Expand", {places}).shared(), added}},
          [=, &lowering](const Match& m) -> Edge* {
            // In place, this changes rows of the past, so nothing else may read that.
            if (!is_along_the_length(m.root()) || m.root().text("reduction", "none") != "none" ||
                m[past]->readers.size() != 1 || rank_of(*m[past]) != 4)
              return nullptr;
            if (m.has(longer) && (m.node(longer).inputs().size() != 2 ||
                                  !is_along_the_length(m.node(longer)) || !is_zeros(m[room])))
              return nullptr;
            const Dims& shape = *m.result().type.shape;
            const Dims new_shape = m[added]->type.shape.value_or(Dims(4));
            if (!same_shape(*m[m.has(longer) ? longer : past], m.result()) ||
                new_shape != Dims{shape[0], shape[1], new_shape[kLengthAxis], shape[3]} ||
                m[kept]->type.shape != Dims{shape[0], 1, shape[kLengthAxis], 1} ||
                m[places]->type.shape != Dims{shape[0], 1, new_shape[kLengthAxis], 1})
              return nullptr;
            return append(
                lowering, m,
                {.past = m[past], .added = m[added], .kept = m[kept], .places = m[places]});
          }};
}

}  // namespace

bool is_cache(const Edge& edge) {
  return edge.producer != nullptr && kernel_of<Append>(*edge.producer) != nullptr;
}

void lower_caches(Lowering& lowering) {
  // The first has a Concat among its nodes.
  apply_rules(lowering.top, {scattered(lowering)});
  apply_rules(lowering.top, {concatenated(lowering)});
}

}  // namespace onnxkit
