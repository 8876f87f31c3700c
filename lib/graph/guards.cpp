#include "graph/guards.hpp"

namespace onnxkit {

void Guards::add(const Guard& guard) {
  if (keys_.insert(guard.condition.key()).second) list_.push_back(guard);
}

void Guards::add(const Guards& others) {
  for (const Guard& guard : others) add(guard);
}

void Guards::check(const Sizes& sizes) const {
  for (const Guard& guard : list_) {
    if (guard.condition.fails_for(sizes)) throw BrokenGuard(guard);
  }
}

}  // namespace onnxkit
