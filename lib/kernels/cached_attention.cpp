#include "kernels/cached_attention.hpp"

namespace onnxkit {
namespace {

bool has_few_queries(const Attention& a) {
  // Beyond this, a tile is quicker even though most of its lanes are idle.
  constexpr int64_t kFewRows = 24;
  return a.queries * a.group <= kFewRows && a.k.steps[3] == 1 && a.v.steps[3] == 1;
}

}  // namespace

bool is_quicker_in_place(const Attention& a) {
  if (has_few_queries(a)) return true;
  const int64_t rows = a.queries * a.group;
  const int64_t idle_lanes = round_up(rows, attention_band_size()) - rows;
  // A bias for each head changes every score, and those must be turned to take it.
  return idle_lanes * 10 <= rows && (a.bias.data == nullptr || a.bias.steps[1] == 0);
}

void attend_in_place(const Attention& a, ThreadPool& pool) {
  if (a.batch * a.heads * a.queries == 0) return;
  if (has_few_queries(a)) return attend_few_rows(a, pool);
  attend_many_rows(a, pool);
}

}  // namespace onnxkit
