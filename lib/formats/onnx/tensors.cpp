// TensorProto and SparseTensorProto.
#include "core/cast.hpp"
#include "core/strided.hpp"
#include "formats/onnx/messages.hpp"

namespace onnxkit {
namespace {

/// The low `width` bytes of each number, which is how the typed fields hold narrower types.
template <class Field>
std::string low_bytes(const Field& numbers, size_t width) {
  std::string bytes;
  bytes.reserve(numbers.size() * width);
  for (const auto& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return bytes;
}

std::string take_bytes(onnx::TensorProto& proto, DType dtype) {
  if (!proto.raw_data().empty()) return std::move(*proto.mutable_raw_data());
  switch (dtype) {
    case DType::Float32:
    case DType::Complex64:
      return low_bytes(proto.float_data(), 4);
    case DType::Float64:
    case DType::Complex128:
      return low_bytes(proto.double_data(), 8);
    case DType::Int64:
      return low_bytes(proto.int64_data(), 8);
    case DType::UInt32:
    case DType::UInt64:
      return low_bytes(proto.uint64_data(), element_size(dtype));
    // Unlike the narrower types, these are not packed there.
    case DType::Float6E2M3:
    case DType::Float6E3M2: {
      std::string codes = low_bytes(proto.int32_data(), 1);
      return std::string(to_stored(Tensor(dtype, {std::ssize(codes)}, codes.data())).view);
    }
    default:
      return low_bytes(proto.int32_data(), element_size(dtype));
  }
}

Weight take_weight(onnx::TensorProto& proto, const WeightSource& source) {
  const DType dtype = dtype_from_onnx(proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  require(dtype != DType::Undefined, "it has no element type");
  require(!proto.has_segment(), "it is stored in segments, which onnxkit does not read");

  if (dtype == DType::String) {
    require(proto.string_data_size() == element_count(shape),
            "the shape {} does not fit {} strings", shape, proto.string_data_size());
    return tensor_of<std::string>(shape, {proto.string_data().begin(), proto.string_data().end()});
  }
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    require(source != nullptr, "its data is in another file, which is not supported here");
    ExternalReference reference;
    for (const auto& entry : proto.external_data()) reference[entry.key()] = entry.value();
    return source(reference, dtype, shape);
  }
  const Bytes bytes = Bytes::of(take_bytes(proto, dtype));
  require(bytes.size() == stored_size(dtype, shape), "{}{} needs {} bytes, but {} are stored",
          dtype, shape, stored_size(dtype, shape), bytes.size());
  return Weight::stored(dtype, shape, [bytes] { return Bytes(bytes); });
}

Tensor densify(const Tensor& values, const Tensor& indices, const Shape& shape) {
  Tensor dense(values.dtype(), shape);
  // An index is either one flat position or one coordinate per axis.
  const Shape extents = indices.rank() == 2 ? shape : Shape{dense.size()};
  require(indices.size() == values.size() * std::ssize(extents),
          "a sparse tensor has {} values, but the indices {}", values.size(), indices);
  const Ints coordinates = to_vector<int64_t>(indices);
  auto coordinate = coordinates.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      require(*coordinate >= 0 && *coordinate < extent, "the sparse index {} is out of range",
              *coordinate);
      position = position * extent + *coordinate++;
    }
    copy_elements(values, i, dense, position, 1);
  }
  return dense;
}

}  // namespace

Weight read_weight(onnx::TensorProto& proto, const WeightSource& source) {
  Weight weight = take_weight(proto, source);
  onnx::TensorProto rest;
  if (proto.has_name()) rest.set_name(proto.name());
  if (proto.has_doc_string()) rest.set_doc_string(proto.doc_string());
  *rest.mutable_metadata_props() = proto.metadata_props();
  proto.Swap(&rest);
  return weight;
}

Weight read_weight(onnx::SparseTensorProto& proto, const WeightSource& source) {
  const Weight values = read_weight(*proto.mutable_values(), source);
  const Weight indices = read_weight(*proto.mutable_indices(), source);
  const Shape shape(proto.dims().begin(), proto.dims().end());
  element_count(shape);
  return Weight::computed(values.dtype(), shape,
                          [=] { return densify(values.load(), indices.load(), shape); });
}

void write_weight(const Weight& weight, onnx::TensorProto& proto, const WeightSink& sink) {
  proto.set_data_type(static_cast<int>(weight.dtype()));
  for (const int64_t size : weight.shape()) proto.add_dims(size);
  if (weight.dtype() == DType::String) {
    const Tensor tensor = weight.load();
    for (const std::string& text : tensor.as<std::string>()) proto.add_string_data(text);
  } else if (const auto reference = sink ? sink(weight) : std::nullopt) {
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : *reference) {
      auto& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  } else {
    proto.set_raw_data(std::string(weight.bytes().view));
  }
}

}  // namespace onnxkit
