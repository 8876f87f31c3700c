#include "runtime/carried_value.hpp"

#include <sys/mman.h>

#include "core/strided.hpp"
#include "core/text.hpp"
#include "runtime/tensor_editor.hpp"

namespace onnxkit {
namespace {

/// Thousands of tokens of a small model. Rows that are not in use cost only addresses.
constexpr int64_t kLeastRoom = 4 << 20;

/// Each page comes when it is first written, and goes back to the system with the tensor.
Tensor reserved(DType dtype, const Shape& shape) {
  const int64_t bytes = checked_multiply(element_count(shape), element_size(dtype));
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail("there is not enough memory for {}", in_bytes(bytes));
  // A huge page would bring in the spare rows along with the first row of a head.
  madvise(start, bytes, MADV_NOHUGEPAGE);
  return {dtype, shape, start,
          std::shared_ptr<void>(start, [bytes](void* memory) { munmap(memory, bytes); })};
}

/// Whether the tensor is the room, or its first rows, and leaves it no shorter than `present`.
bool can_grow(const Tensor& past, const Tensor& room, const Tensor& present, int64_t axis) {
  if (past.data() != room.data() || room.dtype() != present.dtype() ||
      room.rank() != present.rank())
    return false;
  for (int64_t i = 0; i < room.rank(); ++i) {
    const int64_t wanted = present.shape()[i];
    if (i == axis ? room.shape()[i] < wanted : room.shape()[i] != wanted) return false;
  }
  return true;
}

}  // namespace

const Value& CarriedValue::dense() const {
  if (!has_spare_rows_) return value_;
  if (dense_.is_none()) {
    Tensor copy = uninitialized(room_.dtype(), value_.tensor().shape());
    copy_strided(room_, {dense_strides(room_.shape())}, copy);
    dense_ = copy;
  }
  return dense_;
}

bool CarriedValue::make_room(const Tensor& past, Tensor& present, int64_t axis,
                             bool allows_spare_rows) {
  const AxisSplit split = split_at(present.shape(), axis);
  if (present.size() == 0 || present.dtype() == DType::String ||
      (split.outer > 1 && !allows_spare_rows))
    return false;
  if (can_grow(past, room_, present, axis)) {
    next_room_ = room_;
  } else {
    const auto row_bytes = static_cast<int64_t>(present.byte_size()) / split.size;
    Shape shape = present.shape();
    shape[axis] = std::max(2 * split.size, kLeastRoom / row_bytes);
    next_room_ = reserved(present.dtype(), shape);
  }
  is_growing_ = true;
  next_shape_ = present.shape();
  next_has_spare_rows_ = split.outer > 1;
  if (next_has_spare_rows_)
    TensorEditor::set_form(present, present.dtype(), next_room_.shape(), next_room_.size());
  TensorEditor::share_memory(present, next_room_);
  return true;
}

bool CarriedValue::holds(const Value& result) const {
  if (is_growing_) return true;
  if (!result.is_tensor() || !value_.is_tensor() || has_spare_rows_) return false;
  const Tensor& mine = value_.tensor();
  return result.tensor().data() == mine.data() && result.tensor().dtype() == mine.dtype() &&
         result.tensor().shape() == mine.shape();
}

void CarriedValue::advance() {
  if (!std::exchange(is_growing_, false)) return;
  room_ = next_room_;
  has_spare_rows_ = next_has_spare_rows_;
  dense_ = None{};
  Tensor& tensor = TensorEditor::tensor_in(value_);
  TensorEditor::set_form(tensor, room_.dtype(), next_shape_, element_count(next_shape_));
  TensorEditor::share_memory(tensor, room_);
}

void CarriedValue::replace(Value value) {
  value_ = std::move(value);
  has_spare_rows_ = false;
  dense_ = None{};
  TensorEditor::set_memory(room_, nullptr);
  TensorEditor::set_memory(next_room_, nullptr);
}

}  // namespace onnxkit
