#include <cstring>
#include <map>

#include "api/c/handles.hpp"
#include "core/at_exit.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace onnxkit::c {
namespace {

/// One of the model's outputs, from run to run.
struct Result {
  Port port;
  bool is_carried = false;
  /// Whether its value is a view of the caller's buffer.
  bool is_lent = false;
  std::vector<const char*> strings{};
};

size_t bytes_for(DType dtype, const Shape& shape) {
  const auto count = static_cast<size_t>(element_count(shape));
  return count * onnxkit_element_size(static_cast<int32_t>(dtype));
}

Tensor view_of(const onnxkit_tensor& given) {
  require(onnxkit_element_size(given.dtype) > 0, "{} is not an element type", given.dtype);
  require(given.rank == 0 || (given.rank > 0 && given.shape != nullptr), "it has no shape");
  const auto dtype = static_cast<DType>(given.dtype);
  Shape shape(given.shape, given.shape + given.rank);
  const size_t needed = bytes_for(dtype, shape);
  const size_t capacity = given.data != nullptr ? given.capacity : 0;
  require(capacity >= needed, "{}{} takes {} bytes, but its capacity is {}", dtype, shape, needed,
          capacity);
  if (needed == 0) return {dtype, std::move(shape)};
  if (dtype != DType::String) return {dtype, std::move(shape), given.data};
  Tensor copy(dtype, std::move(shape));
  const auto* text = static_cast<const char* const*>(given.data);
  for (std::string& element : copy.as<std::string>()) {
    require(*text != nullptr, "one of its strings is NULL");
    element = *text++;
  }
  return copy;
}

/// Lets the run write to the caller's buffer, on the guess that the shape stays as it was.
void lend(const onnxkit_tensor& buffer, Result& result, Value& value) {
  const auto& shape = result.port.shape;
  const DType dtype = result.port.dtype;
  if (!shape || std::ranges::count(*shape, -1) > 0 || dtype == DType::String ||
      dtype == DType::Undefined || bytes_for(dtype, *shape) > buffer.capacity)
    return;
  value = Tensor(dtype, *shape, buffer.data);
  result.is_lent = true;
}

void describe(const Tensor& tensor, Result& result, onnxkit_tensor& output) {
  result.port.dtype = tensor.dtype();
  if (result.port.shape != tensor.shape()) result.port.shape = tensor.shape();
  output.dtype = static_cast<int32_t>(tensor.dtype());
  output.rank = static_cast<int32_t>(tensor.rank());
  output.shape = result.port.shape->data();
}

void hand_over(Tensor& tensor, Result& result, onnxkit_tensor& output) {
  if (tensor.dtype() == DType::String) {
    require(output.capacity == 0, "output {} holds strings, so its capacity must be 0",
            quote(result.port.name));
    result.strings.clear();
    for (const std::string& text : tensor.as<std::string>()) result.strings.push_back(text.c_str());
    output.data = static_cast<void*>(result.strings.data());
  } else if (output.capacity == 0) {
    output.data = tensor.data();
  } else if (output.capacity < tensor.byte_size()) {
    throw BufferTooSmall(str("output {} takes {} bytes, but its capacity is {}",
                             quote(result.port.name), tensor.byte_size(), output.capacity));
  } else if (output.data != tensor.data()) {
    std::memcpy(output.data, tensor.data(), tensor.byte_size());
  }
}

class Runs {
 public:
  Runs(const onnxkit_model& model, const std::vector<Carry>& carried)
      : stream_(model.session, carried) {
    for (const Port& port : model.inputs.all()) input_names_.push_back(port.name);
    for (const Port& port : model.outputs.all()) {
      results_.push_back({port, std::ranges::count(carried, port.name, &Carry::output) > 0});
      places_.emplace(port.name, values_.size());
      values_.push_back({port.name});
    }
  }

