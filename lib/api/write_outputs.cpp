#include "api/state.hpp"
#include "core/text.hpp"
#include "formats/archives.hpp"
#include "formats/npy.hpp"
#include "formats/onnx/values.hpp"
#include "onnxkit/files.hpp"

namespace onnxkit {
namespace {

const Tensor& tensor_of(const NamedValue& output) {
  if (!output.value.is_tensor())
    throw Error(str("output {} is {}, which only a .pb file can hold", quote(output.name),
                    type_of(output.value)),
                "use --format pb");
  return output.value.tensor();
}

using TypesByName = std::map<std::string_view, const Type*>;

TypesByName declared_types(const Model& model) {
  TypesByName types;
  for (const Output& output : model.state().module.graph->outputs)
    types.emplace(output.name, &output.declared.type);
  return types;
}

std::string serialise(const TypesByName& types, const NamedValue& output, TensorFormat format) {
  if (format == TensorFormat::Npy) return write_npy(tensor_of(output));
  const auto found = types.find(output.name);
  return write_onnx_value(output, found != types.end() ? *found->second : Type{});
}

/// Safe on any file system, also one that ignores case.
std::string file_stem(const std::string& name, std::set<std::string>& taken) {
  std::string stem = name.substr(0, 120);
  std::ranges::replace_if(
      stem, [](char c) { return !is_identifier(std::string{'_', c}) && c != '.' && c != '-'; },
      '_');
  stem.erase(0, stem.find_first_not_of("._-"));
  if (stem.empty()) stem = "output";
  std::string unique = stem;
  for (int suffix = 2; !taken.insert(lower_case(unique)).second; ++suffix)
    unique = str("{}_{}", stem, suffix);
  return unique;
}

void write_folder(const Model& model, const std::vector<NamedValue>& outputs, const Path& folder,
                  TensorFormat format) {
  make_folder(folder);
  const TypesByName types = declared_types(model);
  // None takes its name until all are written.
  std::list<AtomicFile> files;
  std::set<std::string> taken;
  for (const NamedValue& output : outputs) {
    const std::string name = format == TensorFormat::Pb ? str("output_{}.pb", files.size())
                                                        : file_stem(output.name, taken) + ".npy";
    files.emplace_back(folder / name).write(serialise(types, output, format));
  }
  for (AtomicFile& file : files) file.commit();
}

}  // namespace

void write_outputs(const Model& model, const std::vector<NamedValue>& outputs, const Path& path,
                   TensorFormat format) {
  std::error_code ignored;
  if (!path.has_filename() || std::filesystem::is_directory(path, ignored))
    return write_folder(model, outputs, path, format);
  const std::string extension = extension_of(path);
  if (extension == ".npz" || extension == ".safetensors") {
    NamedWeights tensors;
    for (const NamedValue& output : outputs) tensors.emplace_back(output.name, tensor_of(output));
    if (extension == ".npz") return write_npz(tensors, path);
    return write_safetensors(tensors, path);
  }
  if (extension != ".npy" && extension != ".pb") {
    throw Error(str("the kind of output file {} is not known", file_label(path)),
                "name it .npy, .npz, .safetensors or .pb, or end a folder's name with a slash");
  }
  if (outputs.size() != 1)
    throw Error(str("there are {}, and {} holds only one", plural(std::ssize(outputs), "output"),
                    file_label(path)),
                "write a .npz file or a folder, or pick one with --tensor");
  write_file(path, serialise(declared_types(model), outputs[0],
                             extension == ".pb" ? TensorFormat::Pb : TensorFormat::Npy));
}

}  // namespace onnxkit
