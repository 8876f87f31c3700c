#pragma once

#include <nlohmann/json_fwd.hpp>

#include "verify/blame.hpp"

namespace onnxkit {

/// The blame in words. It also goes into `first_divergence` and `culprits` of `fields`.
std::string describe_blame(const Blame& blame, nlohmann::ordered_json& fields);

}  // namespace onnxkit
