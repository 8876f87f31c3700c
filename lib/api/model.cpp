#include "api/state.hpp"
#include "core/text.hpp"
#include "formats/model_file.hpp"
#include "formats/okm.hpp"
#include "graph/input_axes.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/validate.hpp"

namespace onnxkit {
namespace {

Port port_of(const std::string& name, const Type& type, bool has_default) {
  Port port{name, type.dtype, {}, has_default};
  if (!type.is_tensor() || !type.shape) return port;
  port.shape.emplace();
  for (const Dim& size : *type.shape) port.shape->push_back(size.is_number() ? size.number() : -1);
  return port;
}

}  // namespace

Model Model::load(const Path& path) { return load_model(read_model_file(path), path, nullptr); }

Bytes read_model_file(const Path& path) {
  return with_context([&] { return file_label(path); }, [&] { return read_file(path); });
}

Model load_model(const Bytes& file, const Path& path, std::vector<Error>* flaws) {
  Model::State state{
      with_context([&] { return file_label(path); }, [&] { return read_model(file, path, flaws); }),
      path, file.size(), is_okm(file.view)};
  name_input_sizes(*state.module.graph);
  return Model(std::make_shared<const Model::State>(std::move(state)));
}

std::vector<Port> Model::inputs() const {
  std::vector<Port> ports;
  for (const Edge* input : state_->module.graph->inputs)
    ports.push_back(port_of(input->name, input->type, input->default_value.has_value()));
  return ports;
}

std::vector<Port> Model::outputs() const {
  Module module = state_->module.clone();
  infer(module);
  std::vector<Port> ports;
  for (const Output& output : module.graph->outputs) {
    const Type& inferred = module.graph->results()[ports.size()]->type;
    ports.push_back(port_of(
        output.name, inferred.dtype != DType::Undefined ? inferred : output.declared.type, false));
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
