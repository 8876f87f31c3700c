#include "kernels/recurrent.hpp"

#include "kernels/gemm.hpp"
#include "kernels/scratch.hpp"
#include "kernels/state_sweep.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/recurrent.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// `gates` is | input | output | forget | cell |, `size` apart.
void advance_lstm(int64_t units, int64_t size, const float* gates, float* hidden, float* cell) {
  for_each_vector(units, [&](int64_t i, int64_t count) {
    const auto gate = [&](int64_t index) { return load(gates + index * size + i, count); };
    const Vector memory =
        hn::MulAdd(sigmoid(gate(2)), load(cell + i, count), sigmoid(gate(0)) * tanh(gate(3)));
    store(memory, cell + i, count);
    store(sigmoid(gate(1)) * tanh(memory), hidden + i, count);
  });
}

/// Both products are | update | reset | hidden |, `size` apart.
void advance_gru(int64_t units, int64_t size, const float* from_input, const float* from_state,
                 float* hidden) {
  for_each_vector(units, [&](int64_t i, int64_t count) {
    const auto input = [&](int64_t index) { return load(from_input + index * size + i, count); };
    const auto state = [&](int64_t index) { return load(from_state + index * size + i, count); };
    const Vector update = sigmoid(input(0) + state(0));
    const Vector fresh = tanh(hn::MulAdd(sigmoid(input(1) + state(1)), state(2), input(2)));
    store(hn::MulAdd(update, load(hidden + i, count), (splat(1) - update) * fresh), hidden + i,
          count);
  });
}

/// `gates` is | update | reset |. Both get their activation, and the second is multiplied by
/// `hidden`.
void open_gates(int64_t size, float* gates, const float* hidden) {
  for_each_vector(size, [&](int64_t i, int64_t count) {
    store(sigmoid(load(gates + i, count)), gates + i, count);
    store(gated(load(hidden + i, count), load(gates + size + i, count)), gates + size + i, count);
  });
}

