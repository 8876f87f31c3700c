#pragma once

#include <nlohmann/json_fwd.hpp>

#include "onnxkit/report.hpp"
#include "reports/marks.hpp"
#include "runtime/executor.hpp"
#include "verify/samples.hpp"

namespace onnxkit {

/// How two models are run against each other.
struct Trial {
  /// Seeded values stand in for the inputs that a sample lacks.
  std::vector<Sample> samples{};
  /// Without one, the models run as written.
  std::optional<Execution> execution{};
  Tolerances tolerances{};
};

/// Tells how well the outputs agree and, for the worst sample, which of b's nodes are at fault.
/// `marks`, if given, get the error of each. Returns whether they agree on all samples.
bool compare_runs(Module a, Module b, const Trial& trial, std::string& text,
                  nlohmann::ordered_json& fields, Marks* marks);

}  // namespace onnxkit
