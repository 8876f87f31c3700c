#include "reports/values.hpp"

#include <cmath>

#include "core/text.hpp"
#include "graph/weights.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"

namespace onnxkit {

std::string brief(double number) { return std::isnan(number) ? "-" : str("{:.4g}", number); }

void add_statistics(const Statistics& s, Json& fields) {
  fields.update({{"min", s.min},
                 {"max", s.max},
                 {"mean", s.mean},
                 {"zeros", s.zeros},
                 {"nans", s.nans},
                 {"infinities", s.infinities}});
}

std::string weight_table(const Module& module, Json& rows) {
  Table table("ntrrrrr", {"Weight", "Type", "Min", "Max", "Mean", "Zeros", "NaN or inf"});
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

}  // namespace onnxkit
