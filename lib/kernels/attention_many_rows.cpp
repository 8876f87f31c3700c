// Many rows, as for a prompt, lie in the lanes themselves. Both products then spread single
// elements of the cache over a tile, and the softmax needs no sum across lanes:
//
//                    rows                                         rows
//               +------------+                               +------------+
//       depth   |     q'     |                       keys    |  weights   |
//               +------------+                               +------------+
//     +------+  +------------+                   +--------+  +------------+
//     | keys |  |   scores   |                   | values'|  |     y'     |
//     +------+  +------------+                   +--------+  +------------+
#include "kernels/cached_attention.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"
#include "kernels/transpose.hpp"
#include "kernels/with_constant.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention_many_rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/attention_jobs-inl.hpp"
#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

constexpr int64_t kBandSize = kTileVectors * kLanes;
/// Whole tiles and whole vectors, whose scores stay in the first-level cache.
constexpr int64_t kBlockKeys = 96;

using RowVectors = std::array<Vector, kTileVectors>;

/// Keys or values that the tiles prefetch, a few each. They lie a model's width apart, and so the
/// processor does not foresee them.
struct NextBlock {
  const float* next = nullptr;
  int64_t rows = 0, step = 0, length = 0, rows_for_a_tile = 0;

  void fetch() {
    for (int64_t left = std::min(rows, rows_for_a_tile); left > 0; --left, --rows, next += step) {
      for (int64_t at = 0; at < length; at += kAlignment / sizeof(float))
        __builtin_prefetch(next + at, 0, 2);
    }
  }
};

/// c = a b, plus c times `decay` if that is given. Each line of b and c has a float for each row.
struct Product {
  const float* a;
  int64_t height, line_step, depth, depth_step;
  const float* b;
  float* c;
  const RowVectors* decay = nullptr;
};

template <int64_t Height>
HWY_FLATTEN void multiply_tile(const Product& p, int64_t line) {
  Sums<Height, kTileVectors> sums;
  for_each_sum(sums, [](Vector& sum, int64_t) { sum = splat(0); });
  const float* a = p.a + line * p.line_step;
  const float* b = p.b;
  for (int64_t k = 0; k < p.depth; ++k, a += p.depth_step, b += kBandSize) {
    RowVectors x;
#pragma GCC unroll 4
    for (int64_t v = 0; v < kTileVectors; ++v) x[v] = load(b + v * kLanes);
#pragma GCC unroll 6
    for (int64_t h = 0; h < Height; ++h) {
      const Vector factor = splat(a[h * p.line_step]);
#pragma GCC unroll 4
      for (int64_t v = 0; v < kTileVectors; ++v) sums[h][v] = hn::MulAdd(factor, x[v], sums[h][v]);
    }
  }
  float* c = p.c + line * kBandSize;
  if (const RowVectors* decay = p.decay) {
    for_each_place(sums, c, kBandSize, [&](Vector& sum, int64_t at, const float* before) {
      sum = hn::MulAdd(load(before), (*decay)[at / kLanes], sum);
    });
  }
  for_each_place(sums, c, kBandSize, [](Vector& sum, int64_t, float* to) { store(sum, to); });
}

/// The tiles are of even height, since a low one would wait for its own sums.
void multiply(const Product& p, NextBlock& ahead) {
  for (int64_t line = 0, left = ceil_div(p.height, kTileRows); left > 0; --left) {
    const int64_t height = ceil_div(p.height - line, left);
    ahead.fetch();
    with_constant<kTileRows>(height, [&]<int Height>() { multiply_tile<Height>(p, line); });
    line += height;
  }
}

/// The softmax of all rows so far.
struct Softmax {
  RowVectors largest, total, decay;

  /// Turns scores into weights, and leaves in `decay` what earlier sums must be multiplied by.
  void weigh(float* scores, int64_t keys) {
    RowVectors raised = largest;
    for (int64_t key = 0; key < keys; ++key) {
      for (int64_t v = 0; v < kTileVectors; ++v)
        raised[v] = hn::Max(raised[v], load(scores + key * kBandSize + v * kLanes));
    }
    RowVectors sums;
    sums.fill(splat(0));
    for (float* at = scores; at < scores + keys * kBandSize; at += kBandSize) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < kTileVectors; ++v) {
        const Vector weight = exp_of_negative(load(at + v * kLanes) - raised[v]);
        sums[v] = sums[v] + weight;
        store(weight, at + v * kLanes);
      }
    }
    for (int64_t v = 0; v < kTileVectors; ++v) {
      decay[v] = exp_of_negative(largest[v] - raised[v]);
      total[v] = hn::MulAdd(total[v], decay[v], sums[v]);
    }
    largest = raised;
  }
};

