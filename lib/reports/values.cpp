// The values of weights and of outputs.
#include <cmath>
#include <numeric>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "graph/weights.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

std::string brief(double number) { return std::isnan(number) ? "-" : str("{:.4g}", number); }

void add_statistics(const Statistics& s, Json& fields) {
  fields.update({{"min", s.min},
                 {"max", s.max},
                 {"mean", s.mean},
                 {"zeros", s.zeros},
                 {"nans", s.nans},
                 {"infinities", s.infinities}});
}

/// The largest elements along the last axis, for each position of the others.
std::string top_elements(const Tensor& tensor, int64_t top, Json& fields) {
  constexpr int64_t kMostRowsShown = 16;
  // Classifiers often end in axes of size 1.
  const auto last = std::find_if(tensor.shape().rbegin(), tensor.shape().rend(),
                                 [](int64_t size) { return size != 1; });
  const int64_t length = last == tensor.shape().rend() ? 1 : *last;
  const int64_t rows = tensor.size() / length;
  const std::vector<double> values = to_vector<double>(tensor);
  Table table("lrr", {rows > 1 ? "row" : "", "index", "value"});
  Json all = Json::array();
  Ints order(length);
  for (int64_t row = 0; row < rows; ++row) {
    const auto value = [&](int64_t i) { return values[row * length + i]; };
    const auto end = order.begin() + std::min(top, length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, end, std::greater{}, [&](int64_t i) {
      return std::pair(std::isnan(value(i)) ? -INFINITY : value(i), -i);
    });
    Json best = Json::array();
    for (auto i = order.begin(); i != end; ++i) {
      if (row < kMostRowsShown)
        table.add({rows > 1 && best.empty() ? std::to_string(row) : "", std::to_string(*i),
                   str("{:.6g}", value(*i))});
      best.push_back({{"index", *i}, {"value", value(*i)}});
    }
    all.emplace_back(best);
  }
  fields["top"] = all;
  return table.text("  ") + (rows > kMostRowsShown
                                 ? str("  ... and {} more\n", plural(rows - kMostRowsShown, "row"))
                                 : "");
}

std::string summary_of(const Tensor& tensor, int top, Json& fields) {
  std::string elements = str("  {}\n", first_elements(tensor, 10));
  if (!has_statistics(tensor.dtype()) || tensor.size() == 0) return elements;
  const Statistics s(tensor);
  add_statistics(s, fields);
  if (top > 0) return top_elements(tensor, top, fields);
  if (tensor.size() == 1) return elements;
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

}  // namespace

std::string weight_table(const Module& module, Json& rows) {
  Table table("llrrrrr", {"Weight", "Type", "Min", "Max", "Mean", "Zeros", "NaN or inf"});
  for_each_weight(module, [&](const std::string& name, const Weight& weight) {
    Json fields = describe_value(name, Fact::of(weight).type);
    Strings cells = {name, to_string(Fact::of(weight).type)};
    if (has_statistics(weight.dtype())) {
      const Statistics s(weight.load());
      add_statistics(s, fields);
      cells.insert(cells.end(), {brief(s.min), brief(s.max), brief(s.mean), with_commas(s.zeros),
                                 with_commas(s.nans + s.infinities)});
    }
    table.add(cells);
    rows.emplace_back(fields);
  });
  return table.text();
}

Report summarise(const std::vector<NamedValue>& values, int top) {
  std::string text;
  Json outputs = Json::array();
  for (const auto& [name, value] : values) {
    Json fields = describe_value(name, type_of(value));
    text += str("{}: {}\n", printable(name), type_of(value));
    text += value.is_tensor() ? summary_of(value.tensor(), top, fields)
                              : str("  {}\n", contents_of(value));
    outputs.emplace_back(fields);
  }
  return make_report(text, {{"outputs", outputs}});
}

}  // namespace onnxkit
