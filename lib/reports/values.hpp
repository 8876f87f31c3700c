// Statistics of tensors, for people and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "verify/statistics.hpp"

namespace onnxkit {

/// Four digits, or a dash for NaN.
std::string brief(double number);

void add_statistics(const Statistics& s, nlohmann::ordered_json& fields);

}  // namespace onnxkit