  void run(std::span<const onnxkit_tensor> inputs, std::span<onnxkit_tensor> outputs) {
    const AtExit returns_buffers([&] {
      for (size_t i = 0; i < results_.size(); ++i) {
        if (std::exchange(results_[i].is_lent, false)) values_[i].value = None{};
      }
    });
    with_kind(ErrorKind::InvalidInput, [&] {
      take_inputs(inputs);
      take_outputs(outputs);
    });
    stream_.run(inputs_, values_);
    for (size_t i = 0; i < outputs.size(); ++i)
      describe(values_[wanted_[i]].value.tensor(), results_[wanted_[i]], outputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i)
      hand_over(std::get<Tensor>(values_[wanted_[i]].value), results_[wanted_[i]], outputs[i]);
  }

 private:
  void take_inputs(std::span<const onnxkit_tensor> inputs) {
    require(inputs.size() <= input_names_.size(), "the model has {}, but gets {}",
            plural(std::ssize(input_names_), "input"), inputs.size());
    inputs_.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs_[i].name = inputs[i].name != nullptr ? inputs[i].name : input_names_[i].c_str();
      inputs_[i].value = with_context([&] { return "input " + quote(inputs_[i].name); },
                                      [&] { return view_of(inputs[i]); });
    }
  }

  size_t place_of(const char* name, size_t index) const {
    if (name == nullptr) {
      require(index < results_.size(), "the model has {}", plural(std::ssize(results_), "output"));
      return index;
    }
    const auto found = places_.find(std::string_view(name));
    if (found == places_.end()) fail("the model has no output {}", quote(name));
    return found->second;
  }

  void take_outputs(std::span<const onnxkit_tensor> outputs) {
    wanted_.clear();
    for (const onnxkit_tensor& output : outputs) {
      const size_t place = wanted_.emplace_back(place_of(output.name, wanted_.size()));
      Result& result = results_[place];
      const std::string& name = result.port.name;
      if (result.is_carried) fail("output {} is carried, so it stays in the state", quote(name));
      if (result.port.type.find("seq(") != std::string::npos ||
          result.port.type.find("map(") != std::string::npos) {
        throw Error(
            str("output {} is {}, and C can take only tensors", quote(name), result.port.type),
            "use the C++ API", ErrorKind::Unsupported);
      }
      if (output.capacity == 0) continue;
      if (output.data == nullptr) fail("output {} has a capacity, but no data", quote(name));
      lend(output, result, values_[place].value);
    }
  }

  Stream stream_;
  std::vector<std::string> input_names_;
  std::vector<NamedValue> inputs_;
  /// These two are in the model's order.
  std::vector<Result> results_;
  std::vector<NamedValue> values_;
  std::map<std::string, size_t, std::less<>> places_;
  /// For each of the caller's outputs, its place there.
  std::vector<size_t> wanted_;
};

}  // namespace
}  // namespace onnxkit::c

using namespace onnxkit;

// NOLINTNEXTLINE(readability-identifier-naming): it has C's name.
struct onnxkit_state : c::Runs {
  using Runs::Runs;
};

onnxkit_status onnxkit_new_state(const onnxkit_model* model, const onnxkit_carry* carried,
                                 size_t carried_count, onnxkit_state** state) {
  return c::status_of([&] {
    require(state != nullptr, "the place for the state is NULL");
    *state = nullptr;
    require(model != nullptr, "the model is NULL");
    require(carried != nullptr || carried_count == 0, "the list of what is carried is NULL");
    std::vector<Carry> pairs;
    for (const auto& [output, input] : std::span(carried, carried_count)) {
      require(output != nullptr && input != nullptr, "a name of what is carried is NULL");
      pairs.push_back({output, input});
    }
    *state = std::make_unique<onnxkit_state>(*model, pairs).release();
  });
}

void onnxkit_free_state(onnxkit_state* state) { delete state; }

onnxkit_status onnxkit_run(onnxkit_state* state, const onnxkit_tensor* inputs, size_t input_count,
                           onnxkit_tensor* outputs, size_t output_count) {
  return c::status_of([&] {
    require(state != nullptr, "the state is NULL");
    require(inputs != nullptr || input_count == 0, "the inputs are NULL");
    require(outputs != nullptr || output_count == 0, "the outputs are NULL");
    state->run({inputs, input_count}, {outputs, output_count});
  });
}