/// The keys or the values from key `first` on.
struct Block {
  const float* data;
  int64_t first, key_step, element_step;
  NextBlock ahead{};

  const float* at(int64_t key) const { return data + (key - first) * key_step; }

  /// Rows that lie a model's width apart would evict each other from the first-level cache.
  Block copied_to(float* memory, int64_t last, int64_t depth) const {
    if (element_step != 1 || key_step == depth) return *this;
    for (int64_t key = first; key < last; ++key)
      scale_into(at(key), 1, memory + (key - first) * depth, depth);
    return {memory, first, depth, 1};
  }
};

/// The keys that some row of a band sees, and those of them whose scores no mask changes.
struct Reach {
  KeyRange visible, untouched;
};

Reach reach_of(const Job& job, int64_t band) {
  const Attention& a = job.a;
  Reach reach{.visible = {a.keys, 0}, .untouched = {0, a.keys}};
  const int64_t last = std::min((band + 1) * kBandSize, a.queries * a.group);
  job.for_each_mask(band * kBandSize, last, [&](const QueryMask& mask) {
    const KeyRange visible = mask.visible(a.keys);
    reach = {spanning(reach.visible, visible), shared(reach.untouched, mask.untouched(visible))};
  });
  return reach;
}

/// As many rows as there are lanes for. Queries, masks and results have a line for each row, and
/// are turned through `lines`.
class Band {
 public:
  static int64_t floats(const Attention& a) { return (a.depth + a.value_depth) * kBandSize; }

  void start(const Job& job, int64_t first, Reach reach, float* memory, float* lines) {
    const Attention& a = job.a;
    first_ = first;
    in_use_ = std::min(kBandSize, a.queries * a.group - first);
    queries_ = memory;
    sums_ = memory + a.depth * kBandSize;
    std::fill_n(memory, floats(a), 0.0F);
    for (int64_t row = 0; row < in_use_; ++row)
      scale_into(job.query(first + row), a.scale, lines + row * a.depth, a.depth);
    transpose(lines, a.depth, queries_, kBandSize, in_use_, a.depth);
    softmax_.largest.fill(splat(kLowest));
    softmax_.total.fill(splat(0));
    reach_ = reach;
  }

  void add(const Job& job, KeyRange range, Block& keys, Block& values, float* lines) {
    const auto [key, last] = shared(range, reach_.visible);
    if (key >= last) return;
    const int64_t count = last - key;
    HWY_ALIGN std::array<float, kBlockKeys * kBandSize> scores;
    multiply({.a = keys.at(key),
              .height = count,
              .line_step = keys.key_step,
              .depth = job.a.depth,
              .depth_step = keys.element_step,
              .b = queries_,
              .c = scores.data()},
             keys.ahead);
    cap_scores(job.a.cap, scores.data(), count * kBandSize);
    const KeyRange untouched = reach_.untouched;
    const int64_t clear = key < untouched.first ? 0 : std::max<int64_t>(untouched.last - key, 0);
    if (const int64_t skipped = clear / kLanes * kLanes; clear < count)
      apply_masks(job, key + skipped, count - skipped, &scores[skipped * kBandSize], lines);
    softmax_.weigh(scores.data(), count);
    multiply({.a = values.at(key),
              .height = job.a.value_depth,
              .line_step = values.element_step,
              .depth = count,
              .depth_step = values.key_step,
              .b = scores.data(),
              .c = sums_,
              .decay = &softmax_.decay},
             values.ahead);
  }

  void finish(const Job& job, float* lines) const {
    const int64_t depth = job.a.value_depth;
    std::array<float, kBandSize> totals;
    for (int64_t v = 0; v < kTileVectors; ++v) store(softmax_.total[v], &totals[v * kLanes]);
    transpose(sums_, kBandSize, lines, depth, depth, in_use_);
    for (int64_t row = 0; row < in_use_; ++row)
      job.finish(first_ + row, lines + row * depth, totals[row]);
  }

 private:
  void apply_masks(const Job& job, int64_t key, int64_t count, float* scores, float* lines) const {
    transpose(scores, kBandSize, lines, kBlockKeys, count, in_use_);
    for (int64_t row = 0; row < in_use_; ++row)
      job.mask(first_ + row).apply(lines + row * kBlockKeys, key, count);
    transpose(lines, kBlockKeys, scores, kBandSize, in_use_, count);
  }

  Softmax softmax_;
  int64_t first_, in_use_;
  float* queries_;
  float* sums_;
  Reach reach_;
};

