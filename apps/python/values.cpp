#include "values.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

namespace onnxkit::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Code = nb::dlpack::dtype_code;

struct PlainType {
  DType dtype;
  nb::dlpack::dtype numpy;
};

constexpr PlainType plain(DType dtype, Code code, std::uint8_t bits) {
  return {dtype, {static_cast<std::uint8_t>(code), bits, 1}};
}

constexpr std::array kPlainTypes = {
    plain(DType::Float32, Code::Float, 32),     plain(DType::Int64, Code::Int, 64),
    plain(DType::Float16, Code::Float, 16),     plain(DType::Float64, Code::Float, 64),
    plain(DType::Int8, Code::Int, 8),           plain(DType::UInt8, Code::UInt, 8),
    plain(DType::Int16, Code::Int, 16),         plain(DType::UInt16, Code::UInt, 16),
    plain(DType::Int32, Code::Int, 32),         plain(DType::UInt32, Code::UInt, 32),
    plain(DType::UInt64, Code::UInt, 64),       plain(DType::Bool, Code::Bool, 8),
    plain(DType::Complex64, Code::Complex, 64), plain(DType::Complex128, Code::Complex, 128)};

nb::object helper(const char* name) { return nb::module_::import_("onnxkit._values").attr(name); }

/// Nothing unless it is a dense and aligned array of a type that NumPy has by itself.
std::optional<Tensor> view_of(nb::handle object, std::optional<DType> taken_as = {}) {
  auto array = std::make_shared<Array>();
  if (!nb::try_cast(object, *array, /*convert=*/false) || !array->is_valid()) return std::nullopt;
  const auto* type = std::ranges::find(kPlainTypes, array->dtype(), &PlainType::numpy);
  if (type == kPlainTypes.end()) return std::nullopt;
  const DType dtype = taken_as.value_or(type->dtype);
  Shape shape(array->shape_ptr(), array->shape_ptr() + array->ndim());
  if (array->size() == 0) return Tensor(dtype, std::move(shape));
  if (reinterpret_cast<std::uintptr_t>(array->data()) % array->itemsize() != 0) return std::nullopt;
  void* data = const_cast<void*>(array->data());
  return Tensor(dtype, std::move(shape), data, std::move(array));
}

/// Reads what onnxkit._values.flatten gives.
Value from_flat(nb::handle flat) {
  if (flat.is_none()) return None{};
  if (nb::isinstance<nb::list>(flat)) {
    Sequence items;
    for (const nb::handle item : flat) items.push_back(from_flat(item));
    return items;
  }
  const auto kind = nb::cast<std::string>(flat[0]);
  if (kind == "map") return Map{from_flat(flat[1]).tensor(), from_flat(flat[2]).tensor()};
  if (kind == "array") return view_of(flat[1]).value();
  if (kind == "bits") return view_of(flat[1], static_cast<DType>(nb::cast<int>(flat[2]))).value();
  Tensor strings(DType::String, nb::cast<Shape>(flat[2]));
  auto element = strings.as<std::string>().begin();
  for (const nb::handle item : flat[1]) {
    const auto bytes = nb::borrow<nb::bytes>(item);
    (element++)->assign(bytes.c_str(), bytes.size());
  }
  return strings;
}

nb::object array_of(const Tensor& tensor, DType dtype) {
  auto* kept = new Tensor(tensor);
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::ndarray<nb::numpy>(kept->data(), shape.size(), shape.data(), owner, nullptr,
                                std::ranges::find(kPlainTypes, dtype, &PlainType::dtype)->numpy)
      .cast();
}

nb::object tensor_to_python(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (std::ranges::count(kPlainTypes, dtype, &PlainType::dtype) > 0) return array_of(tensor, dtype);
  if (dtype != DType::String) {
    return helper("from_bits")(
        array_of(tensor, dtype == DType::BFloat16 ? DType::UInt16 : DType::Int8), to_string(dtype));
  }
  nb::list items;
  for (const std::string& item : tensor.as<std::string>())
    items.append(nb::bytes(item.data(), item.size()));
  return helper("from_strings")(items, tensor.shape());
}

}  // namespace

std::vector<NamedValue> inputs_from(const nb::dict& feed, const std::vector<Port>& ports) {
  std::vector<NamedValue> inputs;
  inputs.reserve(feed.size());
  for (const auto& [key, object] : feed) {
    NamedValue& input = inputs.emplace_back(nb::str(key).c_str());
    if (auto tensor = nb::ndarray_check(object) ? view_of(object) : std::nullopt) {
      input.value = std::move(*tensor);
      continue;
    }
    const auto port = std::ranges::find(ports, input.name, &Port::name);
    // The library refuses a name that it does not know, and says which it does.
    if (port == ports.end()) continue;
    input.value = from_flat(helper("flatten_input")(key, object, port->type));
  }
  return inputs;
}

nb::object to_python(const Value& value) {
  if (value.is_tensor()) return tensor_to_python(value.tensor());
  if (value.is_none()) return nb::none();
  if (const auto* map = std::get_if<Map>(&value))
    return helper("from_map")(tensor_to_python(map->keys), tensor_to_python(map->values));
  nb::list items;
  for (const Value& item : value.sequence()) items.append(to_python(item));
  return items;
}

}  // namespace onnxkit::python
