#include "api/written_models.hpp"
#include "core/cast.hpp"
#include "core/text.hpp"
#include "formats/archives.hpp"
#include "graph/edit.hpp"
#include "graph/input_axes.hpp"
#include "graph/weights.hpp"
#include "lowering/widen_halves.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/fixed_sizes.hpp"
#include "passes/functions.hpp"
#include "passes/private_operators/standardise.hpp"
#include "passes/repair.hpp"
#include "passes/simplify.hpp"
#include "passes/storage.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "verify/statistics.hpp"
#include "verify/verifier.hpp"

namespace onnxkit {
namespace {

/// A file's size with that of its external data, which the weights stand in for.
int64_t size_on_disk(int64_t file_bytes, const Module& module, bool is_native) {
  return is_native || file_bytes >= weight_bytes(module) / 2 ? file_bytes
                                                             : file_bytes + weight_bytes(module);
}

/// One run of simplify or convert.
class Rewrite {
 public:
  Rewrite(const Model& model, const Path& path, const VerifyOptions& options)
      : module(checked_module(model)),
        verifier(model.state().module, options),
        model_(model),
        path_(path) {
    if (const auto& before = model.state().before_rebatching)
      verifier.verify_new_batch(before->module);
    require_valid(module);
    for (const FixedSize& size : sizes_fixed_inside(module))
      note("{}; if it is a batch size, --input-shape with a name there opens it", size);
    if (const Strings stale = stale_shapes(*module.graph); !stale.empty()) {
      warn("replacing {} in the file; for one, {}", plural(std::ssize(stale), "stale declaration"),
           stale.front());
    }
  }

  Module module;
  Verifier verifier;

  void simplify(const Strings& skip) {
    // Only the model's own functions: ONNX's are operators that every runtime has.
    inline_functions(module, Inlining::Local);
    repair(module);
    const Module before = module.clone();
    changes_ = onnxkit::simplify(module, {.keeps_origins = is_native(), .skip = skip});
    const bool trusts_names = !is_native() && try_trusting_names(before, skip);
    const auto why = verifier.mismatch(module);
    if (!why || verifier.excuse_as_noise()) return;
    Module again = before.clone();
    onnxkit::simplify(
        again,
        {.trusts_names = trusts_names, .skip = skip, .after_pass = [&](std::string_view pass) {
           if (const auto found = verifier.mismatch(again))
             throw Error(
                 str("the pass '{}' changes {}", pass, *found),
                 str("this is a fault in onnxkit; leave the pass out with simplify --skip {}",
                     pass));
         }});
    fail("simplifying changes {}", *why);
  }

  void require_same(std::string_view step) {
    const auto why = verifier.mismatch(module);
    if (why && !verifier.excuse_as_noise()) fail("{} changes the result: {}", step, *why);
  }

  Report write(bool with_external_data = false) {
    const Path& path = path_;

    Json fields = {{"output", path.string()}};
    const std::string verdict = describe_verdict(verifier.conclude(), fields);
    write_model(module, path, with_external_data);
    const Model::State& source = model_.state();
    std::error_code error;
    const auto written = static_cast<int64_t>(std::filesystem::file_size(path, error));
    const int64_t before = size_on_disk(source.file_bytes, source.module, source.is_native);
    const int64_t after = size_on_disk(error ? 0 : written, module, is_native());
    const int64_t nodes_before =
        count_nodes(source.before_rebatching ? source.before_rebatching->module : source.module);
    fields.update({{"nodes_before", nodes_before},
                   {"nodes_after", count_nodes(module)},
                   {"bytes_before", before},
                   {"bytes_after", after},
                   {"changes", Json::object_t(changes_.begin(), changes_.end())}});
    return make_report(
        str("Wrote {}: {} -> {}, {} -> {}\n{}", file_label(path), in_bytes(before), in_bytes(after),
            with_commas(nodes_before), plural(count_nodes(module), "node"), verdict),
        fields);
  }

 private:
  bool is_native() const { return extension_of(path_) == ".okm"; }

  /// Takes sizes of one name as equal if that gives a smaller graph. A .okm file has no need to,
  /// since it is simplified again for the inputs at hand when it runs.
  bool try_trusting_names(const Module& before, const Strings& skip) {
    const auto is_shared = [](const auto& entry) { return entry.second.size() > 1; };
    if (std::ranges::none_of(axes_by_name(*before.graph), is_shared)) return false;
    Module trusting = before.clone();
    if (!infer(trusting).problems.empty()) return false;
    Changes changes = onnxkit::simplify(trusting, {.trusts_names = true, .skip = skip});
    if (count_nodes(trusting) >= count_nodes(module)) return false;
    module = std::move(trusting);
    changes_ = std::move(changes);
    return true;
  }

