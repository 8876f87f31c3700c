// TypeProto.
#include "core/limits.hpp"
#include "formats/onnx/parts.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

Dim read_size(Message dim) {
  if (dim.has("dim_value")) return dim.integer("dim_value");
  return dim.view("dim_param").empty() ? Dim::unknown() : Dim::named(dim.text("dim_param"));
}

Type read_tensor_type(Message proto) {
  Type type{dtype_from_onnx(proto.integer("elem_type"))};
  if (!proto.has("shape")) return type;
  const std::vector<Message> dims = proto.part("shape").parts("dim");
  require_plausible_rank(std::ssize(dims));
  type.shape.emplace();
  for (const Message dim : dims) type.shape->push_back(read_size(dim));
  return type;
}

void write_shape(const Dims& sizes, Message proto) {
  const std::vector<Message> before = proto.parts("dim");
  const bool has_rank = before.size() == sizes.size();
  if (!has_rank) proto.clear({"dim"});
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Message dim = has_rank ? before[i] : proto.put_part("dim");
    if (sizes[i].is_number()) {
      dim.put("dim_value", sizes[i].number());
    } else if (sizes[i].is_known()) {
      dim.put("dim_param", to_string(sizes[i]));
    } else {
      dim.clear({"dim_value", "dim_param"});
    }
  }
}

void write_tensor_type(const Type& type, Message proto) {
  proto.put("elem_type", static_cast<int64_t>(type.dtype));
  if (type.shape) {
    write_shape(*type.shape, proto.put_part("shape"));
  } else {
    proto.clear({"shape"});
  }
}

}  // namespace

Type read_type(Message proto) {
  if (proto.has("tensor_type")) return read_tensor_type(proto.part("tensor_type"));
  if (proto.has("sparse_tensor_type")) return read_tensor_type(proto.part("sparse_tensor_type"));
  if (proto.has("sequence_type"))
    return read_type(proto.part("sequence_type").part("elem_type")).inside({Container::Sequence});
  if (proto.has("optional_type"))
    return read_type(proto.part("optional_type").part("elem_type")).inside({Container::Optional});
  if (!proto.has("map_type")) return {};
  const Message map = proto.part("map_type");
  return read_type(map.part("value_type"))
      .inside({Container::Map, dtype_from_onnx(map.integer("key_type"))});
}

void write_type(const Type& type, Message proto) {
  if (type.is(Container::Sequence)) {
    write_type(type.element(), proto.put_part("sequence_type").put_part("elem_type"));
  } else if (type.is(Container::Optional)) {
    write_type(type.element(), proto.put_part("optional_type").put_part("elem_type"));
  } else if (type.is(Container::Map)) {
    const Message map = proto.put_part("map_type");
    map.put("key_type", static_cast<int64_t>(type.containers.front().key));
    write_type(type.element(), map.put_part("value_type"));
  } else if (proto.has("sparse_tensor_type")) {
    write_tensor_type(type, proto.part("sparse_tensor_type"));
  } else if (type != Type{}) {
    write_tensor_type(type, proto.put_part("tensor_type"));
  }
}

}  // namespace onnxkit
