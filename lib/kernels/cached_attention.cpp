// The queries of all heads that share a head of the cache are the *rows* of one job, so each key
// and value is read once for them all. Keys pass in blocks. A row keeps its largest score so far,
// and scales its sums down when a block raises that; so no memory depends on the number of keys.
//
// A few rows, as for one token, have the keys of a block in their lanes:
//
//     q x key 0 -> partial sums \_ folded \_ ... one vector of scores
//     q x key 1 -> partial sums /         /
//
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
#define HWY_TARGET_INCLUDE "kernels/cached_attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/attention_masks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Where a row's largest score starts. Unlike minus infinity, it can be subtracted from that.
constexpr float kLowest = std::numeric_limits<float>::lowest();
constexpr int64_t kFloatsInLine = 16;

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

KeyRange spanning(KeyRange a, KeyRange b) {
  return {std::min(a.first, b.first), std::max(a.last, b.last)};
}

KeyRange shared(KeyRange a, KeyRange b) {
  return {std::max(a.first, b.first), std::min(a.last, b.last)};
}

void scale_into(const float* x, float factor, float* y, int64_t length) {
  for_each_vector(length, [&](int64_t i, int64_t lanes) {
    store(load(x + i, lanes) * splat(factor), y + i, lanes);
  });
}

void cap_scores(float cap, float* scores, int64_t count) {
  if (cap == 0) return;
  for_each_vector(count, [&](int64_t i, int64_t lanes) {
    store(tanh(load(scores + i, lanes)) * splat(cap), scores + i, lanes);
  });
}

/// Handing a job to another core takes about as long as this many multiply-adds from memory.
ThreadPool& pool_for(const Attention& a, ThreadPool& pool) {
  constexpr int64_t kSmallestWork = 1 << 14;
  const int64_t work = a.batch * a.heads * a.queries * a.keys * (a.depth + a.value_depth);
  return work < kSmallestWork ? ThreadPool::serial() : pool;
}

namespace few {

/// A block's keys, and its values, are 16 KiB at a depth of 64.
constexpr int64_t kBlockKeys = 64;
/// Four sums for each of these rows, and their operands, fill the registers.
constexpr int64_t kRowsAtOnce = kLanes == 16 ? 4 : 3;
constexpr int64_t kKeysAtOnce = std::min<int64_t>(kLanes, 4);
constexpr int64_t kVectorsAtOnce = 4;
constexpr int64_t kMostParts = 8;

/// What a part of the keys gives a row: its largest score, and sums that are relative to that.
struct RowSums {
  float* data;

  static int64_t size(const Attention& a) {
    return round_up(a.value_depth, kLanes) + kFloatsInLine;
  }
  float& largest() const { return data[0]; }
  float& total() const { return data[1]; }
  float* values() const { return data + kFloatsInLine; }
};

HWY_INLINE void prefetch(const float* row, int64_t length) {
  for (int64_t i = 0; i < length; i += kFloatsInLine) __builtin_prefetch(row + i, 0, 2);
}

/// Adds neighbouring lanes until one vector is left. It has the sums of `parts[0]` first.
template <int64_t Count>
HWY_INLINE Vector folded(const Vector* parts) {
  if constexpr (Count == 1) {
    return parts[0];
  } else {
    const auto low = folded<Count / 2>(parts);
    const auto high = folded<Count / 2>(parts + Count / 2);
    return ConcatEven(kFloat, high, low) + ConcatOdd(kFloat, high, low);
  }
}

/// The scores of up to a vector of keys. Their values are fetched meanwhile.
template <int64_t Rows>
void score(const Job& job, const float* queries, KeyRange keys, float* scores) {
  const int64_t depth = job.a.depth;
  std::array<std::array<Vector, kLanes / kKeysAtOnce>, Rows> parts;
  for (int64_t part = 0; part < kLanes / kKeysAtOnce; ++part) {
    std::array<const float*, kKeysAtOnce> key;
    std::array<std::array<Vector, kKeysAtOnce>, Rows> sums;
#pragma GCC unroll 4
    for (int64_t k = 0; k < kKeysAtOnce; ++k) {
      // Lanes past the end repeat the last key.
      const int64_t index = std::min(keys.first + part * kKeysAtOnce + k, keys.last - 1);
      key[k] = job.key(index);
      prefetch(job.value(index), job.a.value_depth);
      for (auto& row : sums) row[k] = splat(0);
    }
    for_each_vector(depth, [&](int64_t i, int64_t lanes) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int64_t r = 0; r < Rows; ++r) {
        const Vector q = load(queries + r * depth + i, lanes);
#pragma GCC unroll 4
        for (int64_t k = 0; k < kKeysAtOnce; ++k)
          sums[r][k] = hn::MulAdd(q, load(key[k] + i, lanes), sums[r][k]);
      }
    });
#pragma GCC unroll 4
    for (int64_t r = 0; r < Rows; ++r) parts[r][part] = folded<kKeysAtOnce>(sums[r].data());
  }
  for (int64_t r = 0; r < Rows; ++r)
    store(folded<kLanes / kKeysAtOnce>(parts[r].data()), scores + r * kBlockKeys);
}

