#pragma once

#include "graph/attributes.hpp"

namespace onnxkit {

/// Columns of text, lined up.
class Table {
 public:
  /// `alignment` has an l or an r for each column.
  explicit Table(std::string alignment, const Strings& heading = {});

  /// Cells may hold names from a file; they are made printable.
  void add(Strings cells);
  bool empty() const { return rows_.empty(); }
  std::string text(std::string_view indent = "") const;

 private:
  std::string alignment_;
  std::vector<Strings> rows_;
};

}  // namespace onnxkit
