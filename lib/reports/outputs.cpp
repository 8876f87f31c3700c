#include "reports/outputs.hpp"

#include "core/cast.hpp"
#include "core/text.hpp"
#include "onnxkit/analyse.hpp"
#include "reports/json.hpp"
#include "reports/table.hpp"
#include "reports/values.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

using Ranks = std::vector<std::vector<Ranked>>;

constexpr size_t kMostRowsShown = 16;

std::string more_rows(size_t rows) {
  return rows > kMostRowsShown ? str("  ... and {} more\n", plural(rows - kMostRowsShown, "row"))
                               : "";
}

Json describe(const Ranked& ranked) {
  Json fields = {{"index", ranked.index}, {"value", ranked.value}};
  if (ranked.label) fields["label"] = *ranked.label;
  return fields;
}

Json describe(const NamedValue& output) {
  constexpr int64_t kMostValues = 64;
  Json fields = describe_value(output.name, type_of(output.value));
  if (!output.value.is_tensor() || output.value.tensor().size() == 0) return fields;
  const Tensor& tensor = output.value.tensor();
  if (has_statistics(tensor.dtype())) add_statistics(Statistics(tensor), fields);
  if (tensor.size() > kMostValues || kComplex.contains(tensor.dtype())) return fields;
  if (tensor.dtype() == DType::String) {
    fields["values"] = to_vector<std::string>(tensor);
  } else {
    const bool is_real = is_float(tensor.dtype()) || tensor.dtype() == DType::UInt64;
    fields["values"] = is_real ? Json(to_vector<double>(tensor)) : Json(to_vector<int64_t>(tensor));
  }
  return fields;
}

std::string rank_table(const Ranks& ranks) {
  const bool has_labels = !ranks[0].empty() && ranks[0][0].label;
  Table table("lrrn", {ranks.size() > 1 ? "row" : "", "index", "value", has_labels ? "label" : ""});
  for (size_t row = 0; row < std::min(ranks.size(), kMostRowsShown); ++row) {
    for (const Ranked& ranked : ranks[row]) {
      table.add({ranks.size() > 1 && &ranked == ranks[row].data() ? std::to_string(row) : "",
                 std::to_string(ranked.index), str("{:.6g}", ranked.value),
                 ranked.label.value_or("")});
    }
  }
  return table.text("  ") + more_rows(ranks.size());
}

std::string zipped_table(const Sequence& maps) {
  constexpr size_t kMostColumns = 10;
  Strings heading = to_vector<std::string>(maps[0].map().keys);
  if (heading.size() > kMostColumns) {
    heading.resize(kMostColumns);
    heading.emplace_back("...");
  }
  heading.insert(heading.begin(), "row");
  Table table("l" + std::string(heading.size() - 1, 'r'), heading);
  for (size_t row = 0; row < std::min(maps.size(), kMostRowsShown); ++row) {
    Strings cells = {std::to_string(row)};
    for (const double value : to_vector<double>(maps[row].map().values)) {
      if (cells.size() <= kMostColumns) cells.push_back(brief(value));
    }
    table.add(cells);
  }
  return table.text("  ") + more_rows(maps.size());
}

std::string summary_of(const Tensor& tensor) {
  std::string elements = str("  {}\n", first_elements(tensor, 10));
  if (!has_statistics(tensor.dtype()) || tensor.size() <= 1) return elements;
  const Statistics s(tensor);
  return str("  min {}  max {}  mean {}{}{}\n{}", brief(s.min), brief(s.max), brief(s.mean),
             s.nans > 0 ? str("  NaN {}", s.nans) : "",
             s.infinities > 0 ? str("  infinite {}", s.infinities) : "", elements);
}

std::string contents_of(const Value& value) {
  constexpr size_t kMostItems = 8;
  if (value.is_none()) return "nothing";
  if (value.is_tensor()) return str("{} {}", value.tensor(), first_elements(value.tensor(), 6));
  if (const auto* map = std::get_if<Map>(&value))
    return str("{} -> {}", first_elements(map->keys, 6), first_elements(map->values, 6));
  Strings items;
  for (const Value& item : value.sequence()) {
    if (items.size() < kMostItems)
      items.push_back(str("\n  {}: {}", items.size(), contents_of(item)));
  }
  return plural(std::ssize(value.sequence()), "item") + join(items, "");
}

std::string in_brief(const Value& value, const Ranks& ranks) {
  constexpr size_t kMostRows = 4;
  if (ranks.empty()) {
    const std::string contents = value.is_tensor()
                                     ? first_elements(value.tensor(), 6)
                                     : contents_of(is_zipped(value) ? value.sequence()[0] : value);
    return contents.substr(0, contents.find('\n'));
  }
  Strings rows;
  for (const auto& row : std::span(ranks).first(std::min(ranks.size(), kMostRows))) {
    Strings parts;
    for (const Ranked& ranked : row)
      parts.push_back(str("{} ({})", printable(ranked.label.value_or(std::to_string(ranked.index))),
                          brief(ranked.value)));
    rows.push_back(join(parts, ", "));
  }
  return join(rows, "; ") + (ranks.size() > kMostRows ? "; ..." : "");
}

}  // namespace

Report report_outputs(std::span<const NamedValue> outputs, const Ranking& ranking) {
  std::string text;
  Json list = Json::array();
  for (const NamedValue& output : outputs) {
    const Value& value = output.value;
    Json& fields = list.emplace_back(describe(output));
    const Ranks ranks = ranking.of(value);
    for (const auto& row : ranks) {
      Json& best = fields["top"].emplace_back(Json::array());
      for (const Ranked& ranked : row) best.push_back(describe(ranked));
    }
    text += str("{}: {}\n", printable(output.name), type_of(value));
    if (!ranks.empty()) {
      text += rank_table(ranks);
    } else if (is_zipped(value)) {
      text += zipped_table(value.sequence());
    } else {
      text += value.is_tensor() ? summary_of(value.tensor()) : str("  {}\n", contents_of(value));
    }
  }
  return make_report(text, {{"outputs", list}});
}

std::string outputs_in_brief(std::span<const NamedValue> outputs, const Ranking& ranking,
                             Json& fields) {
  Strings parts;
  Json& list = fields["outputs"] = Json::array();
  for (const NamedValue& output : outputs) {
    Json& entry = list.emplace_back(describe(output));
    const Ranks ranks = ranking.of(output.value);
    for (size_t row = 0; row < ranks.size(); ++row) {
      for (const Ranked& ranked : ranks[row])
        entry["top"].emplace_back(describe(ranked))["row"] = row;
    }
    parts.push_back((outputs.size() > 1 ? printable(output.name) + " " : "") +
                    in_brief(output.value, ranks));
  }
  return join(parts, "  ");
}

Report summarise(const std::vector<NamedValue>& values, int top) {
  return report_outputs(values, {top});
}

}  // namespace onnxkit