/// Turns a row's scores into weights, and brings its sums so far to the same scale.
void weigh(float* scores, int64_t count, RowSums sums, int64_t value_depth) {
  const int64_t padded = round_up(count, kLanes);
  std::fill(scores + count, scores + padded, -kInfinity);
  const Vector before = splat(sums.largest());
  Vector largest = before;
  for (int64_t i = 0; i < padded; i += kLanes) largest = hn::Max(largest, load(scores + i));
  largest = hn::MaxOfLanes(kFloat, largest);
  Vector total = splat(0);
  for (int64_t i = 0; i < padded; i += kLanes) {
    const Vector weight = exp_of_negative(load(scores + i) - largest);
    total = total + weight;
    store(weight, scores + i);
  }
  const float decay = hn::GetLane(exp_of_negative(before - largest));
  scale_into(sums.values(), decay, sums.values(), value_depth);
  sums.total() = sums.total() * decay + hn::ReduceSum(kFloat, total);
  sums.largest() = hn::GetLane(largest);
}

/// Adds `Vectors` vectors of the values from `column` on, of which the last has `lanes`. The next
/// block's keys are fetched meanwhile.
template <int64_t Rows, int64_t Vectors>
HWY_INLINE void add_columns(const Job& job, const float* weights, KeyRange keys, int64_t column,
                            int64_t lanes, RowSums first_row) {
  const Attention& a = job.a;
  std::array<std::array<Vector, Vectors>, Rows> y;
  for (auto& row : y) row.fill(splat(0));
  const int64_t fetch_until = column == 0 ? a.keys - kBlockKeys : 0;
  for (int64_t key = keys.first; key < keys.last; ++key, ++weights) {
    if (key < fetch_until) prefetch(job.key(key + kBlockKeys), a.depth);
    const float* value = job.value(key) + column;
#pragma GCC unroll 4
    for (int64_t v = 0; v < Vectors; ++v) {
      const Vector x = load(value + v * kLanes, lanes);
#pragma GCC unroll 4
      for (int64_t r = 0; r < Rows; ++r)
        y[r][v] = hn::MulAdd(splat(weights[r * kBlockKeys]), x, y[r][v]);
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < Rows * Vectors; ++i) {
    float* to = first_row.values() + i / Vectors * RowSums::size(a) + column + i % Vectors * kLanes;
    store(load(to) + y[i / Vectors][i % Vectors], to);
  }
}

template <int64_t Rows>
void add_block(const Job& job, int64_t row, const float* queries, KeyRange keys, float* sums) {
  const Attention& a = job.a;
  const int64_t count = keys.last - keys.first;
  HWY_ALIGN std::array<float, Rows * kBlockKeys> scores;
  for (int64_t i = 0; i < count; i += kLanes)
    score<Rows>(job, queries, {keys.first + i, keys.last}, &scores[i]);
  for (int64_t r = 0; r < Rows; ++r) {
    float* line = &scores[r * kBlockKeys];
    cap_scores(a.cap, line, count);
    job.mask(row + r).apply(line, keys.first, count);
    weigh(line, count, {sums + r * RowSums::size(a)}, a.value_depth);
  }
  int64_t column = 0;
  for (; column + kVectorsAtOnce * kLanes <= a.value_depth; column += kVectorsAtOnce * kLanes)
    add_columns<Rows, kVectorsAtOnce>(job, scores.data(), keys, column, kLanes, {sums});
  for (; column < a.value_depth; column += kLanes)
    add_columns<Rows, 1>(job, scores.data(), keys, column, a.value_depth - column, {sums});
}

/// Leaves each row's RowSums for one of `parts` stretches of the visible keys.
void sum_part(const Job& job, int64_t part, int64_t parts, float* sums) {
  const FlushDenormals flush;
  const Attention& a = job.a;
  const int64_t rows = a.queries * a.group;
  const int64_t step = RowSums::size(a);
  thread_local Scratch scratch;
  float* queries = scratch.floats(rows * a.depth);
  std::fill_n(sums, rows * step, 0.0F);
  for (int64_t row = 0; row < rows; ++row) {
    scale_into(job.query(row), a.scale, queries + row * a.depth, a.depth);
    RowSums{sums + row * step}.largest() = kLowest;
  }
  KeyRange all{a.keys, 0};
  job.for_each_mask(0, rows,
                    [&](const QueryMask& mask) { all = spanning(all, mask.visible(a.keys)); });
  const int64_t share = round_up(ceil_div(all.last - all.first, parts), kLanes);
  const int64_t last = std::min(all.first + (part + 1) * share, all.last);
  for (int64_t key = all.first + part * share; key < last; key += kBlockKeys) {
    const KeyRange block{key, std::min(key + kBlockKeys, last)};
    for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
      with_constant<kRowsAtOnce>(rows - row, [&]<int Rows>() {
        add_block<Rows>(job, row, queries + row * a.depth, block, sums + row * step);
      });
    }
  }
}

