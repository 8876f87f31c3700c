// A head's keys and values are packed once. Its queries then pass in bands, so that the whole
// matrix of scores never exists:
//
//     24 queries  x  keys'  ->  24 rows of scores  ->  exponentials  x  values  ->  24 rows of y
#include "kernels/attention.hpp"

#include "kernels/gemm.hpp"
#include "kernels/pack.hpp"
#include "kernels/pairs.hpp"
#include "kernels/rowwise.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

void adjust_scores(const Attention& a, const bool* keep, const float* bias, float* scores) {
  const hn::Rebind<std::uint8_t, Lanes> bytes;
  const Vector scale = splat(a.scale);
  const Vector masked = splat(a.masked);
  const bool keep_varies = a.keep.steps[3] != 0;
  const bool bias_varies = a.bias.steps[3] != 0;
  for_each_vector(a.keys, [&](int64_t i, int64_t count) {
    Vector score = load(scores + i, count) * scale;
    if (keep != nullptr) {
      const auto* flags = reinterpret_cast<const std::uint8_t*>(keep);
      const auto kept = hn::PromoteTo(
          kInteger, keep_varies ? hn::LoadN(bytes, flags + i, count) : hn::Set(bytes, *flags));
      score = hn::IfThenElse(hn::RebindMask(kFloat, kept == hn::Zero(kInteger)), masked, score);
    }
    if (bias != nullptr) score = score + (bias_varies ? load(bias + i, count) : splat(*bias));
    store(score, scores + i, count);
  });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(adjust_scores);

/// Four tiles of the product. Their scores stay in the cache between the two products.
constexpr int64_t kQueriesAtOnce = 24;

void attend_rows(const Attention& a, int64_t batch, int64_t head, int64_t first, int64_t last) {
  thread_local Scratch scratch;
  const int64_t key_floats = packed_size(a.depth, a.keys);
  const int64_t value_floats = packed_size(a.keys, a.value_depth);
  const int64_t step = round_up(a.keys, kPanelWidth);
  float* memory = scratch.floats(key_floats + value_floats + kQueriesAtOnce * step);
  PanelView keys = pack_into({.data = a.k.at(batch, head / a.group),
                              .row_step = a.k.steps[3],
                              .column_step = a.k.steps[2]},
                             a.depth, a.keys, memory);
  PanelView values = pack_into({.data = a.v.at(batch, head / a.group),
                                .row_step = a.v.steps[2],
                                .column_step = a.v.steps[3]},
                               a.keys, a.value_depth, memory + key_floats);
  if (a.rounds) {
    keys = pair_into(keys, memory);
    values = pair_into(values, memory + key_floats);
  }
  float* scores = memory + key_floats + value_floats;
  // A scale alone needs no pass of its own.
  const bool adjusts = a.keep.data != nullptr || a.bias.data != nullptr || a.scale <= 0;
  std::array<float, kQueriesAtOnce> totals;
  for (; first < last; first += kQueriesAtOnce) {
    const int64_t rows = std::min(kQueriesAtOnce, last - first);
    multiply({.rows = rows,
              .a = a.q.at(batch, head, first),
              .a_step = a.q.steps[2],
              .b = keys,
              .c = scores,
              .c_step = step});
    for (int64_t row = 0; row < rows; ++row) {
      float* line = scores + row * step;
      if (adjusts)
        HWY_DYNAMIC_DISPATCH(adjust_scores)(a, a.keep.at(batch, head, first + row),
                                            a.bias.at(batch, head, first + row), line);
      totals[row] = exponentiate_row(line, line, a.keys, adjusts ? 1 : a.scale);
      if (a.keys == 0 || (a.zeroes_nan && std::isnan(totals[row]))) {
        std::fill_n(line, a.keys, 0.0F);
        totals[row] = 1;
      }
    }
    multiply({.rows = rows,
              .a = scores,
              .a_step = step,
              .b = values,
              .c = a.y.at(batch, head, first),
              .c_step = a.y.steps[2]});
    // Dividing the results is less work than dividing the weights.
    for (int64_t row = 0; row < rows; ++row)
      scale_row(a.y.at(batch, head, first + row), a.value_depth, 1 / totals[row]);
  }
}

}  // namespace

void attend(const Attention& a, ThreadPool& pool) {
  const int64_t heads = a.batch * a.heads;
  // Threads that share a head each pack its keys, so they do that only if whole heads would leave
  // one idle for more than an eighth of the time.
  const int64_t parts =
      pool.shares_evenly(heads, 8) || a.queries < 2 * kQueriesAtOnce ? 1 : pool.size();
  pool.run(heads * parts, [&](int64_t task) {
    const int64_t part = task % parts;
    attend_rows(a, task / parts / a.heads, task / parts % a.heads, a.queries * part / parts,
                a.queries * (part + 1) / parts);
  });
}

}  // namespace onnxkit
#endif
