#include "media/tables/table_reader.hpp"

#include "core/files.hpp"
#include "core/text.hpp"

namespace onnxkit {

TableReader::TableReader(Bytes file, TableLayout layout, bool takes_gaps)
    : file_(std::move(file)),
      layout_(std::move(layout)),
      takes_gaps_(takes_gaps),
      rows_(file_.view, layout_.separator) {
  for (size_t row = 0; row <= layout_.rows_above; ++row) {
    if (!rows_.next()) throw Error("the table has no rows of values", "put them below its header");
  }
  for (const TableLayout::Target& target : layout_.targets) {
    const auto& [shape, row_axis] = forms_.emplace_back(form_of(target));
    const Dim rows =
        !row_axis ? 1 : target.input.type.shape.value_or(Dims{Dim::unknown()})[*row_axis];
    if (rows.is_number()) rows_per_run_ = std::max<int64_t>(rows.number(), 1);
  }
}

TableReader::Form TableReader::form_of(const TableLayout::Target& target) const {
  const auto& [name, type] = target.input;
  require(type.is_tensor(), "input {} is {}, which a table cannot fill", quote(name), type);
  const int64_t width = std::ssize(target.columns);
  if (!type.shape) return {{1, width}, 0};
  const Dims& dims = *type.shape;
  // The rows may be the steps of one series.
  if (dims.size() == 3 && dims[1] != 1 && (dims[2] == width || !dims[2].is_number()))
    return {{1, 1, width}, 1};
  if (dims.size() == 2 && dims[0] == 1 && dims[1] != 1 && width == 1) return {{1, 1}, 1};
  if (auto row = dims.empty() ? std::nullopt : shape_holding(width, std::span(dims).subspan(1))) {
    row->insert(row->begin(), 1);
    return {*row, 0};
  }
  if (const auto whole = shape_holding(width, dims); whole && dims.size() < 2) return {*whole, {}};
  constexpr size_t kMostShown = 12;
  std::vector<std::string> names;
  for (const size_t column : target.columns) {
    if (!layout_.names[column].empty() && names.size() <= kMostShown)
      names.push_back(names.size() < kMostShown ? quote(layout_.names[column]) : "...");
  }
  throw Error(str("the table has {}{}, which input {} ({}) cannot take", plural(width, "column"),
                  names.empty() ? "" : " (" + join(names, ", ") + ")", quote(name), type),
              "keep exactly the columns that the model takes, in its order");
}

void TableReader::release(const CsvRows& rows, size_t& released) const {
  constexpr size_t kStep = 1 << 20;
  if (rows.position() < released + kStep) return;
  borrowed(file_.slice(released, rows.position() - released));
  released = rows.position();
}

char TableReader::find_decimal_mark(const std::string& cell) {
  size_t released = released_;
  CsvRows ahead = rows_;
  do {
    for (const TableLayout::Target& target : layout_.targets) {
      for (const size_t column : target.columns) {
        if (target.input.type.dtype == DType::String || column >= ahead.cells().size()) continue;
        if (const auto mark = decimal_mark_of(ahead.cells()[column])) return *mark;
      }
    }
    release(ahead, released);
  } while (ahead.next());
  if (cell.find(',') == std::string::npos || !looks_numeric(cell)) return '.';
  if (layout_.separator == ';') return ',';
  throw Error(str("{} is ambiguous: its comma may mark decimals or thousands", quote(cell)),
              "save the numbers with a decimal point, and nothing between thousands");
}

void TableReader::add_number(const std::string& cell, Cells& cells) {
  if (is_gap(cell)) {
    if (takes_gaps_ && is_float(cells.dtype())) return cells.add("nan");
    throw Error("the value is missing", "fill it in; nan passes NaN to the model");
  }
  if (cell.find_first_of(decimal_mark_ == '.' ? "," : ".,") == std::string::npos)
    return cells.add(cell);
  if (!decimal_mark_) decimal_mark_ = find_decimal_mark(cell);
  const std::optional<std::string> plain = with_decimal_point(cell, *decimal_mark_);
  if (!plain && looks_numeric(cell))
    throw Error(str("{} has another decimal mark than the other numbers", quote(cell)),
                "use one throughout");
  cells.add(plain && looks_numeric(*plain) ? *plain : cell);
}

void TableReader::add_row(std::vector<Cells>& all) {
  const std::vector<std::string>& row = rows_.cells();
  const size_t width = layout_.names.size();
  if (row.size() < width ||
      !std::all_of(row.begin() + width, row.end(), std::mem_fn(&std::string::empty))) {
    throw Error(str("row {} has {}, but the table has {}", rows_.row(),
                    plural(row.size(), "column"), width),
                row.size() < width ? "a cell is missing, or the file is cut off"
                                   : "put quotes around a cell that holds the separator");
  }
  for (size_t i = 0; i < all.size(); ++i) {
    for (const size_t column : layout_.targets[i].columns) {
      const auto place = [&] {
        const std::string& name = layout_.names[column];
        return str("row {}, column {}{}", rows_.row(), column + 1,
                   name.empty() ? "" : " (" + printable(name) + ")");
      };
      with_context(place, [&] {
        if (all[i].dtype() == DType::String) return all[i].add(row[column]);
        add_number(row[column], all[i]);
      });
    }
  }
}

int64_t TableReader::read(int64_t most, std::vector<NamedValue>& values) {
  std::vector<Cells> all;
  for (const TableLayout::Target& target : layout_.targets)
    all.emplace_back(target.input.type.dtype);
  int64_t count = 0;
  for (; count < most && !is_done_; ++count) {
    add_row(all);
    is_done_ = !rows_.next();
    release(rows_, released_);
  }
  if (rows_per_run_ && count != *rows_per_run_) {
    throw Error(str("the model takes {} at a time, but gets {}", plural(*rows_per_run_, "row"),
                    with_commas(count)),
                "give it that many, or open that size with --input-shape");
  }
  for (size_t i = 0; i < all.size(); ++i) {
    auto [shape, row_axis] = forms_[i];
    if (row_axis) shape[*row_axis] = count;
    values.push_back({layout_.targets[i].input.name, all[i].take().reshaped(shape)});
  }
  return count;
}

}  // namespace onnxkit
