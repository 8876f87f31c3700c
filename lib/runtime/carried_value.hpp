// A value that a state keeps from one run to the next, and the memory in which it grows.
#pragma once

#include "core/tensor.hpp"

namespace onnxkit {

class CarriedValue {
 public:
  /// Its type and shape are right. Its elements may not be read while it `has_spare_rows`.
  const Value& value() const { return value_; }
  /// The same, as an ordinary value. That may take a copy, which lasts until it changes.
  const Value& dense() const;

  /// See ops/spare_rows.hpp.
  bool has_spare_rows() const { return has_spare_rows_; }
  /// The tensor that has the value and the spare rows.
  const Tensor& room() const { return room_; }
  void drop_spare_rows() { replace(dense()); }

  /// Gives `present`, which has its form, memory with room to grow along `axis`. If `past` is this
  /// value and there is room behind it, that is where it lies. Returns false, and does nothing, if
  /// that would take spare rows which are not allowed.
  bool make_room(const Tensor& past, Tensor& present, int64_t axis, bool allows_spare_rows);

  /// Whether a run's result is what `make_room` gave in this run, or else the value itself.
  bool holds(const Value& result) const;
  /// After a run: takes on the result that it `holds`.
  void advance();
  void replace(Value value);
  /// Before a run: forgets the room that one which failed has made.
  void reset_growth() { is_growing_ = false; }

 private:
  Value value_;
  Tensor room_;
  bool has_spare_rows_ = false;
  mutable Value dense_;

  /// What the run makes of those. A run that fails leaves them as they were.
  bool is_growing_ = false;
  Tensor next_room_;
  Shape next_shape_;
  bool next_has_spare_rows_ = false;
};

}  // namespace onnxkit
