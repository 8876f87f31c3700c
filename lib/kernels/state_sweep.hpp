// With one row, a recurrent layer waits for its weights and not for arithmetic. So it finishes its
// units a panel at a time, and the weights from finished units serve the next step as well. That
// step goes the other way, and so each reads only half of the matrix:
//
//                    from units                        from units
//                  1  .  .  .                        1  2  2  2      1  read for this step
//     to units  |  2  1  .  .                     ^  .  1  2  2      2  read for this and the next
//               |  2  2  1  .                     |  .  .  1  2      .  summed by the step before
//               v  2  2  2  1                     |  .  .  .  1
#pragma once

#include "core/function_ref.hpp"
#include "core/panels.hpp"

namespace onnxkit {

/// One step's product of the hidden state and its weights.
struct StateSweep {
  /// The gates lie side by side, each as wide as the matrix is deep.
  PanelView weights;
  /// How many steps have been swept with this `ahead`.
  int64_t step;
  /// The state before this step, and after it as far as it is finished.
  const float* before;
  const float* after;
  /// These have a float for each column: what the product is added to, the result, and what one
  /// step sums for the next.
  const float* added;
  float* sums;
  float* ahead;
};

/// Whether they are float32, for three or four gates, each of several whole panels.
bool suits_sweep(const PanelView& weights);

/// `finish` must write a panel's width of `after` from that unit on, whose sums are then ready.
void sweep(const StateSweep& state, FunctionRef<void(int64_t first_unit)> finish);

}  // namespace onnxkit
