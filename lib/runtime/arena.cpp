#include "runtime/arena.hpp"

#include "core/memory.hpp"

namespace onnxkit {
namespace {

int64_t padded(int64_t bytes) {
  return checked_multiply(std::max<int64_t>(ceil_div(bytes, kAlignment), 1), kAlignment);
}

}  // namespace

int64_t ArenaLayout::take(int64_t bytes) {
  bytes = padded(bytes);
  if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
    const auto [size, offset] = *fit;
    remove_gap(gaps_.find(offset));
    if (size > bytes) add_gap(offset + bytes, size - bytes);
    return offset;
  }
  int64_t offset = size_;
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
    offset = gaps_.rbegin()->first;
    remove_gap(std::prev(gaps_.end()));
  }
  size_ = checked_add(offset, bytes);
  return offset;
}

void ArenaLayout::give_back(int64_t offset, int64_t bytes) {
  int64_t end = offset + padded(bytes);
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    remove_gap(after);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      remove_gap(before);
    }
  }
  add_gap(offset, end - offset);
}

void ArenaLayout::remove_gap(std::map<int64_t, int64_t>::iterator gap) {
  by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

void ArenaLayout::add_gap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

}  // namespace onnxkit
