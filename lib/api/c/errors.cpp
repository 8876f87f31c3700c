#include <array>

#include "api/c/handles.hpp"

namespace onnxkit::c {
namespace {

/// Of a fixed size, so that a failure can be told when no memory is left.
using Message = std::array<char, 4096>;

thread_local Message last_error{};
thread_local Message last_hint{};

onnxkit_status failure(onnxkit_status status, std::string_view cause, std::string_view hint = {}) {
  last_error[cause.copy(last_error.data(), last_error.size() - 1)] = '\0';
  last_hint[hint.copy(last_hint.data(), last_hint.size() - 1)] = '\0';
  return status;
}

onnxkit_status status_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::File:
      return ONNXKIT_BAD_FILE;
    case ErrorKind::InvalidModel:
      return ONNXKIT_INVALID_MODEL;
    case ErrorKind::Unsupported:
      return ONNXKIT_UNSUPPORTED;
    case ErrorKind::InvalidInput:
      return ONNXKIT_INVALID_INPUT;
    case ErrorKind::OutOfMemory:
      return ONNXKIT_OUT_OF_MEMORY;
    case ErrorKind::TimedOut:
      return ONNXKIT_TIMED_OUT;
    case ErrorKind::Other:
      break;
  }
  return ONNXKIT_FAILED;
}

}  // namespace

onnxkit_status status_of(FunctionRef<void()> work) noexcept {
  try {
    work();
    return ONNXKIT_OK;
  } catch (const BufferTooSmall& error) {
    return failure(ONNXKIT_BUFFER_TOO_SMALL, error.what(), error.hint());
  } catch (const Error& error) {
    return failure(status_for(error.kind()), error.what(), error.hint());
  } catch (const std::bad_alloc&) {
    return failure(ONNXKIT_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return failure(ONNXKIT_FAILED, error.what());
  } catch (...) {
    return failure(ONNXKIT_FAILED, "a handler has thrown something that is no exception");
  }
}

}  // namespace onnxkit::c

const char* onnxkit_last_error() { return onnxkit::c::last_error.data(); }
const char* onnxkit_last_hint() { return onnxkit::c::last_hint.data(); }
