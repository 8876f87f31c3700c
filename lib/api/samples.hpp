#pragma once

#include "api/state.hpp"
#include "onnxkit/files.hpp"
#include "verify/samples.hpp"

namespace onnxkit {

/// Their bare names, without hidden ones, and with chunk2 before chunk10. Refuses a folder that has
/// none.
std::vector<Path> files_in(const Path& folder);

/// One for a file, or one for each file of a folder. Each is read together with the `shared` files.
std::vector<Sample> samples_in(const Model& model, const Path& path, const InputOptions& options,
                               const Strings& shared = {});

}  // namespace onnxkit
