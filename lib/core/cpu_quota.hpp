#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace onnxkit {

/// The tightest quota on this process's control group or one above it, of version 1 or 2, rounded
/// up to whole cores. /proc and the groups' mounts are looked for under `root`.
std::optional<std::int64_t> cores_by_quota(const std::filesystem::path& root = "/");

}  // namespace onnxkit