/// The row's sums of each part lie `step` apart.
void join_parts(const Job& job, int64_t row, float* sums, int64_t parts, int64_t step) {
  float largest = kLowest;
  for (int64_t i = 0; i < parts; ++i)
    largest = std::max(largest, RowSums{sums + i * step}.largest());
  float* y = job.result(row);
  std::fill_n(y, job.a.value_depth, 0.0F);
  float total = 0;
  for (int64_t i = 0; i < parts; ++i) {
    const RowSums part{sums + i * step};
    const Vector decay = exp_of_negative(splat(part.largest() - largest));
    total += hn::GetLane(decay) * part.total();
    for_each_vector(job.a.value_depth, [&](int64_t at, int64_t lanes) {
      store(hn::MulAdd(load(part.values() + at), decay, load(y + at, lanes)), y + at, lanes);
    });
  }
  job.finish(row, y, total);
}

/// Heads may be fewer than threads, or an odd number, so the keys are shared out as well.
void attend(const Attention& a, ThreadPool& pool) {
  constexpr int64_t kEnoughTasks = 32;
  constexpr int64_t kKeysForAPairOfParts = 512;
  const int64_t jobs = Job::count(a);
  const int64_t most_parts = std::clamp<int64_t>(kEnoughTasks / jobs, 1, kMostParts);
  const int64_t parts =
      std::clamp<int64_t>(2 * ceil_div(a.keys, kKeysForAPairOfParts), 1, most_parts);
  const int64_t rows = a.queries * a.group;
  const int64_t step = rows * RowSums::size(a);
  thread_local Scratch scratch;
  float* sums = scratch.floats(jobs * most_parts * step);
  pool_for(a, pool).run(jobs * parts, [&](int64_t task) {
    sum_part(Job::number(a, task / parts), task % parts, parts, sums + task * step);
  });
  pool.split(jobs, parts * step, [&](int64_t first, int64_t last) {
    for (int64_t job = first; job < last; ++job) {
      for (int64_t row = 0; row < rows; ++row) {
        join_parts(Job::number(a, job), row, sums + job * parts * step + row * RowSums::size(a),
                   parts, step);
      }
    }
  });
}

}  // namespace few