/// `gates` is | update | unused | fresh |, of which only the first has its activation.
void advance_early_reset_gru(int64_t size, const float* gates, float* hidden) {
  for_each_vector(size, [&](int64_t i, int64_t count) {
    const Vector update = load(gates + i, count);
    const Vector fresh = tanh(load(gates + 2 * size + i, count));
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
HWY_EXPORT(open_gates);
HWY_EXPORT(advance_early_reset_gru);

/// More rows than one tile has reuse each weight enough to hide where it comes from.
constexpr int64_t kMostRowsToTurn = 6;

/// `product` has dense rows, and as yet neither `b` nor its steps.
void multiply_by(const RecurrentMatrix& matrix, Gemm product, ThreadPool& pool) {
  if (const auto* blocks = std::get_if<BlockPanels>(&matrix)) {
    return multiply(BlockGemm{.rows = product.rows,
                              .a = product.a,
                              .b = blocks,
                              .c = product.c,
                              .bias = product.bias,
                              .residual = product.residual},
                    pool);
  }
  product.b = std::get<Panels>(matrix);
  product.a_step = product.b.depth;
  product.c_step = product.b.columns;
  multiply(product, pool);
}

/// So many units of a state of that size. An `EarlyResetGru` takes only all of them.
void advance(Recurrence::Kind kind, int64_t units, int64_t size, const float* from_input,
             const float* from_state, float* hidden, float* cell) {
  switch (kind) {
    case Recurrence::Simple:
      return Unary{Unary::Tanh}.apply(from_state, hidden, units);
    case Recurrence::Lstm:
      return HWY_DYNAMIC_DISPATCH(advance_lstm)(units, size, from_state, hidden, cell);
    case Recurrence::Gru:
      return HWY_DYNAMIC_DISPATCH(advance_gru)(units, size, from_input, from_state, hidden);
    case Recurrence::EarlyResetGru:
      return HWY_DYNAMIC_DISPATCH(advance_early_reset_gru)(size, from_state, hidden);
  }
}

/// The third gate's product needs the second gate's result.
void multiply_in_two_steps(const RecurrentWeights& weights, int64_t rows, const float* hidden,
                           const float* from_input, float* gates, ThreadPool& pool) {
  const auto& third = std::get<Panels>(weights.reset_state);
  const int64_t size = third.depth;
  multiply({.rows = rows,
            .a = hidden,
            .a_step = size,
            .b = std::get<Panels>(weights.state),
            .c = gates,
            .c_step = 3 * size,
            .residual = from_input},
           pool);
  for (int64_t row = 0; row < rows; ++row)
    HWY_DYNAMIC_DISPATCH(open_gates)(size, gates + 3 * size * row, hidden + size * row);
  multiply({.rows = rows,
            .a = gates + size,
            .a_step = 3 * size,
            .b = third,
            .c = gates + 2 * size,
            .c_step = 3 * size,
            .residual = from_input + 2 * size},
           pool);
}

/// A step of one row of an LSTM or a GRU, with its product. `memory` is | sums | ahead | before |.
void advance_by_sweep(Recurrence::Kind kind, const RecurrentWeights& weights, int64_t step,
                      const float* from_input, float* memory, float* hidden, float* cell) {
  const auto& matrix = std::get<Panels>(weights.state);
  const int64_t size = matrix.depth;
  float* before = memory + 2 * matrix.columns;
  std::copy_n(hidden, size, before);
  const StateSweep state{.weights = matrix,
                         .step = step,
                         .before = before,
                         .after = hidden,
                         .added = kind == Recurrence::Gru ? weights.state_bias.data() : from_input,
                         .sums = memory,
                         .ahead = memory + matrix.columns};
  sweep(state, [&](int64_t unit) {
    advance(kind, kPanelWidth, size, from_input + unit, state.sums + unit, hidden + unit,
            cell + unit);
  });
}

void run_direction(const Recurrence& r, int64_t direction, ThreadPool& pool) {
  thread_local Scratch scratch;
  const RecurrentWeights& weights = (*r.directions)[direction];
  const int64_t size = std::visit([](const auto& matrix) { return matrix.depth; }, weights.state);
  const int64_t width = std::ssize(weights.input_bias);
  const int64_t states = r.batch * size;
  // | the input's product for all steps | the state's for one | a sweep's own | hidden | cell |
  float* projected = scratch.floats((r.steps + 1) * r.batch * width + width + size + 2 * states);
  float* from_state = projected + r.steps * r.batch * width;
  float* hidden = from_state + r.batch * width + width + size;
  float* cell = hidden + states;
  std::fill_n(hidden, 2 * states, 0.0F);
  if (r.initial_hidden != nullptr)
    std::copy_n(r.initial_hidden + direction * states, states, hidden);
  if (r.initial_cell != nullptr) std::copy_n(r.initial_cell + direction * states, states, cell);
  multiply_by(weights.input,
              {.rows = r.steps * r.batch,
               .a = r.x,
               .c = projected,
               .bias = weights.input_bias.data(),
               .trade = weights.trade.get()},
              pool);
  // Two directions keep the pool busy, so that each has one thread.
  const bool turns = r.batch <= kMostRowsToTurn && (pool.size() == 1 || r.directions->size() == 2);
  const auto* panels = std::get_if<Panels>(&weights.state);
  const bool sweeps = turns && r.batch == 1 && panels != nullptr && suits_sweep(*panels);
  for (int64_t i = 0, swept = 0; i < r.steps; ++i) {
    const int64_t t = weights.backwards ? r.steps - 1 - i : i;
    const float* from_input = projected + t * r.batch * width;
    const bool is_gru = r.kind == Recurrence::Gru;
    if (r.kind == Recurrence::EarlyResetGru) {
      multiply_in_two_steps(weights, r.batch, hidden, from_input, from_state, pool);
    } else if (!sweeps) {
      multiply_by(weights.state,
                  {.rows = r.batch,
                   .a = hidden,
                   .c = from_state,
                   .bias = is_gru ? weights.state_bias.data() : nullptr,
                   .residual = is_gru ? nullptr : from_input,
                   .from_the_end = turns && i % 2 == 1},
                  turns ? ThreadPool::serial() : pool);
    }
    for (int64_t b = 0; b < r.batch; ++b) {
      const bool is_present = r.lengths == nullptr || t < r.lengths[b];
      if (is_present && sweeps) {
        advance_by_sweep(r.kind, weights, swept++, from_input, from_state, hidden, cell);
      } else if (is_present) {
        advance(r.kind, size, size, from_input + b * width, from_state + b * width,
                hidden + b * size, cell + b * size);
      }
      if (r.y == nullptr) continue;
      float* y = r.y + (t * std::ssize(*r.directions) + direction) * states + b * size;
      if (is_present) {
        std::copy_n(hidden + b * size, size, y);
      } else {
        std::fill_n(y, size, 0.0F);
      }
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
