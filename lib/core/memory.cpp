#include "core/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "core/text.hpp"

namespace onnxkit {

namespace {

int64_t& largest_allocation() {
  static int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

}  // namespace

void set_largest_allocation(int64_t bytes) { largest_allocation() = bytes; }

std::shared_ptr<void> allocate(int64_t bytes) {
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const bool huge = bytes >= kHugePage;
  const size_t alignment = huge ? kHugePage : kAlignment;
  // glibc reuses a large block only if it was as large as the next request. One that it
  // has aligned never is, so each run would have its pages faulted in and cleared anew.
  size_t room = std::max<int64_t>(bytes, 1) + (huge ? alignment : 0);
  void* block = nullptr;
  if (bytes > largest_allocation() ||
      posix_memalign(&block, huge ? alignof(std::max_align_t) : alignment, room) != 0) {
    throw Error(str("there is not enough memory for {}", in_bytes(bytes)), "",
                ErrorKind::OutOfMemory);
  }
  std::shared_ptr<void> owner(block, std::free);
  if (!huge) return owner;
  std::align(alignment, bytes, block, room);
  // Huge pages spare most page faults on first touch, and TLB misses ever after.
  madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {owner, block};
}

}  // namespace onnxkit
