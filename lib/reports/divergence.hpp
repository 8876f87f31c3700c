#pragma once

#include <nlohmann/json_fwd.hpp>

#include "graph/module.hpp"
#include "onnxkit/analyse.hpp"
#include "reports/pairing.hpp"

namespace onnxkit {

/// Runs both models as written, and tells where their tensors first differ and how that grows.
/// Returns whether the outputs agree.
bool compare_runs(const Module& a, const Module& b, const Pairing& pairing,
                  const DiffOptions& options, std::string& text, nlohmann::ordered_json& fields);

}  // namespace onnxkit
