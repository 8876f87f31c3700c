// A few rows, as for one token, have the keys of a block in their lanes:
//
//     q x key 0 -> partial sums \_ folded \_ ... one vector of scores
//     q x key 1 -> partial sums /         /
#include "kernels/cached_attention.hpp"
#include "kernels/scratch.hpp"
#include "kernels/simd.hpp"
#include "kernels/with_constant.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention_few_rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/attention_jobs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

constexpr int64_t kFloatsInLine = 16;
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
void attend_few(const Attention& a, ThreadPool& pool) {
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

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(attend_few);

void attend_few_rows(const Attention& a, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(attend_few)(a, pool);
}

}  // namespace onnxkit
#endif
