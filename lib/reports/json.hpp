// The JSON form of reports. It is slow to compile, so headers include <nlohmann/json_fwd.hpp>.
#pragma once

#include <nlohmann/json.hpp>

#include "core/type.hpp"
#include "onnxkit/report.hpp"

namespace onnxkit {

/// Fields keep their order. NaN and infinity are written as null.
using Json = nlohmann::ordered_json;

/// A number, an expression, or null if it depends on data.
Json describe_size(const Dim& size);

/// A tensor's sizes, or null.
Json describe_shape(const Type& type);

/// A value's name, dtype and shape; for a container, also its whole type.
Json describe_value(const std::string& name, const Type& type);

/// In ASCII, so that no name can reach a terminal as a control character.
std::string on_one_line(const Json& value);

Report make_report(std::string text, Json fields, bool ok = true);

}  // namespace onnxkit
