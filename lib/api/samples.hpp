#pragma once

#include "api/state.hpp"
#include "verify/samples.hpp"

namespace onnxkit {

/// One for a file, or one for each file of a folder, in the order of their names. Each is read
/// together with the `shared` files. Refuses an empty folder.
std::vector<Sample> samples_in(const Model& model, const Path& path, const Strings& shared = {});

}  // namespace onnxkit
