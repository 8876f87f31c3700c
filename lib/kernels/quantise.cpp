#include "kernels/quantise.hpp"

#include <mutex>

#include "core/strided.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Stores `steps(position, count)` for each vector of a run.
template <class Steps>
HWY_INLINE void write_run(const CodeWriter writer, Code* y, int64_t length, const Steps& steps) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes)
    writer.store_bunch<4>([&](int64_t j) { return steps(i + j, kLanes); }, y + i, 4 * kLanes);
  for (; i < length; i += kLanes) writer.store(steps(i, length - i), y + i, length - i);
}

void quantise_run(const float* x, Code* y, int64_t length, Quantiser to) {
  // Multiplying by the reciprocal would move ties.
  write_run(CodeWriter(to), y, length,
            [=](int64_t i, int64_t count) { return load(x + i, count) / splat(to.scale); });
}

HWY_INLINE Vector load_values(const Code* x, int64_t count, Quantiser from) {
  return (load_codes(x, count) - splat(static_cast<float>(from.zero))) * splat(from.scale);
}

void dequantise_run(const Code* x, float* y, int64_t length, Quantiser from) {
  for_each_vector(length, [&](int64_t i, int64_t count) {
    store(load_values(x + i, count, from), y + i, count);
  });
}

/// The least and the greatest of the values and zero. A NaN does not count.
std::pair<float, float> range_of(const float* x, int64_t length) {
  Vector low = splat(0);
  Vector high = splat(0);
  for_each_vector(length, [&](int64_t i, int64_t count) {
    const Vector loaded = load(x + i, count);
    const Vector value = hn::IfThenZeroElse(hn::IsNaN(loaded), loaded);
    low = hn::Min(low, value);
    high = hn::Max(high, value);
  });
  return {hn::ReduceMin(kFloat, low), hn::ReduceMax(kFloat, high)};
}

HWY_FLATTEN float quantise_row(const RowQuantiser how, const float* x, Code* y, int64_t length) {
  const auto value = [=](int64_t i, int64_t count) {
    Vector s = load(x + i, count);
    if (how.centre != nullptr) s = s - load(how.centre + i, count);
    return how.gain != nullptr ? s * load(how.gain + i, count) : s;
  };
  // Zero may count, since `least` is above the step that it gives.
  Vector low = splat(0);
  Vector high = splat(0);
  auto has_nan = hn::IsNaN(low);
  for_each_vector(length, [&](int64_t i, int64_t count) {
    const Vector s = value(i, count);
    low = hn::Min(low, s);
    high = hn::Max(high, s);
    has_nan = hn::Or(has_nan, hn::IsNaN(s));
  });
  const float step = hn::AllFalse(kFloat, has_nan)
                         ? std::max({hn::ReduceMax(kFloat, high) * how.above,
                                     hn::ReduceMin(kFloat, low) * how.below, how.least})
                         : NAN;
  write_run(CodeWriter({.zero = how.zero}), y, length,
            [=](int64_t i, int64_t count) { return value(i, count) / splat(step); });
  return step;
}

/// The walker's operands are y, a and b.
HWY_FLATTEN void combine_block(const CodeArithmetic& how, const Code* a, const Code* b, Code* y,
                               const Walker::Block& block) {
  const CodeWriter writer(how.result, how.activation);
  const Vector left = splat(how.left.scale / how.result.scale);
  const Vector right = splat(how.right.scale / (how.multiplies ? 1 : how.result.scale));
  const Vector left_zero = splat(static_cast<float>(how.left.zero));
  const Vector right_zero = splat(static_cast<float>(how.right.zero));
  const auto write_rows = [&](const auto& steps) {
    const bool a_varies = block.step[1] != 0;
    const bool b_varies = block.step[2] != 0;
    for (int64_t row = 0; row < block.rows; ++row) {
      const auto start = [&](size_t operand) {
        return block.offset[operand] + row * block.row_step[operand];
      };
      write_run(writer, y + start(0), block.length,
                [=, a = a + start(1), b = b + start(2)](int64_t i, int64_t count) {
                  return steps(a_varies ? load_codes(a + i, count) : splat(*a),
                               b_varies ? load_codes(b + i, count) : splat(*b));
                });
    }
  };
  if (how.multiplies) {
    return write_rows([=, scale = left * right](Vector p, Vector q) {
      return (p - left_zero) * (q - right_zero) * scale;
    });
  }
  write_rows([=, offset = hn::Neg(left * left_zero + right * right_zero)](Vector p, Vector q) {
    return hn::MulAdd(p, left, hn::MulAdd(q, right, offset));
  });
}

