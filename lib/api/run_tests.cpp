// ONNX's test layout: a folder with model.onnx and test_data_set_N/{input,output}_K.pb.
#include "api/state.hpp"
#include "core/progress.hpp"
#include "core/text.hpp"
#include "formats/onnx/values.hpp"
#include "onnxkit/analyse.hpp"
#include "reports/json.hpp"
#include "verify/compare.hpp"

namespace onnxkit {
namespace {

namespace fs = std::filesystem;

std::vector<Path> cases_under(const Path& folder) {
  std::error_code error;
  std::set<Path> cases;
  for (fs::recursive_directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (entry->path().filename() == "model.onnx" || entry->path().filename() == "model.okm")
      cases.insert(entry->path().parent_path());
  }
  require(!error, "cannot read the folder {}: {}", file_label(folder), lower_case(error.message()));
  if (cases.empty())
    throw Error(
        str("there is no model.onnx under {}", file_label(folder)),
        "a case is a folder with model.onnx and test_data_set_0/input_0.pb, output_0.pb, ...");
  return {cases.begin(), cases.end()};
}

Strings numbered(const Path& folder, std::string_view stem) {
  Strings files;
  while (fs::exists(folder / str("{}_{}.pb", stem, files.size())))
    files.push_back(folder / str("{}_{}.pb", stem, files.size()));
  return files;
}

void run_case(const Path& folder, Tolerance tolerance, const SessionOptions& options) {
  const Model model =
      Model::load(folder / (fs::exists(folder / "model.onnx") ? "model.onnx" : "model.okm"));
  const Session session(model, options);
  std::set<Path> data_sets;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("test_data_set_"))
      data_sets.insert(entry.path());
  }
  require(!data_sets.empty(), "it has no test_data_set folder");
  for (const Path& data : data_sets) {
    with_context(
        [&] { return data.filename().string(); },
        [&] {
          const std::vector<NamedValue> outputs =
              session.run(read_numbered_inputs(model, numbered(data, "input")));
          const Strings expected = numbered(data, "output");
          require(expected.size() == outputs.size(), "the model gives {}, but {} are expected",
                  plural(std::ssize(outputs), "output"), expected.size());
          for (size_t i = 0; i < outputs.size(); ++i) {
            const Type& type = model.state().module.graph->outputs[i].declared.type;
            const auto why =
                difference(outputs[i].value,
                           read_onnx_value(read_file(expected[i]).view, type).value, tolerance);
            if (why) fail("output {}: {}", quote(outputs[i].name), *why);
          }
        });
  }
}

}  // namespace

Report run_tests(const std::vector<Path>& folders, const Tolerances& tolerances,
                 const SessionOptions& options) {
  std::vector<Path> cases;
  for (const Path& folder : folders)
    std::ranges::copy(cases_under(folder), std::back_inserter(cases));
  const Tolerance tolerance{tolerances.rtol.value_or(Tolerance{}.relative),
                            tolerances.atol.value_or(Tolerance{}.absolute)};
  Progress progress("testing", std::ssize(cases));
  std::string text;
  Json results = Json::array();
  size_t passed = 0;
  for (const Path& folder : cases) {
    Json message;
    const size_t before = passed;
    try {
      run_case(folder, tolerance, options);
      ++passed;
    } catch (const Error& error) {
      message = error.what();
      text += str("FAIL {}: {}\n", file_label(folder), std::string(error.what()));
    }
    results.push_back(
        {{"case", folder.string()}, {"passed", passed > before}, {"message", message}});
    progress.advance(1);
  }
  return make_report(str("{}{} of {} passed.\n", text, passed, cases.size()),
                     {{"passed", passed}, {"failed", cases.size() - passed}, {"cases", results}},
                     passed == cases.size());
}

}  // namespace onnxkit
