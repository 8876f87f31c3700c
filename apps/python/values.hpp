// Values between Python and the library. Plain arrays pass directly; onnxkit._values does the rest.
#pragma once

#include <nanobind/nanobind.h>

#include "onnxkit/model.hpp"

namespace onnxkit::python {

namespace nb = nanobind;

/// Views of the arrays, which they keep alive. Errors name the input.
std::vector<NamedValue> inputs_from(const nb::dict& feed, const std::vector<Port>& ports);

/// Arrays share the tensors' memory.
nb::object to_python(const Value& value);

}  // namespace onnxkit::python
