// Rows of cells, as spreadsheets and RFC 4180 write them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/integer.hpp"

namespace onnxkit {

/// In place of a separator: each line is one cell.
inline constexpr char kNoSeparator = '\n';

/// Steps through UTF-8 text. Spaces around a cell do not count, and rows of empty cells are
/// skipped.
class CsvRows {
 public:
  /// If the separator is a space, any run of them is one.
  CsvRows(std::string_view text, char separator);

  /// False at the end. Refuses a quote that is never closed.
  bool next();

  const std::vector<std::string>& cells() const { return cells_; }
  /// From 1 and with the blank rows, as a spreadsheet numbers them.
  int64_t row() const { return row_; }
  /// Bytes that have been read.
  size_t position() const { return position_; }

 private:
  bool is_at_cell_end() const;
  void skip_spaces();
  bool read_quoted(std::string& cell);
  void read_plain(std::string& cell);
  /// Returns whether any cell has something in it.
  bool read_row();

  std::string_view text_;
  char separator_;
  size_t position_ = 0;
  int64_t row_ = 0;
  std::vector<std::string> cells_;
};

/// Text as a cell: quoted if need be, and behind an apostrophe if a spreadsheet would take it for a
/// formula.
std::string csv_cell(std::string_view text);

}  // namespace onnxkit
