#include "calls.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <mutex>

#include "onnxkit/diagnostics.hpp"

namespace onnxkit::python {
namespace {

using Clock = std::chrono::steady_clock;

/// Soon enough for a person, and rare enough that waiting for the lock costs little.
constexpr std::chrono::milliseconds kPollingTime{50};

/// Messages may quote a model's names, which need not be UTF-8.
nb::object text(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

nb::object from_errors(const char* name) {
  return nb::module_::import_("onnxkit.errors").attr(name);
}

/// Any thread may send a message, so they wait for one that has the interpreter lock.
class Mailbox {
 public:
  void put(Severity severity, std::string_view message) {
    const std::scoped_lock lock(mutex_);
    messages_.emplace_back(severity, message);
    has_mail_ = true;
  }

  void deliver() {
    if (!has_mail_.exchange(false)) return;
    std::unique_lock lock(mutex_);
    const auto messages = std::exchange(messages_, {});
    lock.unlock();
    for (const auto& [severity, message] : messages)
      from_errors("_log")(static_cast<int>(severity), text(message));
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<Severity, std::string>> messages_;
  std::atomic<bool> has_mail_ = false;
};

Mailbox mailbox;

void raise_if_stopped(nb::handle options) {
  // Python handles signals on the main thread only.
  if (options.is_none() && syscall(SYS_gettid) != getpid()) return;
  const nb::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (options.is_none() || !nb::cast<bool>(options.attr("terminate"))) return;
  PyErr_SetString(from_errors("Error").ptr(), "the run was told to terminate");
  throw nb::python_error();
}

}  // namespace

void connect_diagnostics() {
  set_message_handler(
      [](Severity severity, std::string_view text) { mailbox.put(severity, text); });
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object exception = from_errors("_exception")(
          static_cast<int>(error.kind()), text(error.what()), text(error.hint()));
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
}

void call_library(const std::function<void()>& work, nb::handle options) {
  if (!options.is_none()) raise_if_stopped(options);
  try {
    const nb::gil_scoped_release unlocked;
    Clock::time_point due = Clock::now() + kPollingTime;
    const Interruptible interruptible([&] {
      if (Clock::now() < due) return;
      raise_if_stopped(options);
      due = Clock::now() + kPollingTime;
    });
    work();
  } catch (const Error&) {
    mailbox.deliver();
    throw;
  }
  mailbox.deliver();
}

}  // namespace onnxkit::python
