#include "api/run_job.hpp"
#include "core/notes_once.hpp"
#include "core/text.hpp"
#include "formats/archives.hpp"
#include "formats/npy.hpp"
#include "formats/onnx/values.hpp"
#include "media/pictures/codecs.hpp"
#include "media/pictures/picture.hpp"
#include "media/sound/sound.hpp"

namespace onnxkit {
namespace {

/// In the order of TensorFormat.
constexpr std::array<std::string_view, 4> kExtensions = {".npy", ".pb", ".png", ".wav"};

const Tensor& tensor_of(const NamedValue& output) {
  if (!output.value.is_tensor())
    throw Error(
        str("output {} is {}, which this kind of file cannot hold", quote(output.name),
            type_of(output.value)),
        is_zipped(output.value) ? "write a .csv file, or use --format pb" : "use --format pb");
  return output.value.tensor();
}

using TypesByName = std::map<std::string_view, const Type*>;

TypesByName declared_types(const Model& model) {
  TypesByName types;
  for (const Output& output : model.state().module.graph->outputs)
    types.emplace(output.name, &output.declared.type);
  return types;
}

std::string serialise(const TypesByName& types, const NamedValue& output, TensorFormat format,
                      int rate) {
  if (format == TensorFormat::Pb) {
    const auto found = types.find(output.name);
    return write_onnx_value(output, found != types.end() ? *found->second : Type{});
  }
  const Tensor& tensor = tensor_of(output);
  if (format == TensorFormat::Npy) return write_npy(tensor);
  if (format == TensorFormat::Wav && rate <= 0)
    throw Error("the rate of the sound to write is not known", "give it with --rate");
  return with_context([&] { return "output " + quote(output.name); },
                      [&] {
                        return format == TensorFormat::Png ? write_png(picture_in(tensor))
                                                           : write_wav(sound_in(tensor, rate));
                      });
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
                  TensorFormat format, int rate) {
  // Files take their names only when all are written, as far as a process may keep them open.
  constexpr size_t kMostOpen = 64;
  if (format != TensorFormat::Pb) std::ranges::for_each(outputs, tensor_of);
  make_folder(folder);
  const TypesByName types = declared_types(model);
  std::list<AtomicFile> files;
  std::set<std::string> taken;
  NotesOnce notes;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string stem =
        format == TensorFormat::Pb ? str("output_{}", i) : file_stem(outputs[i].name, taken);
    files.emplace_back(folder / str("{}{}", stem, extension_for(format)))
        .write(serialise(types, outputs[i], format, rate));
    if (files.size() < kMostOpen && i + 1 < outputs.size()) continue;
    for (; !files.empty(); files.pop_front())
      notes.say(hold_notes([&] { files.front().commit(); }));
  }
}

}  // namespace

std::string_view extension_for(TensorFormat format) {
  return kExtensions.at(static_cast<size_t>(format));
}

void write_outputs(const Model& model, const std::vector<NamedValue>& outputs, const Path& path,
                   TensorFormat format, int rate) {
  std::error_code ignored;
  if (!path.has_filename() || std::filesystem::is_directory(path, ignored))
    return write_folder(model, outputs, path, format, rate);
  if (is_table_path(path)) {
    const auto [header, lines] = output_rows(outputs, common_rows(outputs), {}, path);
    return write_file(path, header + lines);
  }
  const std::string extension = extension_of(path);
  if (extension == ".npz" || extension == ".safetensors") {
    NamedWeights tensors;
    for (const NamedValue& output : outputs) tensors.emplace_back(output.name, tensor_of(output));
    if (extension == ".npz") return write_npz(tensors, path);
    return write_safetensors(tensors, path);
  }
  const auto* const known = std::ranges::find(kExtensions, extension);
  if (known == kExtensions.end()) {
    throw Error(str("the kind of output file {} is not known", file_label(path)),
                "name it .npy, .npz, .safetensors, .pb, .csv, .tsv, .png or .wav, or end a "
                "folder's name with a slash");
  }
  if (outputs.size() != 1)
    throw Error(str("there are {}, and {} holds only one", plural(std::ssize(outputs), "output"),
                    file_label(path)),
                "write a .npz file or a folder, or pick one with --tensor");
  write_file(path, serialise(declared_types(model), outputs[0],
                             static_cast<TensorFormat>(known - kExtensions.begin()), rate));
}

}  // namespace onnxkit
