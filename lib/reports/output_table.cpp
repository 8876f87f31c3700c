#include "reports/output_table.hpp"

#include "core/cast.hpp"
#include "core/text.hpp"
#include "core/type.hpp"
#include "media/tables/csv.hpp"

namespace onnxkit {
namespace {

using Words = std::vector<std::string>;

/// One output's part of the table. Its cells go row by row.
struct Block {
  Words names, cells;
};

Words cells_of(const Tensor& tensor) {
  Words cells = to_vector<std::string>(tensor);
  if (tensor.dtype() == DType::String) std::ranges::transform(cells, cells.begin(), csv_cell);
  return cells;
}

Block ranks_block(const std::string& name, const std::vector<std::vector<Ranked>>& ranks,
                  int64_t rows) {
  const size_t per_row = ranks.size() / rows;
  Block block;
  for (size_t i = 0; i < ranks.size(); ++i) {
    for (size_t place = 0; place < ranks[i].size(); ++place) {
      const auto& [index, value, label] = ranks[i][place];
      const auto add = [&](std::string_view part, std::string cell) {
        if (i < per_row)
          block.names.push_back(
              str("{}{}_top{}_{}", name, per_row > 1 ? str("_{}", i) : "", place + 1, part));
        block.cells.push_back(std::move(cell));
      };
      if (label) add("label", csv_cell(*label));
      add("index", std::to_string(index));
      add("value", str("{}", static_cast<float>(value)));
    }
  }
  return block;
}

Block zipped_block(const std::string& name, const Sequence& maps, int64_t rows) {
  Block block;
  for (size_t i = 0; i < maps.size(); ++i) {
    const auto& [keys, values] = maps[i].map();
    require(identical(keys, maps[0].map().keys), "the maps of output {} differ in their keys",
            quote(name));
    for (const std::string& key : i < maps.size() / rows ? to_vector<std::string>(keys) : Words())
      block.names.push_back(str("{}_{}", name, key));
    std::ranges::move(cells_of(values), std::back_inserter(block.cells));
  }
  return block;
}

Block block_of(const NamedValue& output, int64_t rows, const Ranking& ranking) {
  const auto& [name, value] = output;
  if (is_zipped(value))
    return ranking.count > 0 ? ranks_block(name, ranking.of(value), rows)
                             : zipped_block(name, value.sequence(), rows);
  if (!value.is_tensor() || kComplex.contains(value.tensor().dtype()))
    throw Error(str("output {} is {}, which a table cannot hold", quote(name), type_of(value)),
                "write .pb files");
  const int64_t width = value.tensor().size() / rows;
  if (ranking.count > 0 && width > 1 && is_float(value.tensor().dtype()))
    return ranks_block(name, ranking.of(value), rows);
  Block block{.cells = cells_of(value.tensor())};
  const Words* labels =
      is_float(value.tensor().dtype()) ? ranking.labels.for_classes(width) : nullptr;
  for (int64_t i = 0; i < width; ++i)
    block.names.push_back(
        width == 1 ? name
                   : str("{}_{}", name, labels != nullptr ? labels->at(i) : std::to_string(i)));
  return block;
}

std::optional<int64_t> leading_size(const Value& value) {
  if (const auto* items = std::get_if<Sequence>(&value)) return std::ssize(*items);
  if (!value.is_tensor() || value.tensor().rank() == 0) return std::nullopt;
  return value.tensor().shape()[0];
}

}  // namespace

bool is_table_path(const Path& path) {
  std::error_code ignored;
  return (extension_of(path) == ".csv" || extension_of(path) == ".tsv") &&
         !std::filesystem::is_directory(path, ignored);
}

int64_t common_rows(std::span<const NamedValue> outputs) {
  const std::optional<int64_t> rows =
      outputs.empty() ? std::nullopt : leading_size(outputs[0].value);
  const auto has_them = [&](const NamedValue& output) {
    return leading_size(output.value) == rows;
  };
  return rows > 0 && std::ranges::all_of(outputs, has_them) ? *rows : 1;
}

OutputRows output_rows(std::span<const NamedValue> outputs, int64_t rows, const Ranking& ranking,
                       const Path& table, const std::optional<std::string>& file) {
  const char separator = extension_of(table) == ".tsv" ? '\t' : ',';
  std::vector<Block> blocks;
  if (file) blocks.push_back({{"file"}, Words(rows, csv_cell(*file))});
  for (const NamedValue& output : outputs) blocks.push_back(block_of(output, rows, ranking));
  OutputRows text;
  for (const Block& block : blocks) {
    for (const std::string& name : block.names) text.header += csv_cell(name) + separator;
  }
  require(!text.header.empty(), "the outputs are empty, so a table would have no columns");
  text.header.back() = '\n';
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto& [names, cells] : blocks) {
      for (const std::string& cell : std::span(cells).subspan(row * names.size(), names.size()))
        text.lines.append(cell).push_back(separator);
    }
    text.lines.back() = '\n';
  }
  return text;
}

}  // namespace onnxkit
