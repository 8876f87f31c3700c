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
  void* memory = nullptr;
  const bool huge = bytes >= kHugePage;
  if (bytes > largest_allocation() ||
      posix_memalign(&memory, huge ? kHugePage : kAlignment, std::max<int64_t>(bytes, 1)) != 0) {
    throw Error(str("there is not enough memory for {}", in_bytes(bytes)), "",
                ErrorKind::OutOfMemory);
  }
  // Huge pages spare most page faults on first touch, and TLB misses ever after.
  if (huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {memory, std::free};
}

}  // namespace onnxkit
