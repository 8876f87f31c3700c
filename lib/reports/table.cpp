#include "reports/table.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "core/unicode.hpp"

namespace onnxkit {
namespace {

/// One long cell should not push a whole column apart.
constexpr size_t kWidestColumn = 72;

}  // namespace

Table::Table(std::string alignment, const Strings& heading) : alignment_(std::move(alignment)) {
  if (!heading.empty()) add(heading);
}

void Table::add(Strings cells) {
  cells.resize(alignment_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text(std::string_view indent) const {
  std::vector<size_t> widths(alignment_.size());
  for (const Strings& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(display_width(row[i]), kWidestColumn));
  }
  std::string result;
  for (const Strings& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], display_width(row[i])), ' ');
      if (widths[i] > 0)
        line += (alignment_[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    result += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return result;
}

}  // namespace onnxkit
