#include "quantise/activity.hpp"

#include <bit>
#include <cmath>
#include <set>

#include "core/progress.hpp"
#include "verify/run_as_written.hpp"

namespace onnxkit {
namespace {

struct Bin {
  double value, count;
};

double squared_error(std::span<const Bin> bins, Quantiser q, double caution) {
  const double low = -q.zero * double{q.scale};
  const double high = (255 - q.zero) * double{q.scale};
  double sum = 0;
  for (const auto [value, count] : bins) {
    const double beyond = value - std::clamp(value, low, high);
    // Rounding misses by a step's square over 12 in the mean, unless it goes to zero.
    const double rounding =
        std::abs(value) < q.scale / 2 ? value * value : double{q.scale} * q.scale / 12;
    sum += count * (rounding + caution * beyond * beyond);
  }
  return sum;
}

Quantiser spanning(double low, double high) {
  const double scale = high > low ? std::max((high - low) / 255, 1e-30) : 1;
  return {.scale = static_cast<float>(scale), .zero = static_cast<int>(std::lround(-low / scale))};
}

void add(Activity& activity, const Tensor& x) {
  const std::span<const float> values = x.as<float>();
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (activity.peak) {
    for (const float value : values)
      activity.peak = std::max(*activity.peak, is_finite(value) ? std::abs(value) : 0);
  } else if (!std::ranges::all_of(values, is_finite)) {
    return;
  }
  activity.is_seen = true;
  if (activity.histogram) activity.histogram->add(values);
  if (activity.columns) activity.columns->add(x, x.rank() - 1);
  if (activity.channels) activity.channels->add(x, 1);
  if (activity.rows) activity.rows->add(x);
}

}  // namespace

void Histogram::add(std::span<const float> values) {
  for (const float x : values) {
    // Zero is exact in any range, and is so common that its bin would make each count wait.
    if (x != 0) ++counts_[std::bit_cast<std::uint32_t>(x) >> kDroppedBits];
  }
}

Quantiser Histogram::best_quantiser(double caution) const {
  std::vector<Bin> bins;
  double lowest = 0;
  double highest = 0;
  for (std::uint32_t i = 0; i < counts_.size(); ++i) {
    if (counts_[i] == 0) continue;
    const auto middle = std::bit_cast<float>((2 * i + 1) << (kDroppedBits - 1));
    bins.push_back({.value = middle, .count = static_cast<double>(counts_[i])});
    lowest = std::min<double>(lowest, middle);
    highest = std::max<double>(highest, middle);
  }
  Quantiser best = spanning(lowest, highest);
  if (std::isinf(caution)) return best;
  double least = squared_error(bins, best, caution);
  // Each end may come in to a sixteenth, in steps of 9%.
  const auto steps = [](double end) { return end != 0 ? 32 : 0; };
  for (int i = 0; i <= steps(lowest); ++i) {
    for (int j = 0; j <= steps(highest); ++j) {
      const Quantiser q = spanning(lowest * std::exp2(-i / 8.0), highest * std::exp2(-j / 8.0));
      const double error = squared_error(bins, q, caution);
      if (error < least) std::tie(best, least) = std::pair(q, error);
    }
  }
  return best;
}

void Channels::add(const Tensor& x, int64_t axis) {
  const auto [outer, size, inner] = split_at(x.shape(), axis);
  sums.resize(size);
  squares.resize(size);
  lows.resize(size, INFINITY);
  highs.resize(size, -INFINITY);
  const auto* value = raw<float>(x);
  for (int64_t block = 0; block < outer; ++block) {
    for (int64_t c = 0; c < size; ++c) {
      for (const float* end = value + inner; value != end; ++value) {
        sums[c] += *value;
        squares[c] += double{*value} * *value;
        lows[c] = std::min(lows[c], *value);
        highs[c] = std::max(highs[c], *value);
      }
    }
  }
  count += outer * inner;
}

double Channels::mean_square(size_t channel, double centre) const {
  const double square = squares[channel] / static_cast<double>(count);
  return std::max(square - 2 * centre * mean(channel) + centre * centre, 0.0);
}

void RowSample::add(const Tensor& x) {
  constexpr size_t kRows = 128;
  const int64_t length = x.shape().back();
  for (const auto* row = raw<float>(x); row != raw<float>(x) + x.size(); row += length) {
    const size_t place = random_() % ++seen_;
    if (rows_.size() < kRows) {
      rows_.emplace_back(row, row + length);
    } else if (place < kRows) {
      rows_[place].assign(row, row + length);
    }
  }
}

void observe(const Module& module, std::span<const Sample> samples, Activities& wanted,
             ThreadPool& pool) {
  const auto see = [&](const std::string& name, const Value& value) {
    const auto found = wanted.find(name);
    if (found != wanted.end() && value.is_tensor() && value.tensor().size() > 0)
      add(found->second, value.tensor());
  };
  const auto see_outputs = [&](const Node& node, std::span<const Value>,
                               std::span<const Value> outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) see(node.output(i).name, outputs[i]);
  };
  Progress progress("calibrating", std::ssize(samples));
  for (const Sample& sample : samples) {
    const std::vector<NamedValue> inputs = sample.read();
    with_context([&] { return sample.label; },
                 [&] {
                   run_as_written(module, inputs, {Engine::Fastest, &pool},
                                  {.observe = see_outputs});
                 });
    for (const auto& [name, value] : inputs) see(name, value);
    progress.advance(1);
  }
  std::erase_if(wanted, [](const auto& entry) { return !entry.second.is_seen; });
}

}  // namespace onnxkit
