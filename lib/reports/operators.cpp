#include "core/text.hpp"
#include "formats/onnx/schema.hpp"
#include "ops/table.hpp"
#include "passes/definitions/define.hpp"
#include "passes/private_operators/translate.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"

namespace onnxkit {
namespace {

struct Row {
  std::string name, family;
  int64_t first, last;
  /// Empty for a function, which takes what its parts take.
  Strings types{};
  std::string short_types;
};

std::string abbreviate(TypeSet types) {
  constexpr auto kGroups = std::to_array<std::pair<const char*, TypeSet>>(
      {{"any", kAnyType},
       {"numbers", kNumbers},
       {"floats", kFloats},
       {"integers", kIntegers},
       {"signed integers", kSigned},
       {"floats of 8 bits or less", kTinyFloats},
       {"integers of 4 bits or less", kTinyIntegers}});
  Strings words;
  for (const auto& [word, group] : kGroups) {
    if ((types.bits & group.bits) != group.bits) continue;
    words.emplace_back(word);
    types.bits &= ~group.bits;
  }
  for (int i = 1; i < kDTypeCount; ++i) {
    if (types.contains(static_cast<DType>(i))) words.emplace_back(to_string(static_cast<DType>(i)));
  }
  return join(words, ", ");
}

std::vector<Row> supported(Strings& missing) {
  std::vector<Row> rows;
  for (const std::string& name : standard_operators()) {
    const Operator* op = find_operator(name);
    if (op == nullptr && !has_definition(name) &&
        !std::ranges::all_of(versions_of(name), &Schema::is_function)) {
      missing.push_back(name);
      continue;
    }
    Row row{.name = name,
            .family = "function",
            .first = versions_of(name).front().since,
            .last = *newest_opset(domain_of(name)),
            .short_types = "as its parts"};
    if (op != nullptr) {
      row.family = op->family;
      row.first = std::max(row.first, op->since);
      row.short_types = abbreviate(op->types);
      for (int i = 1; i < kDTypeCount; ++i) {
        if (op->types.contains(static_cast<DType>(i)))
          row.types.emplace_back(to_string(static_cast<DType>(i)));
      }
    }
    rows.push_back(row);
  }
  return rows;
}

}  // namespace

Report operator_report() {
  Table table("llll", {"Operator", "Opsets", "Family", "Types of the first input"});
  Json list = Json::array();
  Strings missing;
  for (const Row& row : supported(missing)) {
    table.add({row.name, str("{}-{}", row.first, row.last), row.family, row.short_types});
    list.push_back({{"name", row.name},
                    {"first_opset", row.first},
                    {"last_opset", row.last},
                    {"family", row.family},
                    {"types", row.types.empty() ? Json() : Json(row.types)}});
  }
  const Strings translated = private_operator_names();
  return make_report(
      str("{}\n{} supported; not supported: {}\n\nPrivate operators that are supported:\n  {}\n",
          table.text(), list.size(), join(missing, ", "), join(translated, "\n  ")),
      {{"operators", list}, {"unsupported", missing}, {"private_operators", translated}});
}

std::string operator_page() {
  Strings missing;
  const std::vector<Row> rows = supported(missing);
  std::string page = str(R"(# Operators

onnxkit runs {} standard operators. It does not run {}.
`onnxkit ops` prints this list. An operator of the family *function* is expanded into
others. This page is generated: `ONNXKIT_UPDATE=1 ./dev test` rewrites it.

| Operator | Opsets | Family | Types of the first input |
| --- | --- | --- | --- |
)",
                         rows.size(), join(missing, ", "));
  for (const Row& row : rows)
    page += str("| {} | {}-{} | {} | {} |\n", row.name, row.first, row.last, row.family,
                row.short_types);
  page += R"(
## Private operators

These operators of ONNX Runtime are translated into standard ones.
[commands.md](commands.md#private-operators) lists the forms that are refused.

)";
  for (const std::string& name : private_operator_names()) page += str("- {}\n", name);
  return page;
}

}  // namespace onnxkit
