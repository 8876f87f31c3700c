// TensorProto and SparseTensorProto.
#include "core/cast.hpp"
#include "core/strided.hpp"
#include "formats/onnx/parts.hpp"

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

std::string take_bytes(Message proto, DType dtype) {
  if (!proto.view("raw_data").empty()) return proto.text("raw_data");
  switch (dtype) {
    case DType::Float32:
    case DType::Complex64:
      return low_bytes(proto.numbers<float>("float_data"), 4);
    case DType::Float64:
    case DType::Complex128:
      return low_bytes(proto.numbers<double>("double_data"), 8);
    case DType::Int64:
      return low_bytes(proto.numbers<int64_t>("int64_data"), 8);
    case DType::UInt32:
    case DType::UInt64:
      return low_bytes(proto.numbers<std::uint64_t>("uint64_data"), element_size(dtype));
    // Unlike the narrower types, these are not packed there.
    case DType::Float6E2M3:
    case DType::Float6E3M2: {
      std::string codes = low_bytes(proto.numbers<std::int32_t>("int32_data"), 1);
      return std::string(to_stored(Tensor(dtype, {std::ssize(codes)}, codes.data())).view);
    }
    default:
      return low_bytes(proto.numbers<std::int32_t>("int32_data"), element_size(dtype));
  }
}

Shape shape_of(Message proto) {
  const auto sizes = proto.numbers<int64_t>("dims");
  return {sizes.begin(), sizes.end()};
}

Weight take_weight(Message proto, const WeightSource& source) {
  const DType dtype = dtype_from_onnx(proto.integer("data_type"));
  const Shape shape = shape_of(proto);
  require(dtype != DType::Undefined, "it has no element type");
  require(!proto.has("segment"), "it is stored in segments, which onnxkit does not read");

  if (dtype == DType::String) {
    const std::vector<std::string_view> texts = proto.texts("string_data");
    require(std::ssize(texts) == element_count(shape), "the shape {} does not fit {} strings",
            shape, texts.size());
    return tensor_of(shape, Strings(texts.begin(), texts.end()));
  }
  if (proto.integer("data_location") == kExternalLocation) {
    require(source != nullptr, "its data is in another file, which is not supported here");
    return source(read_reference(proto), dtype, shape);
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

Weight read_weight(Message proto, const WeightSource& source) {
  Weight weight = take_weight(proto, source);
  proto.keep_only({"name", "doc_string", "metadata_props"});
  return weight;
}

Weight read_sparse_weight(Message proto, const WeightSource& source) {
  const Weight values = read_weight(proto.put_part("values"), source);
  const Weight indices = read_weight(proto.put_part("indices"), source);
  const Shape shape = shape_of(proto);
  element_count(shape);
  return Weight::computed(values.dtype(), shape,
                          [=] { return densify(values.load(), indices.load(), shape); });
}

void write_weight(const Weight& weight, Message proto, const WeightSink& sink) {
  proto.put("data_type", static_cast<int64_t>(weight.dtype()));
  proto.put_all("dims", weight.shape());
  if (weight.dtype() == DType::String) {
    const Tensor tensor = weight.load();
    proto.put_all("string_data", tensor.as<std::string>());
  } else if (const auto reference = sink ? sink(weight) : std::nullopt) {
    write_reference(*reference, proto);
  } else {
    proto.put("raw_data", weight.bytes());
  }
}

ExternalReference read_reference(Message tensor) {
  ExternalReference reference;
  for (const Message entry : tensor.parts("external_data"))
    reference[entry.text("key")] = entry.text("value");
  return reference;
}

void write_reference(const ExternalReference& reference, Message tensor) {
  tensor.put("data_location", kExternalLocation);
  for (const auto& [key, value] : reference) {
    const Message entry = tensor.put_part("external_data");
    entry.put("key", key);
    entry.put("value", value);
  }
}

}  // namespace onnxkit
