#include "api/state.hpp"
#include "core/text.hpp"
#include "formats/model_file.hpp"
#include "formats/okm.hpp"
#include "formats/onnx/type_names.hpp"
#include "graph/input_axes.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/validate.hpp"

namespace onnxkit {
namespace {

Port port_of(const std::string& name, const Type& type, const Type& declared, bool has_default) {
  Port port{.name = name, .dtype = type.dtype, .has_default = has_default, .type = onnx_name(type)};
  if (!type.is_tensor() || !type.shape) return port;
  const bool has_names = declared.shape && declared.shape->size() == type.shape->size();
  port.shape.emplace();
  for (const Dim& size : *type.shape) {
    const Dim& named = has_names ? declared.shape->at(port.shape->size()) : size;
    port.size_names.push_back(size.is_number() ? "" : named.name().value_or(""));
    port.shape->push_back(size.is_number() ? size.number() : -1);
  }
  return port;
}

/// What inference finds, with the gaps filled from what the file declares.
Type known_type(Type inferred, const Type& declared) {
  if (inferred.dtype == DType::Undefined) return declared;
  if (!inferred.shape) inferred.shape = declared.shape;
  return inferred;
}

}  // namespace

Model Model::load(const Path& path) { return load_model(read_model_file(path), path, nullptr); }

Model Model::from_bytes(std::string_view bytes) {
  return load_model(Bytes::of(std::string(bytes)), {}, nullptr);
}

Bytes read_model_file(const Path& path) {
  return with_context([&] { return file_label(path); }, [&] { return read_file(path); });
}

Model load_model(const Bytes& file, const Path& path, std::vector<Error>* flaws) {
  const auto read = [&] {
    return with_kind(ErrorKind::InvalidModel, [&] { return read_model(file, path, flaws); });
  };
  Model::State state{path.empty() ? read() : with_context([&] { return file_label(path); }, read),
                     path, file.size(), is_okm(file.view)};
  name_input_sizes(*state.module.graph);
  return Model(std::make_shared<const Model::State>(std::move(state)));
}

std::vector<Port> Model::inputs() const {
  std::vector<Port> ports;
  for (const Edge* input : state_->module.graph->inputs)
    ports.push_back(port_of(input->name, input->type,
                            input->declared ? input->declared->type : input->type,
                            input->default_value.has_value()));
  return ports;
}

std::vector<Port> Model::outputs() const {
  Module module = state_->module.clone();
  infer(module);
  std::vector<Port> ports;
  for (const Output& output : module.graph->outputs) {
    const Type& inferred = module.graph->results()[ports.size()]->type;
    const Type& declared = output.declared.type;
    ports.push_back(port_of(output.name, known_type(inferred, declared), declared, false));
  }
  return ports;
}

void note_assumptions(const Graph& top) {
  constexpr size_t kMostShown = 2;
  Strings guards = describe_guards(top);
  if (guards.empty()) return;
  if (guards.size() > kMostShown) {
    for (const std::string& guard : guards) report(Severity::Detail, guard);
    const std::string more = str("and {} more, which -v lists", guards.size() - kMostShown);
    guards.resize(kMostShown);
    guards.push_back(more);
  }
  note("the result assumes that the sizes suit the original: {}", join(guards, "; "));
}

Module checked_module(const Model& model) {
  if (const auto doubt = doubt_about_opset(model.state().module)) warn("{}", *doubt);
  if (!model.state().is_checked) check_schemas(model.state().module);
  return model.state().module.clone();
}

}  // namespace onnxkit
