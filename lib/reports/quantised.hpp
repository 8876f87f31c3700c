#pragma once

#include "core/files.hpp"
#include "onnxkit/report.hpp"
#include "quantise/quantise.hpp"

namespace onnxkit {

Report report_quantised(const Quantised& result, const Path& path, int64_t bytes_before,
                        int64_t bytes_after);

}  // namespace onnxkit
