// From typed text to the elements of a tensor.
#pragma once

#include "core/type.hpp"

namespace onnxkit {

/// Such as -2.5e3, in digits and with a decimal point.
bool is_plain_number(std::string_view text);

/// Whether it is a number with either decimal mark, NaN, infinity or a truth value.
bool looks_numeric(std::string_view text);

/// Whether it is empty, or a spreadsheet's word for a missing value.
bool is_gap(std::string_view text);

/// The decimal mark that a number shows. Nothing for 12, nor for 1,234, which may be either.
std::optional<char> decimal_mark_of(std::string_view text);

/// With a point for the decimal mark and no marks between thousands. Nothing if it has the other
/// mark elsewhere.
std::optional<std::string> with_decimal_point(std::string_view text, char mark);

/// Collects the elements of one tensor.
class Cells {
 public:
  explicit Cells(DType dtype);

  DType dtype() const { return dtype_; }
  /// Refuses text that is not exactly a value of the type, rounding of floats aside.
  void add(std::string_view text);
  /// All that were added, in one axis. It starts anew.
  Tensor take();

 private:
  DType dtype_;
  std::vector<double> reals_;
  std::vector<int64_t> integers_;
  std::vector<std::string> strings_;
};

/// Values with commas between them, for an input of this type. They run along its last open axis.
/// One value fills a fixed shape.
Tensor typed_values(std::string_view text, const Type& wanted);

/// The shape of `count` elements: the last open size takes what the fixed ones leave, and other
/// open sizes are 1. Nothing if there is none.
std::optional<Shape> shape_holding(int64_t count, std::span<const Dim> dims);

}  // namespace onnxkit
