#pragma once

#include "media/tables/table_reader.hpp"

namespace onnxkit {

/// A model's inputs, of which those from tables are not read yet.
struct Feed {
  struct Table {
    std::string label;
    TableReader reader;

    int64_t read(int64_t most, std::vector<NamedValue>& into) {
      return with_context([&] { return label; }, [&] { return reader.read(most, into); });
    }
  };

  std::vector<NamedValue> values{};
  std::vector<Table> tables{};
  /// Of the sound among them, or 0.
  int rate = 0;

  /// With all rows of the tables.
  std::vector<NamedValue> whole() &&;
};

}  // namespace onnxkit
