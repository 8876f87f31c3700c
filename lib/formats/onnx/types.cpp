// TypeProto.
#include "core/limits.hpp"
#include "formats/onnx/messages.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

template <class TensorType>
Type read_tensor_type(const TensorType& proto) {
  Type type{dtype_from_onnx(proto.elem_type())};
  if (!proto.has_shape()) return type;
  require_plausible_rank(proto.shape().dim_size());
  type.shape.emplace();
  for (const auto& dim : proto.shape().dim()) {
    if (dim.has_dim_value()) {
      type.shape->emplace_back(dim.dim_value());
    } else {
      type.shape->push_back(dim.dim_param().empty() ? Dim::unknown() : Dim::named(dim.dim_param()));
    }
  }
  return type;
}

void write_shape(const Dims& dims, onnx::TensorShapeProto& proto) {
  if (proto.dim_size() != std::ssize(dims)) proto.clear_dim();
  for (int i = 0; i < std::ssize(dims); ++i) {
    auto& dim = i < proto.dim_size() ? *proto.mutable_dim(i) : *proto.add_dim();
    if (dims[i].is_number()) {
      dim.set_dim_value(dims[i].number());
    } else if (dims[i].is_known()) {
      dim.set_dim_param(to_string(dims[i]));
    } else {
      dim.clear_value();
    }
  }
}

template <class TensorType>
void write_tensor_type(const Type& type, TensorType& proto) {
  proto.set_elem_type(static_cast<int>(type.dtype));
  if (type.shape) {
    write_shape(*type.shape, *proto.mutable_shape());
  } else {
    proto.clear_shape();
  }
}

}  // namespace

Type read_type(const onnx::TypeProto& proto) {
  switch (proto.value_case()) {
    case onnx::TypeProto::kTensorType:
      return read_tensor_type(proto.tensor_type());
    case onnx::TypeProto::kSparseTensorType:
      return read_tensor_type(proto.sparse_tensor_type());
    case onnx::TypeProto::kSequenceType:
      return read_type(proto.sequence_type().elem_type()).inside({Container::Sequence});
    case onnx::TypeProto::kOptionalType:
      return read_type(proto.optional_type().elem_type()).inside({Container::Optional});
    case onnx::TypeProto::kMapType:
      return read_type(proto.map_type().value_type())
          .inside({Container::Map, dtype_from_onnx(proto.map_type().key_type())});
    default:
      return {};
  }
}

void write_type(const Type& type, onnx::TypeProto& proto) {
  if (type.is(Container::Sequence)) {
    write_type(type.element(), *proto.mutable_sequence_type()->mutable_elem_type());
  } else if (type.is(Container::Optional)) {
    write_type(type.element(), *proto.mutable_optional_type()->mutable_elem_type());
  } else if (type.is(Container::Map)) {
    proto.mutable_map_type()->set_key_type(static_cast<int>(type.containers.front().key));
    write_type(type.element(), *proto.mutable_map_type()->mutable_value_type());
  } else if (proto.has_sparse_tensor_type()) {
    write_tensor_type(type, *proto.mutable_sparse_tensor_type());
  } else if (type != Type{}) {
    write_tensor_type(type, *proto.mutable_tensor_type());
  }
}

}  // namespace onnxkit
