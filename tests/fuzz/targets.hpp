#pragma once

#include <functional>
#include <map>
#include <string>

namespace onnxkit::test {

/// Each takes any bytes, and may do nothing worse than throw an Error.
const std::map<std::string, std::function<void(std::string_view)>>& fuzz_targets();

/// Runs one, and takes a refusal as a pass.
void try_input(const std::string& target, std::string_view bytes);

}  // namespace onnxkit::test
