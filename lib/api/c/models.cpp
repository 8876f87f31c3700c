#include "api/c/handles.hpp"
#include "core/dtype.hpp"

namespace onnxkit::c {
namespace {

SessionOptions session_options(const onnxkit_options* given) {
  if (given == nullptr) return {};
  require(given->precision >= 0 && given->precision <= ONNXKIT_PRECISION_BF16,
          "{} is not a precision", given->precision);
  return {.threads = given->threads,
          .timeout = given->timeout_seconds,
          .precision = static_cast<Precision>(given->precision)};
}

onnxkit_status load(FunctionRef<Model()> read, const onnxkit_options* options,
                    onnxkit_model** result) {
  return status_of([&] {
    require(result != nullptr, "the place for the model is NULL");
    *result = nullptr;
    const Model model = read();
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): status_of handles it.
    *result = new onnxkit_model{Session(model, session_options(options)), Ports(model.inputs()),
                                Ports(model.outputs())};
  });
}

}  // namespace

Ports::Ports(std::vector<Port> ports) : ports_(std::move(ports)) {
  for (const Port& port : ports_) {
    std::vector<const char*>& names = size_names_.emplace_back();
    for (const std::string& name : port.size_names) names.push_back(name.c_str());
    views_.push_back({.name = port.name.c_str(),
                      .type = port.type.c_str(),
                      .dtype = static_cast<int32_t>(port.dtype),
                      .rank = port.shape ? static_cast<int32_t>(port.shape->size()) : -1,
                      .shape = port.shape ? port.shape->data() : nullptr,
                      .size_names = names.data(),
                      .has_default = port.has_default});
  }
}

}  // namespace onnxkit::c

using namespace onnxkit;

const char* onnxkit_version() { return version().data(); }

size_t onnxkit_element_size(int32_t dtype) {
  if (dtype == ONNXKIT_STRING) return sizeof(const char*);
  return dtype > 0 && dtype < kDTypeCount ? element_size(static_cast<DType>(dtype)) : 0;
}

onnxkit_status onnxkit_load_file(const char* path, const onnxkit_options* options,
                                 onnxkit_model** model) {
  const auto read = [&] {
    require(path != nullptr, "the path is NULL");
    return Model::load(path);
  };
  return c::load(read, options, model);
}

onnxkit_status onnxkit_load_bytes(const void* bytes, size_t size, const onnxkit_options* options,
                                  onnxkit_model** model) {
  const auto read = [&] {
    require(bytes != nullptr, "the bytes are NULL");
    return Model::from_bytes({static_cast<const char*>(bytes), size});
  };
  return c::load(read, options, model);
}

void onnxkit_free_model(onnxkit_model* model) { delete model; }

size_t onnxkit_input_count(const onnxkit_model* model) {
  return model != nullptr ? model->inputs.all().size() : 0;
}

size_t onnxkit_output_count(const onnxkit_model* model) {
  return model != nullptr ? model->outputs.all().size() : 0;
}

const onnxkit_port* onnxkit_input(const onnxkit_model* model, size_t index) {
  return model != nullptr ? model->inputs.at(index) : nullptr;
}

const onnxkit_port* onnxkit_output(const onnxkit_model* model, size_t index) {
  return model != nullptr ? model->outputs.at(index) : nullptr;
}