namespace many {

/// A tile's sums and operands fill the registers, as in gemm.cpp.
constexpr int64_t kTileHeight = 6;
constexpr int64_t kTileVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kBandSize = kTileVectors * kLanes;
/// Whole tiles and whole vectors, whose scores stay in the first-level cache.
constexpr int64_t kBlockKeys = 96;

using RowVectors = std::array<Vector, kTileVectors>;

/// c = a b, plus c times `decay` if that is given. Each line of b and c has a float for each row.
struct Product {
  const float* a;
  int64_t height, line_step, depth, depth_step;
  const float* b;
  float* c;
  const RowVectors* decay = nullptr;
};

template <int64_t Height>
void multiply_tile(const Product& p, int64_t line) {
  std::array<RowVectors, Height> sums;
  for (RowVectors& row : sums) row.fill(splat(0));
  const float* a = p.a + line * p.line_step;
  const float* b = p.b;
#pragma GCC unroll 2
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
  const RowVectors* decay = p.decay;
#pragma GCC unroll 24
  for (int64_t i = 0; i < Height * kTileVectors; ++i, c += kLanes) {
    const Vector sum = sums[i / kTileVectors][i % kTileVectors];
    store(decay != nullptr ? hn::MulAdd(load(c), (*decay)[i % kTileVectors], sum) : sum, c);
  }
}

/// The tiles are of even height, since a low one would wait for its own sums.
void multiply(const Product& p) {
  for (int64_t line = 0, left = ceil_div(p.height, kTileHeight); left > 0; --left) {
    const int64_t height = ceil_div(p.height - line, left);
    with_constant<kTileHeight>(height, [&]<int Height>() { multiply_tile<Height>(p, line); });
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
    for (int64_t v = 0; v < kTileVectors; ++v) {
      Vector sum = splat(0);
      for (float* at = scores + v * kLanes; at < scores + keys * kBandSize; at += kBandSize) {
        const Vector weight = exp_of_negative(load(at) - raised[v]);
        sum = sum + weight;
        store(weight, at);
      }
      decay[v] = exp_of_negative(largest[v] - raised[v]);
      total[v] = hn::MulAdd(total[v], decay[v], sum);
    }
    largest = raised;
  }
};

/// The keys or the values from key `first` on.
struct Block {
  const float* data;
  int64_t first, key_step, element_step;

  const float* at(int64_t key) const { return data + (key - first) * key_step; }

  /// Rows that lie a model's width apart would evict each other from the first-level cache.
  Block copied_to(float* memory, int64_t last, int64_t depth) const {
    if (element_step != 1 || key_step == depth) return *this;
    for (int64_t key = first; key < last; ++key)
      scale_into(at(key), 1, memory + (key - first) * depth, depth);
    return {memory, first, depth, 1};
  }
};

/// As many rows as there are lanes for. Queries, masks and results have a line for each row, and
/// are turned through `lines`.
class Band {
 public:
  static int64_t floats(const Attention& a) { return (a.depth + a.value_depth) * kBandSize; }

  void start(const Job& job, int64_t first, float* memory, float* lines) {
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
    visible_ = {a.keys, 0};
    untouched_ = {0, a.keys};
    job.for_each_mask(first, first + in_use_, [&](const QueryMask& mask) {
      const KeyRange visible = mask.visible(a.keys);
      visible_ = spanning(visible_, visible);
      untouched_ = shared(untouched_, mask.untouched(visible));
    });
  }

  KeyRange visible() const { return visible_; }

