#include "core/temporary_name.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include "onnxkit/diagnostics.hpp"

namespace onnxkit {
namespace {

/// A signal handler can take no lock. A name that finds no slot is removed only by its owner.
std::array<std::atomic<const char*>, 256> slots{};
/// While a handler reads the names, their owners must not free them.
std::atomic<int> readers = 0;

void replace_first(const char* before, const char* after) {
  for (std::atomic<const char*>& slot : slots) {
    if (const char* expected = before; slot.compare_exchange_strong(expected, after)) return;
  }
}

}  // namespace

TemporaryName::TemporaryName(std::filesystem::path path) : path_(std::move(path)) {
  replace_first(nullptr, c_str());
}

TemporaryName::~TemporaryName() {
  unlink(c_str());
  replace_first(c_str(), nullptr);
  while (readers > 0) std::this_thread::yield();
}

void discard_unfinished_files() noexcept {
  ++readers;
  for (const std::atomic<const char*>& slot : slots) {
    if (const char* name = slot) unlink(name);
  }
  --readers;
}

}  // namespace onnxkit
