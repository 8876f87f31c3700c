#include "api/state.hpp"
#include "codegen/cpp_project.hpp"
#include "core/text.hpp"
#include "formats/checksum.hpp"
#include "formats/okm.hpp"
#include "onnxkit/rewrite.hpp"
#include "passes/functions.hpp"
#include "passes/simplify.hpp"
#include "passes/storage.hpp"
#include "passes/validate.hpp"
#include "reports/json.hpp"

namespace onnxkit {
namespace {

/// Holds a line for each file as it was generated, which is how an edit is noticed.
constexpr const char* kRecord = ".generated";

std::string record_of(const Path& path) {
  const Bytes content = read_file(path);
  return str("{:016x} {}\n", checksum_of(content.view), path.filename().string());
}

void refuse_edited(const Path& folder, const Strings& names) {
  std::error_code ignored;
  const Bytes record =
      std::filesystem::exists(folder / kRecord, ignored) ? read_file(folder / kRecord) : Bytes{};
  for (const std::string& name : names) {
    if (!std::filesystem::exists(folder / name, ignored) ||
        record.view.find(record_of(folder / name)) != std::string_view::npos)
      continue;
    throw Error(str("{} has been edited, or was not generated", file_label(folder / name)),
                "choose another folder, or replace it with --force");
  }
}

Project project_of(const Model& model, const std::string& name) {
  Module module = checked_module(model);
  inline_functions(module, Inlining::Local);
  simplify(module);
  note_assumptions(*module.graph);
  Module expanded = module.clone();
  inline_functions(expanded);
  require_supported(expanded);
  pack_weights(module, std::nullopt);
  return project_for(module, name);
}

}  // namespace

Report codegen(const Model& model, const Path& folder, const CodegenOptions& options) {
  const std::string stem = model.state().path.stem();
  const std::string fallback = stem.empty() || stem == "-" ? "model" : stem;
  const Project project = in_model(
      model, [&] { return project_of(model, options.name.empty() ? fallback : options.name); });
  Strings names = {project.weight_file};
  for (const auto& file : project.files) names.push_back(file.first);
  if (!options.force) refuse_edited(folder, names);
  make_folder(folder);
  write_okm(project.weights, folder / project.weight_file);
  for (const auto& [name, text] : project.files) write_file(folder / name, text);
  std::string record;
  for (const std::string& name : names) record += record_of(folder / name);
  write_file(folder / kRecord, record);
  return make_report(
      str("Wrote {0} to {1}\nBuild with: cmake -S {1} -B build && cmake --build build\n",
          join(names, ", "), file_label(folder)),
      {{"output", folder.string()}, {"files", names}});
}

}  // namespace onnxkit
