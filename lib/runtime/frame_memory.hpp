// The shapes and addresses that a plan's formulas give for the sizes at hand.
#pragma once

#include "runtime/carried_value.hpp"
#include "runtime/plan.hpp"

namespace onnxkit {

/// Where a result is to go in this run.
struct Destination {
  /// Empty if there is none yet.
  std::span<char> memory{};
  /// If its shape depends on data: the caller's tensor, to be written if it turns out to fit.
  Tensor* candidate = nullptr;
  /// If it is carried: where it is kept, the input that it becomes, and whether all that reads
  /// either can do with spare rows.
  CarriedValue* carried = nullptr;
  const Edge* past = nullptr;
  bool takes_spare_rows = false;
};

class FrameMemory {
 public:
  explicit FrameMemory(const Plan& plan);

  /// Evaluates the plan's shapes, and lays the arena out for them.
  void resize(const Sizes& sizes);
  /// Whether a tensor whose size depends on data has not fitted its place since the last layout.
  bool is_outgrown() const { return outgrown_; }
  /// Gives such tensors the room that they have needed. The arena's contents are lost.
  void lay_out();

  /// Null if no formula gives it.
  const Shape* shape_of(const Plan::Slot& slot) const {
    return slot.shape != Plan::kNone ? &shapes_[slot.shape] : nullptr;
  }
  /// Gives the tensor the type and shape that the plan foresees.
  void set_form(const Plan::Slot& slot, Tensor& tensor) const;
  /// Gives the tensor, which has its form, memory for its elements.
  void provide(const Plan::Slot& slot, Tensor& tensor);

  /// That of the result which is written in this slot, if there is one.
  Destination destination_of(Plan::Index slot) const;

  /// One for each result.
  std::vector<Destination> destinations;

 private:
  const Plan& plan_;
  std::vector<Shape> shapes_;
  Ints counts_;
  /// These are by tenant. `wanted_` is the most that one without a formula has needed.
  Ints room_, wanted_, offsets_;
  bool outgrown_ = false;
  std::shared_ptr<void> arena_;
  int64_t capacity_ = 0;
};

}  // namespace onnxkit
