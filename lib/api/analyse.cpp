#include "api/samples.hpp"
#include "api/state.hpp"
#include "core/text.hpp"
#include "drawing/drawing.hpp"
#include "drawing/page.hpp"
#include "formats/model_file.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"

namespace onnxkit {

Report inspect(const Model& model, const InspectOptions& options) {
  const Model::State& state = model.state();
  const std::string source =
      state.path.empty() ? ""
                         : str("{} ({}, {})", file_label(state.path),
                               state.is_native ? "onnxkit" : "ONNX", in_bytes(state.file_bytes));
  return in_model(model, [&] { return inspect_module(state.module.clone(), source, options); });
}

Report inspect_plan(const Model& model, const SessionOptions& options) {
  return in_model(model,
                  [&] { return plan_report(checked_module(model), execution_for(options)); });
}

Report check(const Path& path, const InputSizes& sizes) {
  std::vector<Error> flaws;
  std::optional<Model> model;
  Bytes file;
  try {
    file = read_model_file(path);
    model = load_model(file, path, &flaws);
  } catch (const Error& error) {
    flaws.push_back(error);
  }
  std::vector<Problem> problems;
  for (const Error& flaw : flaws)
    problems.push_back(
        {true, flaw.what(), flaw.hint().empty() ? "export the model again" : flaw.hint()});
  if (model)
    std::ranges::copy(problems_of(model->with_sizes(sizes).state().module.clone()),
                      std::back_inserter(problems));
  // A second opinion, for what onnxkit's reader takes in its stride.
  if (const auto complaint = problems.empty() ? complaint_about(file) : std::nullopt)
    problems.push_back({false, "ONNX's checker refuses the file: " + *complaint,
                        "simplify writes it anew, which mends most such faults"});
  return report_problems(problems);
}

Report list_operators() { return operator_report(); }

std::string draw(const Model& model, const DrawOptions& options) {
  return in_model(model, [&] { return draw_module(model.state().module.clone(), options); });
}

void draw(const Model& model, const Path& path, const DrawOptions& options) {
  const std::string extension = extension_of(path);
  if (extension == ".dot" || extension == ".gv") return write_file(path, draw(model, options));
  if (extension != ".svg" && extension != ".png" && extension != ".pdf") {
    throw Error(str("the kind of picture {} is not known", file_label(path)),
                "name it .svg, .png, .pdf or .dot");
  }
  write_file(path, render(draw(model, options), extension.substr(1)));
}

namespace {

Report compare(const Model& a, const Model& b, const DiffOptions& options, MarkedModule* marked) {
  if (!options.run && options.each.empty())
    return diff_modules(a.state().module.clone(), b.state().module.clone(), std::nullopt, marked);
  Trial trial{.tolerances = options.tolerances};
  if (options.each.empty()) {
    trial.samples.push_back({.label = options.inputs.empty() ? "seeded inputs" : "the given inputs",
                             .read = [&] { return options.inputs; }});
  } else {
    require(options.inputs.empty(), "the inputs that go with a folder must be given as files");
    trial.samples = samples_in(a, options.each, options.reading, options.shared_files);
  }
  if (options.session) trial.execution = execution_for(*options.session);
  const auto module_of = [&](const Model& model) {
    return options.session ? in_model(model, [&] { return checked_module(model); })
                           : model.state().module.clone();
  };
  return diff_modules(module_of(a), module_of(b), trial, marked);
}

}  // namespace

Report diff(const Model& a, const Model& b, const DiffOptions& options) {
  if (options.page.empty()) return compare(a, b, options, nullptr);
  require_page_path(options.page);
  MarkedModule marked;
  Report report = compare(a, b, options, &marked);
  PageSettings settings{.title = str("{} → {}", a.state().path.filename().string(),
                                     b.state().path.filename().string()),
                        .marks = std::move(marked.marks)};
  const Json fields = Json::parse(report.json);
  for (const Json& row : fields["differences"]) {
    if (row["kind"] != "node" && row["kind"] != "weight")
      settings.facts.emplace_back(
          str("{} {}", row["change"].get<std::string>(), row["kind"].get<std::string>()),
          str("{}: {}", row["name"].get<std::string>(), row["detail"].get<std::string>()));
  }
  if (fields.contains("samples"))
    settings.facts.emplace_back("Outputs", report.ok ? "agree" : "differ");
  write_file(options.page, page_of(std::move(marked.module), settings));
  return report;
}

Report find_nan(const Model& model, const std::vector<NamedValue>& inputs,
                const SessionOptions& options) {
  return in_model(model, [&] {
    return trace_non_finite(checked_module(model), inputs, execution_for(options));
  });
}

Report bench(const Model& model, const BenchOptions& options) {
  return in_model(model, [&] {
    return bench_module(checked_module(model), execution_for(options.session), options);
  });
}

}  // namespace onnxkit
