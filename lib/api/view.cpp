#include "onnxkit/view.hpp"

#include "api/state.hpp"
#include "core/text.hpp"
#include "drawing/page.hpp"
#include "onnxkit/analyse.hpp"
#include "reports/json.hpp"

namespace onnxkit {
namespace {

void add_times(const Model& model, const ViewOptions& options, PageSettings& settings) {
  const Json timed = Json::parse(bench(model, {.session = options.session,
                                               .inputs = read_inputs(model, options.files),
                                               .profile = true})
                                     .json);
  for (const Json& step : timed["nodes"]) {
    Mark& mark = settings.marks[step["name"]];
    mark.milliseconds = mark.milliseconds.value_or(0) + step["ms"].get<double>();
    mark.kernel = step["kernel"];
  }
  settings.facts.emplace_back(
      "Time",
      str("{:.4g} ms on {}. A fused step counts for the node that it is named after.",
          timed["median_ms"].get<double>(), plural(timed["threads"].get<int64_t>(), "thread")));
}

}  // namespace

void require_page_path(const Path& path) {
  if (extension_of(path) != ".html" && extension_of(path) != ".htm")
    throw Error(str("the kind of output file {} is not known", file_label(path)), "name it .html");
}

Report view(const Path& model, const Path& page, const ViewOptions& options) {
  require_page_path(page);
  std::vector<Error> flaws;
  const Model loaded = load_model(read_model_file(model), model, &flaws).with_sizes(options.sizes);
  PageSettings settings{.title = model.filename()};
  for (const Error& flaw : flaws) settings.problems.emplace_back(flaw.what());
  if (options.profile && !flaws.empty())
    throw Error(flaws[0].what(), "without --profile, the model can still be viewed");
  if (options.profile) add_times(loaded, options, settings);
  const std::string text = page_of(loaded.state().module.clone(), settings);
  write_file(page, text);
  return make_report(str("Wrote {}: {}\n", file_label(page), in_bytes(std::ssize(text))),
                     {{"output", page.string()}, {"bytes", text.size()}});
}

}  // namespace onnxkit