/// This many bands share the cost of fetching a block, and still fit the second-level cache.
constexpr int64_t kMostBands = 512 / kBandSize;

NextBlock next_block(const float* first, KeyRange keys, const std::array<int64_t, 4>& steps,
                     int64_t depth, int64_t tiles) {
  const int64_t rows = steps[3] == 1 ? keys.last - keys.first : 0;
  return {first, rows, steps[2], depth, ceil_div(rows, std::max<int64_t>(tiles, 1))};
}

/// `reaches` has one for each band from `first` on.
void attend_bands(const Job& job, int64_t first, std::span<const Reach> reaches) {
  const int64_t count = std::ssize(reaches);
  const FlushDenormals flush;
  const Attention& a = job.a;
  thread_local Scratch scratch;
  const int64_t line_floats = std::max({a.depth, a.value_depth, kBlockKeys}) * kBandSize;
  float* memory = scratch.floats(count * Band::floats(a) + line_floats +
                                 kBlockKeys * (a.depth + a.value_depth));
  float* lines = memory + count * Band::floats(a);
  float* copies = lines + line_floats;
  std::array<Band, kMostBands> bands;
  KeyRange all{a.keys, 0};
  for (int64_t i = 0; i < count; ++i) {
    bands[i].start(job, (first + i) * kBandSize, reaches[i], memory + i * Band::floats(a), lines);
    all = spanning(all, reaches[i].visible);
  }
  // Blocks begin at fixed keys, so a band's result does not depend on its company.
  for (int64_t key = all.first / kBlockKeys * kBlockKeys; key < all.last; key += kBlockKeys) {
    const KeyRange range = shared(all, {key, key + kBlockKeys});
    Block keys{job.key(range.first), range.first, a.k.steps[2], a.k.steps[3]};
    Block values{job.value(range.first), range.first, a.v.steps[2], a.v.steps[3]};
    keys = keys.copied_to(copies, range.last, a.depth);
    values = values.copied_to(copies + kBlockKeys * a.depth, range.last, a.value_depth);
    const KeyRange next = shared(all, {range.last, range.last + kBlockKeys});
    keys.ahead = next_block(job.key(next.first), next, a.k.steps, a.depth,
                            count * ceil_div(range.last - range.first, kTileRows));
    values.ahead = next_block(job.value(next.first), next, a.v.steps, a.value_depth,
                              count * ceil_div(a.value_depth, kTileRows));
    for (int64_t i = 0; i < count; ++i) bands[i].add(job, range, keys, values, lines);
  }
  for (int64_t i = 0; i < count; ++i) bands[i].finish(job, lines);
}

void attend_many(const Attention& a, ThreadPool& all_threads) {
  constexpr int64_t kTasksForAThread = 4;
  ThreadPool& pool = pool_for(a, all_threads);
  const int64_t jobs = Job::count(a);
  const int64_t bands = ceil_div(a.queries * a.group, kBandSize);
  const int64_t wanted = pool.size() == 1 ? 1 : ceil_div(kTasksForAThread * pool.size(), jobs);
  const int64_t parts = std::clamp(wanted, ceil_div(bands, kMostBands), bands);
  // The heads mostly have the same masks, which are then read once.
  const bool heads_differ = a.keep.steps[1] != 0 || a.bias.steps[1] != 0;
  const int64_t alike = heads_differ ? 1 : a.heads / a.group;
  thread_local Scratch scratch;
  const std::span<Reach> reaches = scratch.array_of<Reach>(jobs / alike * bands);
  const bool has_masks = a.keep.data != nullptr || a.bias.data != nullptr;
  pool.split(std::ssize(reaches), has_masks ? kBandSize * a.keys : 1, [&](int64_t i, int64_t last) {
    for (; i < last; ++i) reaches[i] = reach_of(Job::number(a, i / bands * alike), i % bands);
  });
  // Under a causal mask the last rows take longest, so they come first.
  pool.run(jobs * parts, [&](int64_t task) {
    const int64_t part = parts - 1 - task % parts;
    const int64_t first = bands * part / parts;
    const int64_t job = task / parts;
    attend_bands(Job::number(a, job), first,
                 reaches.subspan(job / alike * bands + first, bands * (part + 1) / parts - first));
  });
}

int64_t band_size() { return kBandSize; }

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(attend_many);
HWY_EXPORT(band_size);

void attend_many_rows(const Attention& a, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(attend_many)(a, pool);
}

int64_t attention_band_size() { return HWY_DYNAMIC_DISPATCH(band_size)(); }

}  // namespace onnxkit
#endif