/// A shuffle looks the low four bits up in 16 entries, and each higher bit picks one of two
/// results.
template <int Bits, class Tag, class Codes = hn::Vec<Tag>>
HWY_INLINE Codes look_up_bits(Tag bytes, const Code* table, Codes codes) {
  if constexpr (Bits == 4) {
    return hn::TableLookupBytes(hn::LoadDup128(bytes, table), codes & hn::Set(bytes, 15));
  } else {
    constexpr int kHalf = 1 << (Bits - 1);
    return hn::IfThenElse(hn::TestBit(codes, hn::Set(bytes, kHalf)),
                          look_up_bits<Bits - 1>(bytes, table + kHalf, codes),
                          look_up_bits<Bits - 1>(bytes, table, codes));
  }
}

/// The table is a copy, because the compiler must assume that a stored code can change anything.
void look_up_run(const CodeTable& given, const Code* x, Code* y, int64_t length) {
  // A copy, which no store can change, and so stays in registers.
  alignas(64) const CodeTable table = given;
  const hn::Repartition<Code, Lanes> bytes;
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes)
    hn::StoreU(look_up_bits<8>(bytes, table.data(), hn::LoadU(bytes, x + i)), bytes, y + i);
  for (; i < length; ++i) y[i] = table[x[i]];
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

HWY_EXPORT(quantise_run);
HWY_EXPORT(dequantise_run);
HWY_EXPORT(range_of);
HWY_EXPORT(quantise_row);
HWY_EXPORT(combine_block);
HWY_EXPORT(look_up_run);

void quantise(const float* x, Code* y, int64_t count, Quantiser to, ThreadPool& pool) {
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(quantise_run)(x + first, y + first, last - first, to);
  });
}

void dequantise(const Code* x, float* y, int64_t count, Quantiser from, ThreadPool& pool) {
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(dequantise_run)(x + first, y + first, last - first, from);
  });
}

Quantiser fitting_quantiser(const float* x, int64_t count, ThreadPool& pool) {
  float low = 0;
  float high = 0;
  std::mutex mutex;
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    const auto [least, greatest] = HWY_DYNAMIC_DISPATCH(range_of)(x + first, last - first);
    const std::scoped_lock lock(mutex);
    low = std::min(low, least);
    high = std::max(high, greatest);
  });
  const float scale = high == low ? 1 : (high - low) / 255;
  const float zero = std::rint(-low / scale);
  return {.scale = scale,
          .zero = std::isnan(zero) ? 0 : static_cast<std::int32_t>(std::clamp(zero, 0.0F, 255.0F))};
}

void quantise_rows(const RowQuantiser& how, const Tensor& x, Code* y, float* steps,
                   ThreadPool& pool) {
  const int64_t length = x.shape().back();
  pool.split(x.size() / length, 2 * length, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      steps[row] = HWY_DYNAMIC_DISPATCH(quantise_row)(how, raw<float>(x) + row * length,
                                                      y + row * length, length);
    }
  });
}

void combine(const CodeArithmetic& arithmetic, const Tensor& a, const Tensor& b, Tensor& y,
             ThreadPool& pool) {
  thread_local Walker reused;
  Walker& walker = reused;  // The other threads must see this one's.
  walker.broadcast(std::array{&y.shape(), &a.shape(), &b.shape()});
  pool.split(walker.size(), 1, [&](int64_t first, int64_t last) {
    walker.walk_blocks(first, last, last - first, [&](const Walker::Block& block) {
      HWY_DYNAMIC_DISPATCH(combine_block)(arithmetic, raw<Code>(a), raw<Code>(b), raw<Code>(y),
                                          block);
    });
  });
}

void look_up(const CodeTable& table, const Code* x, Code* y, int64_t count, ThreadPool& pool) {
  pool.split(count, 1, [&](int64_t first, int64_t last) {
    HWY_DYNAMIC_DISPATCH(look_up_run)(table, x + first, y + first, last - first);
  });
}

}  // namespace onnxkit
#endif
