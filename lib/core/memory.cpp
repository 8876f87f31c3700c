#include "core/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/text.hpp"

namespace onnxkit {

namespace {

int64_t& largest_allocation() {
  static int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

constexpr int64_t kHugePage = int64_t{2} << 20;

void* aligned(int64_t bytes, int64_t alignment) {
  void* memory = nullptr;
  if (bytes > largest_allocation() ||
      posix_memalign(&memory, alignment, std::max<int64_t>(bytes, 1)) != 0) {
    throw Error(str("there is not enough memory for {}", in_bytes(bytes)), "",
                ErrorKind::OutOfMemory);
  }
  return memory;
}

/// Large blocks that were freed last. malloc would hand them back to the system, and the next run
/// would have their pages faulted in and cleared anew. No thread waits for the lock, which a forked
/// child may never get.
class Spares {
 public:
  /// Null if none has that size. Then all are freed, so that they add nothing to the peak.
  void* take(int64_t bytes) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return nullptr;
    if (auto* found = std::ranges::find(blocks_, bytes, &Block::bytes); found != blocks_.end())
      return std::exchange(*found, {}).memory;
    for (Block& block : blocks_) std::free(std::exchange(block, {}).memory);
    return nullptr;
  }

  void give(void* memory, int64_t bytes) {
    constexpr int64_t kMostBytes = 32 << 20;
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      int64_t total = bytes;
      for (const Block& block : blocks_) total += block.bytes;
      auto* vacant = std::ranges::find(blocks_, 0, &Block::bytes);
      if (total <= kMostBytes && vacant != blocks_.end())
        *vacant = {std::exchange(memory, {}), bytes};
    }
    std::free(memory);
  }

 private:
  struct Block {
    void* memory = nullptr;
    int64_t bytes = 0;
  };

  std::mutex mutex_;
  std::array<Block, 4> blocks_;
};

/// It has no destructor, so a tensor may outlive main.
constinit Spares spares;

}  // namespace

void set_largest_allocation(int64_t bytes) { largest_allocation() = bytes; }

std::shared_ptr<void> allocate(int64_t bytes) {
  if (bytes < kHugePage) return {aligned(bytes, kAlignment), std::free};
  void* memory = spares.take(bytes);
  if (memory == nullptr) {
    memory = aligned(bytes, kHugePage);
    // Huge pages spare most page faults on first touch, and TLB misses ever after.
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return {memory, [bytes](void* block) { spares.give(block, bytes); }};
}

}  // namespace onnxkit
