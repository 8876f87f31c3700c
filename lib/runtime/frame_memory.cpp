#include "runtime/frame_memory.hpp"

#include "core/memory.hpp"
#include "core/text.hpp"
#include "runtime/tensor_editor.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace onnxkit {

FrameMemory::FrameMemory(const Plan& plan)
    : destinations(plan.results.size()),
      plan_(plan),
      shapes_(plan.shapes.size()),
      counts_(plan.shapes.size()),
      room_(plan.tenants.size()),
      wanted_(plan.tenants.size()),
      offsets_(plan.tenants.size()) {}

void FrameMemory::resize(const Sizes& sizes) {
  for (size_t i = 0; i < shapes_.size(); ++i) {
    shapes_[i].clear();
    for (const Dim& size : plan_.shapes[i]) shapes_[i].push_back(size.substituted(sizes).number());
    counts_[i] = element_count(shapes_[i]);
  }
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const Plan::Slot& slot = plan_.slots[plan_.tenants[i]];
    if (slot.shape != Plan::kNone)
      wanted_[i] = checked_multiply(counts_[slot.shape], element_size(slot.edge->type.dtype));
  }
  lay_out();
}

void FrameMemory::lay_out() {
  room_ = wanted_;
  const int64_t size = plan_.layout.place(room_, offsets_);
  if (size > capacity_) {
    // Room to spare keeps slowly growing inputs from needing a new arena each time.
    const int64_t capacity = checked_add(size, std::exchange(capacity_, 0) / 2);
    arena_.reset();
    arena_ = allocate(capacity);
    capacity_ = capacity;
    report(Severity::Detail, str("{} run in an arena of {}",
                                 plural(std::ssize(plan_.steps), "step"), in_bytes(size)));
  }
  outgrown_ = false;
}

void FrameMemory::set_form(const Plan::Slot& slot, Tensor& tensor) const {
  TensorEditor::set_form(tensor, slot.edge->type.dtype, shapes_[slot.shape], counts_[slot.shape]);
}

Destination FrameMemory::destination_of(Plan::Index slot) const {
  const Plan::Index result = plan_.slots[slot].result;
  if (result == Plan::kNone) return {};
  Destination destination = destinations[result];
  // The result is a view of it, or overwrites it.
  if (plan_.results[result] != slot) return {.memory = destination.memory};
  destination.takes_spare_rows &= plan_.slots[slot].takes_spare_rows;
  return destination;
}

void FrameMemory::provide(const Plan::Slot& slot, Tensor& tensor) {
  const int64_t bytes = checked_multiply(tensor.size(), element_size(tensor.dtype()));
  // A size that depends on data may not be the one that a later Reshape insists on.
  if (slot.result != Plan::kNone && bytes > 0) {
    const std::span<char> memory = destinations[slot.result].memory;
    if (bytes == std::ssize(memory)) return TensorEditor::set_memory(tensor, memory.data());
    Tensor* candidate = destinations[slot.result].candidate;
    if (candidate != nullptr && &slot == &plan_.slots[plan_.results[slot.result]] &&
        candidate->dtype() == tensor.dtype() && candidate->shape() == tensor.shape())
      return TensorEditor::set_memory(tensor, candidate->data());
  }
  if (slot.tenant != Plan::kNone && tensor.dtype() != DType::String) {
    if (bytes <= room_[slot.tenant]) {
      char* start = static_cast<char*>(arena_.get()) + offsets_[slot.tenant];
#ifdef __SANITIZE_ADDRESS__
      // An overrun would otherwise be a valid access to the arena.
      ASAN_POISON_MEMORY_REGION(start, round_up(room_[slot.tenant], kAlignment));
      ASAN_UNPOISON_MEMORY_REGION(start, bytes);
#endif
      return TensorEditor::set_memory(tensor, start);
    }
    Tensor own = uninitialized(tensor.dtype(), tensor.shape());
    // What has grown once tends to grow again.
    wanted_[slot.tenant] = std::max(wanted_[slot.tenant], bytes + room_[slot.tenant] / 2);
    outgrown_ = true;
    return TensorEditor::share_memory(tensor, own);
  }
  TensorEditor::share_memory(tensor, uninitialized(tensor.dtype(), tensor.shape()));
}

}  // namespace onnxkit
