#include "reports/table.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "onnxkit/report.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kGap = "  ";

std::atomic<int> terminal_width = 0;
std::atomic<bool> has_colour = false;

std::string coloured(const std::string& text, char kind) {
  static const std::map<char, std::string_view> codes = {{'k', "1"}, {'n', "36"}, {'t', "32"}};
  if (!has_colour || text.empty() || !codes.contains(kind)) return text;
  return str("\033[{}m{}\033[0m", codes.at(kind), text);
}

}  // namespace

void set_terminal(Terminal terminal) {
  terminal_width = std::max(terminal.width, 0);
  has_colour = terminal.has_colour;
}

Table::Table(std::string kinds, const Strings& heading)
    : kinds_(std::move(kinds)), has_heading_(!heading.empty()) {
  if (has_heading_) add(heading);
}

void Table::add(Strings cells) {
  cells.resize(kinds_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

/// Without a terminal, cells stay whole, but a long one does not push its column apart.
std::vector<size_t> Table::widths_within(size_t room) const {
  constexpr size_t kWidestAligned = 72;
  constexpr size_t kNarrowest = 4;
  std::vector<size_t> widths(kinds_.size());
  for (const Strings& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] =
          std::max(widths[i], std::min(display_width(row[i]), room > 0 ? room : kWidestAligned));
  }
  size_t total = 0;
  for (const size_t width : widths) total += width > 0 ? width + kGap.size() : 0;
  for (; room > 0 && total > room + kGap.size(); --total) {
    // Numbers are shortened last.
    const auto claim = [&](const size_t& width) {
      return std::tuple(width > kNarrowest, kinds_[&width - widths.data()] != 'r', width);
    };
    size_t& widest = *std::ranges::max_element(widths, {}, claim);
    if (widest > kNarrowest) --widest;
  }
  return widths;
}

std::string Table::text(std::string_view indent) const {
  const size_t columns = terminal_width;
  const size_t room = columns > indent.size() ? columns - indent.size() : 0;
  const std::vector<size_t> widths = widths_within(room);
  std::string result;
  for (const Strings& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string plain = room > 0 ? shortened(row[i], widths[i]) : row[i];
      const std::string padding(widths[i] - std::min(widths[i], display_width(plain)), ' ');
      const std::string cell =
          coloured(plain, has_heading_ && &row == rows_.data() ? 'k' : kinds_[i]);
      line.append(kinds_[i] == 'r' ? padding + cell : cell + padding).append(kGap);
    }
    result += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return result;
}

}  // namespace onnxkit
