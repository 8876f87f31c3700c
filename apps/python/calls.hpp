// Between Python and a call into the library: the interpreter lock, signals, messages and errors.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>

namespace onnxkit::python {

namespace nb = nanobind;

/// Makes errors raise the exceptions of onnxkit.errors, and collects messages for the logger.
void connect_diagnostics();

/// Runs `work` without the interpreter lock. A signal's exception ends it, and so does `options`
/// once its `terminate` is true.
void call_library(const std::function<void()>& work, nb::handle options = nb::none());

}  // namespace onnxkit::python
