#pragma once

#include <nlohmann/json_fwd.hpp>

#include "verify/agreement.hpp"

namespace onnxkit {

/// A table with a row for each output. The same goes into `errors` and `top1_agreement` of
/// `fields`.
std::string describe_agreement(const Agreement& agreement, nlohmann::ordered_json& fields);

}  // namespace onnxkit
