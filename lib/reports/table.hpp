#pragma once

#include "graph/attributes.hpp"

namespace onnxkit {

/// Columns of text, lined up.
class Table {
 public:
  /// `kinds` has a letter for each column: r for numbers, which go to the right, l for other text,
  /// and k, n and t for keys, names and types, which have their colours on a terminal.
  explicit Table(std::string kinds, const Strings& heading = {});

  /// Cells may hold names from a file; they are made printable.
  void add(Strings cells);
  bool empty() const { return rows_.empty(); }
  std::string text(std::string_view indent = "") const;

 private:
  std::vector<size_t> widths_within(size_t room) const;

  std::string kinds_;
  bool has_heading_;
  std::vector<Strings> rows_;
};

}  // namespace onnxkit
