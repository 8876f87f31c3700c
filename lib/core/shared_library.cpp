#include "core/shared_library.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

namespace onnxkit {

SharedLibrary::SharedLibrary(const char* file)
    : file_(file), handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail("a library cannot be loaded: {}", std::string(dlerror()));
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  require(address != nullptr, "{} lacks {}", file_, name);
  return address;
}

}  // namespace onnxkit
