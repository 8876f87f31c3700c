// A run's outputs, in words and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "onnxkit/report.hpp"
#include "reports/ranking.hpp"

namespace onnxkit {

Report report_outputs(std::span<const NamedValue> outputs, const Ranking& ranking);

/// On one line, without its end. In `fields`, each `top` is one list, whose entries have a `row`.
std::string outputs_in_brief(std::span<const NamedValue> outputs, const Ranking& ranking,
                             nlohmann::ordered_json& fields);

}  // namespace onnxkit
