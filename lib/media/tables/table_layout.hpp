// What a table's first rows tell: its separator, where its values begin, and whose they are.
#pragma once

#include "core/type.hpp"

namespace onnxkit {

struct TableInput {
  std::string name;
  Type type;
};

struct TableLayout {
  struct Target {
    TableInput input;
    std::vector<size_t> columns;
  };

  char separator;
  /// Titles and the header, without the blank rows.
  size_t rows_above;
  /// One for each column. They are empty if there is no header.
  std::vector<std::string> names;
  std::vector<Target> targets{};
};

/// If the header names any of the inputs. With `is_alone`, the model needs just one, and that takes
/// a column by name only if it takes no more.
std::optional<TableLayout> layout_by_names(std::string_view text,
                                           std::span<const TableInput> inputs, bool is_alone);

/// For an input that takes all columns, but for an index.
TableLayout layout_for(std::string_view text, const TableInput& input);

}  // namespace onnxkit