  void add(const Job& job, KeyRange range, const Block& keys, const Block& values, float* lines) {
    const auto [key, last] = shared(range, visible_);
    if (key >= last) return;
    const int64_t count = last - key;
    HWY_ALIGN std::array<float, kBlockKeys * kBandSize> scores;
    multiply({.a = keys.at(key),
              .height = count,
              .line_step = keys.key_step,
              .depth = job.a.depth,
              .depth_step = keys.element_step,
              .b = queries_,
              .c = scores.data()});
    cap_scores(job.a.cap, scores.data(), count * kBandSize);
    const int64_t clear = key < untouched_.first ? 0 : std::max<int64_t>(untouched_.last - key, 0);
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
              .decay = &softmax_.decay});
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
  KeyRange visible_, untouched_;
};

/// This many bands share the cost of fetching a block, and still fit the second-level cache.
constexpr int64_t kMostBands = 256 / kBandSize;

void attend_bands(const Job& job, int64_t first, int64_t count) {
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
    bands[i].start(job, (first + i) * kBandSize, memory + i * Band::floats(a), lines);
    all = spanning(all, bands[i].visible());
  }
  // Blocks begin at fixed keys, so a band's result does not depend on its company.
  for (int64_t key = all.first / kBlockKeys * kBlockKeys; key < all.last; key += kBlockKeys) {
    const KeyRange range = shared(all, {key, key + kBlockKeys});
    Block keys{job.key(range.first), range.first, a.k.steps[2], a.k.steps[3]};
    Block values{job.value(range.first), range.first, a.v.steps[2], a.v.steps[3]};
    keys = keys.copied_to(copies, range.last, a.depth);
    values = values.copied_to(copies + kBlockKeys * a.depth, range.last, a.value_depth);
    for (int64_t i = 0; i < count; ++i) bands[i].add(job, range, keys, values, lines);
  }
  for (int64_t i = 0; i < count; ++i) bands[i].finish(job, lines);
}

void attend(const Attention& a, ThreadPool& all_threads) {
  constexpr int64_t kTasksForAThread = 4;
  ThreadPool& pool = pool_for(a, all_threads);
  const int64_t jobs = Job::count(a);
  const int64_t bands = ceil_div(a.queries * a.group, kBandSize);
  const int64_t wanted = pool.size() == 1 ? 1 : ceil_div(kTasksForAThread * pool.size(), jobs);
  const int64_t parts = std::clamp(wanted, ceil_div(bands, kMostBands), bands);
  // Under a causal mask the last rows take longest, so they come first.
  pool.run(jobs * parts, [&](int64_t task) {
    const int64_t part = parts - 1 - task % parts;
    const int64_t first = bands * part / parts;
    attend_bands(Job::number(a, task / parts), first, bands * (part + 1) / parts - first);
  });
}

}  // namespace many

bool has_few_queries(const Attention& a) {
  // Beyond this, a tile is quicker even though most of its lanes are idle.
  constexpr int64_t kFewRows = 24;
  return a.queries * a.group <= kFewRows && a.k.steps[3] == 1 && a.v.steps[3] == 1;
}

bool suits(const Attention& a) {
  if (has_few_queries(a)) return true;
  const int64_t rows = a.queries * a.group;
  const int64_t idle_lanes = round_up(rows, many::kBandSize) - rows;
  // A bias for each head changes every score, and those must be turned to take it.
  return idle_lanes * 10 <= rows && (a.bias.data == nullptr || a.bias.steps[1] == 0);
}

void attend_by_rows(const Attention& a, ThreadPool& pool) {
  if (has_few_queries(a)) return few::attend(a, pool);
  many::attend(a, pool);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(attend_by_rows);
HWY_EXPORT(suits);

bool is_quicker_in_place(const Attention& a) { return HWY_DYNAMIC_DISPATCH(suits)(a); }

void attend_in_place(const Attention& a, ThreadPool& pool) {
  if (a.batch * a.heads * a.queries > 0) HWY_DYNAMIC_DISPATCH(attend_by_rows)(a, pool);
}

}  // namespace onnxkit
#endif
