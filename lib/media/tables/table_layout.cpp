#include "media/tables/table_layout.hpp"

#include <cctype>
#include <map>
#include <numeric>

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "media/tables/cells.hpp"
#include "media/tables/csv.hpp"

namespace onnxkit {
namespace {

using Row = std::vector<std::string>;

/// The first rows, split in one way.
struct Sample {
  char separator;
  std::vector<Row> rows{};
  /// The commonest number of cells above 1, and how many rows have it.
  size_t width = 1, agreeing = 0;
};

Sample sample_with(std::string_view text, char separator) {
  constexpr size_t kRows = 64;
  Sample sample{separator};
  std::map<size_t, size_t> counts;
  try {
    for (CsvRows rows(text, separator); sample.rows.size() < kRows && rows.next();) {
      const size_t width = sample.rows.emplace_back(rows.cells()).size();
      if (width == 1 || ++counts[width] < sample.agreeing) continue;
      sample.width = width;
      sample.agreeing = counts[width];
    }
  } catch (const Error&) {
    // Reading the values will meet it again, if this is the separator.
    return sample;
  }
  return sample;
}

bool has_number(const Row& row) {
  return std::ranges::any_of(row, [](const std::string& cell) {
    return looks_numeric(cell) || (is_gap(cell) && !cell.empty());
  });
}

bool has_text(const Row& row) {
  return !std::ranges::all_of(
      row, [](const std::string& cell) { return is_gap(cell) || looks_numeric(cell); });
}

size_t filled_cells(const Row& row) { return row.size() - std::ranges::count(row, ""); }

/// The one on which most rows agree. On a tie, commas are rather decimal marks.
Sample best_sample(std::string_view text) {
  Sample best = sample_with(text, kNoSeparator);
  for (const char separator : {'\t', ';', ',', '|'}) {
    if (Sample sample = sample_with(text, separator); sample.agreeing > best.agreeing)
      best = std::move(sample);
  }
  Sample spaced = sample_with(text, ' ');
  const bool is_spaced = spaced.agreeing > best.agreeing && spaced.rows.back().size() > 1 &&
                         !has_text(spaced.rows.back());
  return is_spaced ? spaced : best;
}

/// Exporters turn "Sepal length (cm)" into sepal_length__cm_.
std::string key_of(std::string_view name) {
  std::string key = fold_case(name);
  std::erase_if(key, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return key;
}

/// The cells that one row gives to the input; nothing if that is open.
std::optional<int64_t> row_width(const Type& type) {
  if (!type.shape) return std::nullopt;
  if (type.shape->size() < 2) return 1;
  const Dim width = product(Dims(type.shape->begin() + 1, type.shape->end()));
  return width.is_number() ? std::optional(width.number()) : std::nullopt;
}

/// Those of its very name, or else of one like it, or else those that add a number to it.
std::vector<size_t> columns_named(const Row& header, const TableInput& input) {
  const std::string key = key_of(input.name);
  std::vector<size_t> same;
  std::vector<size_t> alike;
  std::multimap<std::pair<size_t, std::string>, size_t> by_number;
  for (size_t i = 0; i < header.size(); ++i) {
    if (header[i] == input.name) same.push_back(i);
    const std::string found = key_of(header[i]);
    if (key.empty() || !found.starts_with(key)) continue;
    if (found == key) alike.push_back(i);
    if (found != key && found.find_first_not_of("0123456789", key.size()) == std::string::npos)
      by_number.emplace(std::pair(found.size(), found), i);
  }
  if (!same.empty()) return same;
  if (!alike.empty() || row_width(input.type) == 1) return alike;
  for (const auto& [number, column] : by_number) alike.push_back(column);
  return alike;
}

TableLayout layout_below(const Sample& sample, size_t header) {
  TableLayout layout{sample.separator, header + 1, sample.rows[header]};
  // NumPy writes a header as a comment.
  if (sample.separator == ' ' && layout.names[0] == "#") layout.names.erase(layout.names.begin());
  while (!layout.names.empty() && layout.names.back().empty()) layout.names.pop_back();
  // R leaves out the cell above its row names.
  const auto is_one_longer = [&](const Row& row) {
    return row.size() == sample.rows[header].size() + 1 && !row.back().empty();
  };
  const auto below = std::span(sample.rows).subspan(header + 1);
  if (layout.names.size() > 1 && !below.empty() && below[0][0] == "1" &&
      std::ranges::all_of(below, is_one_longer))
    layout.names.insert(layout.names.begin(), "");
  return layout;
}

std::optional<TableLayout> layout_by_names(const Sample& sample, std::span<const TableInput> inputs,
                                           bool is_alone) {
  std::optional<TableLayout> best;
  for (size_t row = 0; row < sample.rows.size(); ++row) {
    // A title may be the same word as a column's name.
    if (sample.width > 1 && filled_cells(sample.rows[row]) == 1 && !sample.rows[row][0].empty() &&
        row + 1 < sample.rows.size() && filled_cells(sample.rows[row + 1]) > 1)
      continue;
    TableLayout layout = layout_below(sample, row);
    for (const TableInput& input : inputs) {
      const std::vector<size_t> columns = columns_named(layout.names, input);
      const std::optional<int64_t> width = row_width(input.type);
      if (width == 1 && columns.size() > 1)
        throw Error(str("columns {} and {} are both named like input {}", columns[0] + 1,
                        columns[1] + 1, quote(input.name)),
                    "rename one");
      if (!columns.empty() && (!is_alone || width == std::ssize(columns)))
        layout.targets.push_back({input, columns});
    }
    if (layout.targets.size() > (best ? best->targets.size() : 0)) best = std::move(layout);
  }
  return best;
}

/// As pandas names columns that have no names, with or without its index in front.
bool is_numbered_header(const Sample& sample, size_t at) {
  const Row& row = sample.rows[at];
  const size_t first = row[0].empty() ? 1 : 0;
  for (size_t i = first; i < row.size(); ++i) {
    if (row[i] != std::to_string(i - first)) return false;
  }
  if (first == 1) return true;
  const auto is_whole = [](const std::string& cell) {
    return cell.find_first_of(".,e") == std::string::npos;
  };
  const auto below = std::span(sample.rows).subspan(at + 1);
  if (row.size() < 2 || below.empty() || std::ranges::any_of(below, [&](const Row& other) {
        return std::ranges::any_of(other, is_whole);
      }))
    return false;
  warn("taking the table's first row, which counts from 0 to {}, as its header", row.size() - 1);
  return true;
}

TableLayout layout_of_numbers(const Sample& sample) {
  const auto values = std::ranges::find_if(sample.rows, [&](const Row& row) {
    return has_number(row) &&
           (!has_text(row) || (row.size() == sample.width && filled_cells(row) > 1));
  });
  if (values == sample.rows.end()) return layout_below(sample, 0);
  const size_t first = values - sample.rows.begin();
  if (is_numbered_header(sample, first)) return layout_below(sample, first);
  size_t width = values->size();
  const auto ends_empty = [&](const Row& row) {
    return row.size() < width || row[width - 1].empty();
  };
  while (width > 1 && std::all_of(values, sample.rows.end(), ends_empty)) --width;
  if (first > 0) {
    TableLayout layout = layout_below(sample, first - 1);
    if (layout.names.size() >= width ||
        filled_cells(layout.names) + 1 >= std::max<size_t>(width, 3))
      return layout;
  }
  return {sample.separator, first, Row(width)};
}

TableLayout layout_of_text(const Sample& sample, const TableInput& input) {
  size_t header = 0;
  while (sample.width > 1 && header + 1 < sample.rows.size() &&
         filled_cells(sample.rows[header]) == 1)
    ++header;
  warn("no column is named {}; taking the row that starts with {} as the header", quote(input.name),
       quote(sample.rows[header][0]));
  return layout_below(sample, header);
}

/// Under a lone name, commas are decimal marks or a part of the text.
bool is_one_column(const Sample& sample, const TableInput& input) {
  if (row_width(input.type) != 1 || sample.rows.empty() || sample.rows[0].size() > 1) return false;
  return std::ranges::none_of(sample.rows, [&](const Row& row) {
    if (row.size() == 1) return false;
    return input.type.dtype == DType::String ? !columns_named(row, input).empty()
                                             : !has_number(row);
  });
}

Sample sample_for(std::string_view text, std::span<const TableInput> inputs) {
  refuse_utf16(text);
  const Sample sample = best_sample(text);
  return inputs.size() == 1 && is_one_column(sample, inputs[0]) ? sample_with(text, kNoSeparator)
                                                                : sample;
}

bool starts_with_index(const TableLayout& layout, const Type& type) {
  if (layout.names.size() < 2 || filled_cells(layout.names) == 0) return false;
  const std::string key = key_of(layout.names[0]);
  if (layout.names[0].empty() || key == "unnamed0") return true;
  const Row usual = {"", "index", "idx", "id", "row", "no", "nr"};
  return row_width(type) == std::ssize(layout.names) - 1 && std::ranges::count(usual, key) > 0;
}

}  // namespace

std::optional<TableLayout> layout_by_names(std::string_view text,
                                           std::span<const TableInput> inputs, bool is_alone) {
  return layout_by_names(sample_for(text, inputs), inputs, is_alone);
}

TableLayout layout_for(std::string_view text, const TableInput& input) {
  const Sample sample = sample_for(text, {&input, 1});
  if (auto named = layout_by_names(sample, {&input, 1}, /*is_alone=*/true)) return *named;
  if (sample.rows.empty()) {
    // It may end in a quote that is never closed, and this says so.
    CsvRows(text, sample.separator).next();
    throw Error("the table is empty", "save it again");
  }
  TableLayout layout =
      input.type.dtype == DType::String ? layout_of_text(sample, input) : layout_of_numbers(sample);
  const size_t first = starts_with_index(layout, input.type) ? 1 : 0;
  if (first == 1) note("the table's first column is taken as an index, and left out");
  std::vector<size_t> columns(layout.names.size() - first);
  std::iota(columns.begin(), columns.end(), first);
  layout.targets.push_back({input, columns});
  return layout;
}

}  // namespace onnxkit