  const Model& model_;
  const Path& path_;
  Changes changes_;
};

std::string operator_changes(const Module& before, const Module& after) {
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for_each_node(*before.graph, [&](const Node& node) { ++counts[node.op].first; });
  for_each_node(*after.graph, [&](const Node& node) { ++counts[node.op].second; });
  std::erase_if(counts,
                [](const auto& entry) { return entry.second.first == entry.second.second; });
  Table table("lrr", {"Operator", "Before", "After"});
  for (const auto& [op, count] : counts)
    table.add({op, with_commas(count.first), with_commas(count.second)});
  return counts.empty() ? "" : table.text() + "\n";
}

Report write_weights(const Model& model, const Path& path, std::optional<WeightStorage> storage) {
  if (storage >= WeightStorage::Int8)
    throw Error("integer weights need their scales, which a file of weights alone has no place for",
                "write a .okm or a .onnx file");
  const DType narrow = storage == WeightStorage::F16 ? DType::Float16 : DType::BFloat16;
  NamedWeights weights;
  std::set<std::string> taken;
  if (extension_of(path) != ".npz") taken.emplace(kSafetensorsMetadata);
  for_each_weight(model.state().module, [&](const std::string& name, const Weight& weight) {
    std::string unique = name;
    for (int suffix = 2; !taken.insert(unique).second; ++suffix)
      unique = str("{}_{}", name, suffix);
    const auto fits = [&] {
      const Statistics s(weight.load());
      return narrow != DType::Float16 || !(std::max(-s.min, s.max) > 65504);
    };
    const bool narrows = storage > WeightStorage::F32 && weight.dtype() == DType::Float32 && fits();
    weights.emplace_back(unique, narrows
                                     ? Weight::computed(narrow, weight.shape(),
                                                        [=] { return cast(weight.load(), narrow); })
                                     : weight);
  });
  (extension_of(path) == ".npz" ? write_npz : write_safetensors)(weights, path);
  return make_report(str("Wrote {}: {}\n", file_label(path), plural(std::ssize(weights), "weight")),
                     {{"output", path.string()}, {"weights", weights.size()}});
}

void change_opset(Rewrite& rewrite, int64_t opset) {
  move_to_opset(rewrite.module, opset);
  rewrite.require_same("converting the opset");
}

void make_standard(Rewrite& rewrite, int64_t wanted_opset) {
  Module& module = rewrite.module;
  if (const auto need = spell_out_private_operators(module)) {
    const auto place = [&] { return str("{} needs opset {}", need->node, need->opset); };
    with_context(place, [&] {
      require(wanted_opset == 0 || wanted_opset >= need->opset, "it cannot be written in opset {}",
              wanted_opset);
      change_opset(rewrite, need->opset);
    });
    note("{}, so the model moves up to it", place());
    spell_out_private_operators(module);
  }
  require_standard(module);
}

void convert_graph(Rewrite& rewrite, const ConvertOptions& options, bool is_native) {
  Module& module = rewrite.module;
  if (options.standard) make_standard(rewrite, options.opset);
  // Older opsets want constants where exporters often compute them.
  const auto own = module.opsets.find("");
  if (options.simplify && options.opset != 0 && own != module.opsets.end() &&
      options.opset < own->second)
    rewrite.simplify({"compounds"});
  if (options.opset != 0) change_opset(rewrite, options.opset);
  // Expanding ONNX's functions now spares each later run the set-up of their registry.
  if (is_native) inline_functions(module, Inlining::Storable);
  remove_dead_code(*module.graph);
  if (options.simplify) {
    rewrite.simplify({});
  } else {
    rewrite.require_same("converting");
  }
  infer(module);
  declare_shapes(*module.graph);
}

/// Only float32 tensors have a packed form. So a 16-bit model is stored as the fast path runs it:
/// with float32 arithmetic between inputs and outputs that keep their types.
void widen_for_packing(Module& module) {
  if (!has_half_matrices(module)) return;
  widen_halves(module);
  infer(module);
  declare_shapes(*module.graph);
}

}  // namespace

Report simplify(const Model& model, const Path& path, const SimplifyOptions& options) {
  require_model_path(path);
  return in_model(model, [&] {
    Rewrite rewrite(model, path, options.verify);
    const int64_t defaults =
        std::ranges::count_if(rewrite.module.graph->inputs,
                              [](const Edge* input) { return input->default_value.has_value(); });
    if (options.freeze_defaults) {
      freeze_defaults(*rewrite.module.graph);
    } else if (defaults > 0) {
      note("{} can be overridden, and so cannot be folded; --freeze-defaults makes them constants",
           plural(defaults, "default"));
    }
    rewrite.simplify(options.skip);
    declare_shapes(*rewrite.module.graph);
    Report report = rewrite.write();
    report.text.insert(0, operator_changes(model.state().module, rewrite.module));
    return report;
  });
}

Report convert(const Model& model, const Path& path, const ConvertOptions& options) {
  const std::string extension = extension_of(path);
  if (extension == ".safetensors" || extension == ".npz")
    return in_model(model, [&] { return write_weights(model, path, options.weights); });
  require_model_path(path, ", or .safetensors or .npz for the weights alone");
  require(!options.external_data || extension == ".onnx", "only a .onnx file has external data");
  const auto encoding =
      options.weights ? std::optional(static_cast<Encoding>(*options.weights)) : std::nullopt;
  const bool lossy = encoding > Encoding::Float32;
  return in_model(model, [&] {
    Rewrite rewrite(model, path, options.verify);
    convert_graph(rewrite, options, extension == ".okm");
    if (extension == ".okm") {
      if (encoding >= Encoding::Int8) widen_for_packing(rewrite.module);
      pack_weights(rewrite.module, encoding);
    } else if (lossy) {
      narrow_weights(rewrite.module, *encoding);
    }
    if (lossy) rewrite.verifier.measure(rewrite.module, options.min_cosine);
    return rewrite.write(options.external_data);
  });
}

}  // namespace onnxkit
