#include "kernels/recurrent.hpp"

#include "kernels/gemm.hpp"
#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/recurrent.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

void advance_lstm(int64_t size, const float* gates, float* hidden, float* cell) {
  for_each_vector(size, [&](int64_t i, int64_t count) {
    const auto gate = [&](int64_t index) { return load(gates + index * size + i, count); };
    const Vector memory =
        hn::MulAdd(sigmoid(gate(2)), load(cell + i, count), sigmoid(gate(0)) * tanh(gate(3)));
    store(memory, cell + i, count);
    store(sigmoid(gate(1)) * tanh(memory), hidden + i, count);
  });
}

void advance_gru(int64_t size, const float* from_input, const float* from_state, float* hidden) {
  for_each_vector(size, [&](int64_t i, int64_t count) {
    const auto input = [&](int64_t index) { return load(from_input + index * size + i, count); };
    const auto state = [&](int64_t index) { return load(from_state + index * size + i, count); };
    const Vector update = sigmoid(input(0) + state(0));
    const Vector fresh = tanh(hn::MulAdd(sigmoid(input(1) + state(1)), state(2), input(2)));
    store(hn::MulAdd(update, load(hidden + i, count), (splat(1) - update) * fresh), hidden + i,
          count);
  });
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(advance_lstm);
HWY_EXPORT(advance_gru);

/// Goes through the columns in bands, last to first on every other step: weights that do not quite
/// fit the cache are then met again while they are still in it.
void multiply_to_and_fro(const Gemm& whole, bool backwards, ThreadPool& pool) {
  constexpr int64_t kBand = 128;
  if (!backwards || whole.rows > 6) return multiply(whole, pool);
  for (int64_t first = (whole.b.columns - 1) / kBand * kBand; first >= 0; first -= kBand) {
    Gemm part = whole;
    part.b.data = whole.b.at(first / kPanelWidth);
    part.b.columns = std::min(kBand, whole.b.columns - first);
    part.c += first;
    if (part.bias != nullptr) part.bias += first;
    if (part.residual != nullptr) part.residual += first;
    multiply(part);
  }
}

void advance(Recurrence::Kind kind, int64_t size, const float* from_input, const float* from_state,
             float* hidden, float* cell) {
  switch (kind) {
    case Recurrence::Simple:
      return Unary{Unary::Tanh}.apply(from_state, hidden, size);
    case Recurrence::Lstm:
      return HWY_DYNAMIC_DISPATCH(advance_lstm)(size, from_state, hidden, cell);
    case Recurrence::Gru:
      return HWY_DYNAMIC_DISPATCH(advance_gru)(size, from_input, from_state, hidden);
  }
}

void run_direction(const Recurrence& r, int64_t direction, ThreadPool& pool) {
  thread_local Scratch scratch;
  const RecurrentWeights& weights = (*r.directions)[direction];
  const int64_t size = weights.state.depth;
  const int64_t width = weights.state.columns;
  const int64_t states = r.batch * size;
  float* projected = scratch.floats((r.steps + 1) * r.batch * width + 2 * states);
  float* from_state = projected + r.steps * r.batch * width;
  float* hidden = from_state + r.batch * width;
  float* cell = hidden + states;
  for (const auto& [initial, state] :
       {std::pair(r.initial_hidden, hidden), std::pair(r.initial_cell, cell)}) {
    initial != nullptr ? std::copy_n(initial + direction * states, states, state)
                       : std::fill_n(state, states, 0.0F);
  }
  multiply({r.steps * r.batch, r.x, weights.input.depth, weights.input, projected, width,
            weights.input_bias.data()},
           pool);
  for (int64_t i = 0; i < r.steps; ++i) {
    const int64_t t = weights.backwards ? r.steps - 1 - i : i;
    const float* from_input = projected + t * r.batch * width;
    const bool is_gru = r.kind == Recurrence::Gru;
    multiply_to_and_fro(
        {r.batch, hidden, size, weights.state, from_state, width,
         is_gru ? weights.state_bias.data() : nullptr, is_gru ? nullptr : from_input},
        i % 2 == 1 && (pool.size() == 1 || r.directions->size() == 2), pool);
    for (int64_t b = 0; b < r.batch; ++b) {
      const bool is_present = r.lengths == nullptr || t < r.lengths[b];
      if (is_present)
        advance(r.kind, size, from_input + b * width, from_state + b * width, hidden + b * size,
                cell + b * size);
      if (r.y == nullptr) continue;
      float* y = r.y + (t * std::ssize(*r.directions) + direction) * states + b * size;
      is_present ? std::copy_n(hidden + b * size, size, y) : std::fill_n(y, size, 0.0F);
    }
  }
  if (r.final_hidden != nullptr) std::copy_n(hidden, states, r.final_hidden + direction * states);
  if (r.final_cell != nullptr) std::copy_n(cell, states, r.final_cell + direction * states);
}

}  // namespace

void recur(const Recurrence& recurrence, ThreadPool& pool) {
  pool.run(std::ssize(*recurrence.directions),
           [&](int64_t direction) { run_direction(recurrence, direction, pool); });
}

}  // namespace onnxkit
#endif
