#include "api/input_reader.hpp"
#include "api/run_job.hpp"
#include "core/text.hpp"
#include "onnxkit/analyse.hpp"
#include "ops/joining.hpp"
#include "passes/independent_rows.hpp"
#include "reports/json.hpp"
#include "reports/outputs.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

int64_t rows_per_portion(const Model& model, const Feed& feed) {
  constexpr int64_t kCells = 1 << 16;
  constexpr int64_t kMostRows = 2048;
  if (feed.tables.size() != 1) return kAllRows;
  Feed::Table trial = feed.tables[0];
  if (const auto fixed = trial.reader.rows_per_run()) return *fixed;
  const int64_t rows =
      std::clamp<int64_t>(kCells / std::ssize(trial.reader.layout().names), 2, kMostRows);
  std::vector<NamedValue> first;
  trial.read(rows, first);
  const auto has_rows_first = [&](const NamedValue& input) {
    return input.value.tensor().shape()[0] == rows;
  };
  const bool may_split = !trial.reader.is_done() && std::ranges::all_of(first, has_rows_first) &&
                         has_independent_rows(model.state().module.clone(), first, feed.values);
  return may_split ? rows : kAllRows;
}

/// Parts that have an axis for the rows are joined along it. Others get one.
Value joined(const Sequence& parts, int64_t rows) {
  if (parts[0].is_tensor()) {
    const Shape& shape = parts[0].tensor().shape();
    return join_tensors(parts, 0, /*stacks=*/shape.empty() || shape[0] != rows);
  }
  if (!std::holds_alternative<Sequence>(parts[0])) return parts;
  Sequence items;
  for (const Value& part : parts) std::ranges::copy(part.sequence(), std::back_inserter(items));
  return items;
}

Report run_into_table(const Model& model, const Session& session, Feed feed,
                      const RunOptions& options) {
  const Ranking ranking = ranking_for(model, options);
  TableFile table(options.output);
  int64_t written = 0;
  run_in_portions(model, session, std::move(feed), [&](const auto& outputs, int64_t given) {
    require_labels_fit(outputs, ranking, options);
    const int64_t rows = given == 0 || given == common_rows(outputs) ? common_rows(outputs) : 1;
    table.add(output_rows(outputs, rows, ranking, options.output));
    written += rows;
  });
  table.commit();
  return make_report("", {{"output", options.output.string()}, {"rows", written}});
}

}  // namespace

Ranking ranking_for(const Model& model, const RunOptions& options) {
  constexpr int kUsualCount = 5;
  if (!options.labels.empty()) {
    const bool only_names_columns = options.top == 0 && is_table_path(options.output);
    return {options.top > 0 || only_names_columns ? options.top : kUsualCount,
            Labels(options.labels)};
  }
  const auto config =
      options.top > 0 ? file_beside(model.state().path, "config.json") : std::nullopt;
  return {options.top, config ? Labels(*config) : Labels()};
}

void require_labels_fit(std::span<const NamedValue> outputs, const Ranking& ranking,
                        const RunOptions& options) {
  if (options.labels.empty()) return;
  Strings counts;
  for (const auto& [name, value] : outputs) {
    if (!value.is_tensor() && !is_zipped(value)) continue;
    const int64_t classes =
        value.is_tensor() ? class_count(value.tensor()) : value.sequence()[0].map().keys.size();
    if (ranking.labels.for_classes(classes) != nullptr) return;
    counts.push_back(str("output {} has {}", quote(name), plural(classes, "value")));
  }
  throw Error(str("{} has {}, but {}", file_label(options.labels),
                  plural(ranking.labels.size(), "label"), join(counts, " and ")),
              "it needs one line for each class, and no heading");
}

void run_in_portions(const Model& model, const Session& session, Feed feed,
                     FunctionRef<void(std::vector<NamedValue>, int64_t)> take) {
  const int64_t most = rows_per_portion(model, feed);
  do {
    std::vector<NamedValue> inputs = feed.values;
    int64_t rows = 0;
    for (Feed::Table& table : feed.tables) rows = table.read(most, inputs);
    take(session.run(inputs), rows);
  } while (!feed.tables.empty() && !feed.tables[0].reader.is_done());
}

std::vector<NamedValue> run_whole(const Model& model, const Session& session, Feed feed) {
  std::vector<NamedValue> outputs;
  std::vector<Sequence> parts;
  int64_t rows_each = 0;
  run_in_portions(model, session, std::move(feed),
                  [&](std::vector<NamedValue> portion, int64_t rows) {
                    outputs = std::move(portion);
                    parts.resize(outputs.size());
                    for (size_t i = 0; i < parts.size(); ++i)
                      parts[i].push_back(std::move(outputs[i].value));
                    rows_each = std::max(rows_each, rows);
                  });
  for (size_t i = 0; i < parts.size(); ++i)
    outputs[i].value = parts[i].size() == 1 ? std::move(parts[i][0]) : joined(parts[i], rows_each);
  return outputs;
}

void TableFile::add(const OutputRows& rows) {
  require(fits(rows), "the outputs change their size from row to row, so they make no table");
  if (header_.empty()) file_.write(header_ = rows.header);
  file_.write(rows.lines);
}

Report run_files(const Model& model, const RunOptions& options) {
  if (!options.each.empty()) return run_each(model, options);
  require(options.carry.empty(), "a value can be carried only through a folder");
  SessionOptions once = options.session;
  once.single_run = true;
  if (options.find_nan)
    return find_nan(model, read_inputs(model, options.files, options.inputs), once);
  const Session session(model, once);
  Feed feed = InputReader(model, options.files, options.inputs).read();
  if (is_table_path(options.output))
    return run_into_table(model, session, std::move(feed), options);
  const Ranking ranking = ranking_for(model, options);
  const int rate = feed.rate != 0 ? feed.rate : options.inputs.rate;
  const std::vector<NamedValue> outputs = run_whole(model, session, std::move(feed));
  require_labels_fit(outputs, ranking, options);
  if (!options.output.empty()) write_outputs(model, outputs, options.output, options.format, rate);
  Report report = report_outputs(outputs, ranking);
  if (!options.output.empty() && ranking.count == 0) report.text.clear();
  return report;
}

}  // namespace onnxkit
