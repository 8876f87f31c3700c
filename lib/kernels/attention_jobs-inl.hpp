// The queries of all heads that share a head of the cache are the *rows* of one job, so each key
// and value is read once for them all. Keys pass in blocks. A row keeps its largest score so far,
// and scales its sums down when a block raises that; so no memory depends on the number of keys.
#if defined(ONNXKIT_ATTENTION_JOBS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXKIT_ATTENTION_JOBS_INL
#undef ONNXKIT_ATTENTION_JOBS_INL
#else
#define ONNXKIT_ATTENTION_JOBS_INL
#endif

#include "kernels/attention_masks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {

/// Where a row's largest score starts. Unlike minus infinity, it can be subtracted from that.
inline constexpr float kLowest = std::numeric_limits<float>::lowest();

/// One head of the cache, and its rows. The heads of one query are neighbours among them.
struct Job {
  const Attention& a;
  int64_t batch, shared_head;

  static int64_t count(const Attention& a) { return a.batch * (a.heads / a.group); }
  static Job number(const Attention& a, int64_t index) {
    return {a, index / (a.heads / a.group), index % (a.heads / a.group)};
  }

  int64_t head(int64_t row) const { return shared_head * a.group + row % a.group; }
  const float* query(int64_t row) const { return a.q.at(batch, head(row), row / a.group); }
  float* result(int64_t row) const { return a.y.at(batch, head(row), row / a.group); }
  QueryMask mask(int64_t row) const { return {a, batch, head(row), row / a.group}; }
  const float* key(int64_t index) const { return a.k.at(batch, shared_head, index); }
  const float* value(int64_t index) const { return a.v.at(batch, shared_head, index); }

  /// Calls `visit` once for each run of rows that have the same mask.
  template <class Visit>
  void for_each_mask(int64_t first, int64_t last, const Visit& visit) const {
    for (int64_t row = first; row < last; ++row) {
      if (row == first || mask(row) != mask(row - 1)) visit(mask(row));
    }
  }

  /// Writes the row's weighted mean.
  void finish(int64_t row, const float* sums, float total) const {
    float* y = result(row);
    const bool is_void = a.keys == 0 || (a.zeroes_nan && !(total > 0));
    const Vector factor = splat(1 / total);
    for_each_vector(a.value_depth, [&](int64_t i, int64_t lanes) {
      store(is_void ? splat(0) : load(sums + i, lanes) * factor, y + i, lanes);
    });
  }
};

inline KeyRange spanning(KeyRange a, KeyRange b) {
  return {std::min(a.first, b.first), std::max(a.last, b.last)};
}

inline KeyRange shared(KeyRange a, KeyRange b) {
  return {std::max(a.first, b.first), std::min(a.last, b.last)};
}

inline void scale_into(const float* x, float factor, float* y, int64_t length) {
  for_each_vector(length, [&](int64_t i, int64_t lanes) {
    store(load(x + i, lanes) * splat(factor), y + i, lanes);
  });
}

inline void cap_scores(float cap, float* scores, int64_t count) {
  if (cap == 0) return;
  for_each_vector(count, [&](int64_t i, int64_t lanes) {
    store(tanh(load(scores + i, lanes)) * splat(cap), scores + i, lanes);
  });
}

/// Handing a job to another core takes about as long as this many multiply-adds from memory.
inline ThreadPool& pool_for(const Attention& a, ThreadPool& pool) {
  constexpr int64_t kSmallestWork = 1 << 14;
  const int64_t work = a.batch * a.heads * a.queries * a.keys * (a.depth + a.value_depth);
  return work < kSmallestWork ? ThreadPool::serial() : pool;
}

}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
