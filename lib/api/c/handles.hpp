// What stands behind the C API's handles, and how its errors get out.
#pragma once

#include <list>

#include "core/error.hpp"
#include "core/function_ref.hpp"
#include "onnxkit/onnxkit.h"
#include "onnxkit/session.hpp"

namespace onnxkit::c {

/// The ports in C's form, with all that those point to.
class Ports {
 public:
  explicit Ports(std::vector<Port> ports);
  Ports(const Ports&) = delete;
  Ports& operator=(const Ports&) = delete;
  ~Ports() = default;

  const std::vector<Port>& all() const { return ports_; }
  const onnxkit_port* at(size_t index) const {
    return index < views_.size() ? &views_[index] : nullptr;
  }

 private:
  std::vector<Port> ports_;
  std::list<std::vector<const char*>> size_names_;
  std::vector<onnxkit_port> views_;
};

struct BufferTooSmall : Error {
  using Error::Error;
};

/// Turns whatever `work` throws into a status and this thread's last error.
onnxkit_status status_of(FunctionRef<void()> work) noexcept;

}  // namespace onnxkit::c

// NOLINTNEXTLINE(readability-identifier-naming): it has C's name.
struct onnxkit_model {
  onnxkit::Session session;
  onnxkit::c::Ports inputs, outputs;
};
