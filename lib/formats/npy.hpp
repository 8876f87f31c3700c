// NumPy's .npy, in every version, element order and byte order.
#pragma once

#include "core/bytes.hpp"
#include "core/tensor.hpp"

namespace onnxkit {

bool is_npy(std::string_view content);
Tensor read_npy(const Bytes& file);

/// A type that NumPy lacks is widened, with a note.
std::string write_npy(const Tensor& tensor);

}  // namespace onnxkit
