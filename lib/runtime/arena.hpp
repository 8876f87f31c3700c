#pragma once

#include <map>
#include <set>

#include "core/integer.hpp"

namespace onnxkit {

/// Hands out offsets into one block of memory, and takes them back for reuse.
class ArenaLayout {
 public:
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);
  /// The size that the block needs.
  int64_t size() const { return size_; }

 private:
  void remove_gap(std::map<int64_t, int64_t>::iterator gap);
  void add_gap(int64_t offset, int64_t bytes);

  std::map<int64_t, int64_t> gaps_;                // offset to size
  std::set<std::pair<int64_t, int64_t>> by_size_;  // size and offset
  int64_t size_ = 0;
};

}  // namespace onnxkit
