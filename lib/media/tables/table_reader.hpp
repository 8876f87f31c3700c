#pragma once

#include "core/bytes.hpp"
#include "media/tables/cells.hpp"
#include "media/tables/csv.hpp"
#include "media/tables/table_layout.hpp"

namespace onnxkit {

/// A table's rows as a model's inputs, any number at a time. Errors name the row and the column.
class TableReader {
 public:
  /// With `takes_gaps`, an empty cell of a float input is NaN. Refuses columns that do not fit.
  TableReader(Bytes file, TableLayout layout, bool takes_gaps);

  const TableLayout& layout() const { return layout_; }
  /// What the inputs' shapes fix; nothing if they take any number.
  std::optional<int64_t> rows_per_run() const { return rows_per_run_; }
  bool is_done() const { return is_done_; }

  /// Adds a value for each input, from at most that many rows. Returns the number of rows.
  int64_t read(int64_t most, std::vector<NamedValue>& values);

 private:
  /// An input's shape, with the axis along which the rows go, if it has one.
  struct Form {
    Shape shape;
    std::optional<size_t> row_axis;
  };

  Form form_of(const TableLayout::Target& target) const;
  void add_row(std::vector<Cells>& all);
  void add_number(const std::string& cell, Cells& cells);
  char find_decimal_mark(const std::string& cell);
  /// Lets the file's pages go, up to where `rows` is.
  void release(const CsvRows& rows, size_t& released) const;

  Bytes file_;
  TableLayout layout_;
  bool takes_gaps_;
  std::vector<Form> forms_;
  std::optional<int64_t> rows_per_run_;
  /// At the next row to read.
  CsvRows rows_;
  bool is_done_ = false;
  size_t released_ = 0;
  std::optional<char> decimal_mark_;
};

}  // namespace onnxkit
