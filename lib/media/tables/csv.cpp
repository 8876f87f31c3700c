#include "media/tables/csv.hpp"

#include "core/unicode.hpp"
#include "media/tables/cells.hpp"

namespace onnxkit {

CsvRows::CsvRows(std::string_view text, char separator)
    : text_(text),
      separator_(separator),
      position_(text.size() - without_byte_order_mark(text).size()) {}

bool CsvRows::is_at_cell_end() const {
  return position_ == text_.size() || text_[position_] == separator_ || text_[position_] == '\n' ||
         text_[position_] == '\r';
}

void CsvRows::skip_spaces() {
  while (position_ < text_.size() && text_[position_] == ' ') ++position_;
}

bool CsvRows::read_quoted(std::string& cell) {
  const size_t start = position_;
  while (text_.substr(position_).starts_with('"')) {
    const size_t end = text_.find('"', position_ + 1);
    if (end == std::string_view::npos)
      throw Error(str("row {}, column {}: a quote is never closed", row_, cells_.size()),
                  "the file may be cut off");
    if (position_ > start) cell += '"';
    cell += text_.substr(position_ + 1, end - position_ - 1);
    position_ = end + 1;
  }
  if (position_ == start) return false;
  if (separator_ != ' ') skip_spaces();
  if (is_at_cell_end()) return true;
  // The quotes were only a part of the text.
  position_ = start;
  return false;
}

void CsvRows::read_plain(std::string& cell) {
  const size_t start = position_;
  while (!is_at_cell_end()) ++position_;
  cell = text_.substr(start, position_ - start);
  cell.erase(cell.find_last_not_of(" \t") + 1);
}

bool CsvRows::read_row() {
  cells_.clear();
  ++row_;
  bool is_filled = false;
  for (bool goes_on = true; goes_on;) {
    skip_spaces();
    std::string& cell = cells_.emplace_back();
    const bool is_quoted = read_quoted(cell);
    if (!is_quoted) read_plain(cell);
    goes_on = separator_ != kNoSeparator && text_.substr(position_).starts_with(separator_);
    // That is how a table of one column writes a missing value.
    is_filled = is_filled || !cell.empty() || (is_quoted && !goes_on && cells_.size() == 1);
    position_ =
        std::min(position_ + (text_.substr(position_).starts_with("\r\n") ? 2 : 1), text_.size());
  }
  return is_filled;
}

bool CsvRows::next() {
  while (position_ < text_.size()) {
    if (read_row()) return true;
  }
  return false;
}

std::string csv_cell(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != std::string_view::npos &&
                          text.find_first_of("=+-@\t\r") == first && !is_plain_number(text);
  std::string cell = is_formula ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  const bool needs_quotes = text.empty() || first != 0 || text.ends_with(' ') ||
                            text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  return needs_quotes ? '"' + cell + '"' : cell;
}

}  // namespace onnxkit
