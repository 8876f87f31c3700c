#pragma once

#include "reports/ranking.hpp"

namespace onnxkit {

bool is_table_path(const Path& path);

/// The length of the first axis, if all outputs have the same; otherwise 1.
int64_t common_rows(std::span<const NamedValue> outputs);

/// A run's outputs as lines of a .csv or .tsv file.
struct OutputRows {
  std::string header, lines;
};

/// Each output is spread over `rows` lines, and its columns are named after it. Floats give their
/// ranks in place of their values, if any are asked for. `file` is for a first column.
OutputRows output_rows(std::span<const NamedValue> outputs, int64_t rows, const Ranking& ranking,
                       const Path& table, const std::optional<std::string>& file = {});

}  // namespace onnxkit
