#pragma once

#include "graph/module.hpp"
#include "reports/marks.hpp"

namespace onnxkit {

struct PageSettings {
  std::string title;
  /// Rows of the summary, before the model's own.
  std::vector<std::pair<std::string, std::string>> facts{};
  /// What is already known to be wrong with the model.
  Strings problems{};
  Marks marks{};
};

/// One HTML page with all that it needs. share/viewer has its script, which says what the data
/// mean.
std::string page_of(Module module, const PageSettings& settings);

}  // namespace onnxkit
