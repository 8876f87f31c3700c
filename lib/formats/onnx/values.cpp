#include "formats/onnx/values.hpp"

#include <onnx/onnx-data.pb.h>

#include <limits>

#include "core/cast.hpp"
#include "formats/onnx/messages.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

Value read(onnx::TensorProto& proto) { return read_weight(proto, {}).load(); }
Value read(onnx::SequenceProto& proto);
Value read(onnx::OptionalProto& proto);

Value read(onnx::MapProto& proto) {
  const Tensor keys =
      proto.key_type() == onnx::TensorProto::STRING
          ? vector_of(Strings(proto.string_keys().begin(), proto.string_keys().end()))
          : vector_of(Ints(proto.keys().begin(), proto.keys().end()));
  const Sequence items = read(*proto.mutable_values()).sequence();
  require(keys.size() == std::ssize(items), "the map has {} keys but {} values", keys.size(),
          items.size());
  Tensor values(items.empty() ? DType::Float32 : items[0].tensor().dtype(), keys.shape());
  for (int64_t i = 0; i < keys.size(); ++i) {
    require(items[i].tensor().size() == 1, "a map's values must be single numbers or strings");
    copy_elements(items[i].tensor(), 0, values, i, 1);
  }
  return Map{keys, values};
}

Value read(onnx::SequenceProto& proto) {
  Sequence items;
  for (auto& item : *proto.mutable_tensor_values()) items.push_back(read(item));
  for (auto& item : *proto.mutable_sequence_values()) items.push_back(read(item));
  for (auto& item : *proto.mutable_map_values()) items.push_back(read(item));
  for (auto& item : *proto.mutable_optional_values()) items.push_back(read(item));
  return items;
}

Value read(onnx::OptionalProto& proto) {
  if (proto.has_tensor_value()) return read(*proto.mutable_tensor_value());
  if (proto.has_sequence_value()) return read(*proto.mutable_sequence_value());
  if (proto.has_map_value()) return read(*proto.mutable_map_value());
  if (proto.has_optional_value()) return read(*proto.mutable_optional_value());
  return None{};
}

template <class Proto>
NamedValue parse(std::string_view message, std::string_view kind) {
  Proto proto;
  require(message.size() <= std::numeric_limits<int>::max() &&
              proto.ParseFromArray(message.data(), static_cast<int>(message.size())) &&
              proto.unknown_fields().empty(),
          "it is not an ONNX {}, or is damaged", kind);
  std::string name = proto.name();
  return {std::move(name), read(proto)};
}

void write(const Tensor& tensor, onnx::TensorProto& proto) { write_weight(tensor, proto, {}); }
void write(const Sequence& items, onnx::SequenceProto& proto);

void write(const Map& map, onnx::MapProto& proto) {
  proto.set_key_type(static_cast<int>(map.keys.dtype()));
  if (map.keys.dtype() == DType::String) {
    for (const std::string& key : map.keys.as<std::string>()) proto.add_string_keys(key);
  } else {
    for (const int64_t key : to_vector<int64_t>(map.keys)) proto.add_keys(key);
  }
  Sequence items;
  for (int64_t i = 0; i < map.values.size(); ++i) {
    Tensor item(map.values.dtype(), {});
    copy_elements(map.values, i, item, 0, 1);
    items.emplace_back(item);
  }
  write(items, *proto.mutable_values());
}

void write(const Sequence& items, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Value& item : items) {
    if (item.is_tensor()) {
      write(item.tensor(), *proto.add_tensor_values());
    } else if (std::holds_alternative<Map>(item)) {
      proto.set_elem_type(onnx::SequenceProto::MAP);
      write(item.map(), *proto.add_map_values());
    } else {
      proto.set_elem_type(onnx::SequenceProto::SEQUENCE);
      write(item.sequence(), *proto.add_sequence_values());
    }
  }
}

void write(const Value& value, onnx::OptionalProto& proto) {
  if (value.is_tensor()) {
    proto.set_elem_type(onnx::OptionalProto::TENSOR);
    write(value.tensor(), *proto.mutable_tensor_value());
  } else if (!value.is_none()) {
    proto.set_elem_type(onnx::OptionalProto::SEQUENCE);
    write(value.sequence(), *proto.mutable_sequence_value());
  }
}

template <class Proto, class Content>
std::string serialise(const std::string& name, const Content& content) {
  Proto proto;
  proto.set_name(name);
  write(content, proto);
  require(proto.ByteSizeLong() <= std::numeric_limits<int>::max(),
          "the value '{}' is too large for a .pb file", name);
  return proto.SerializeAsString();
}

}  // namespace

NamedValue read_onnx_value(std::string_view message, const Type& type) {
  if (type.is(Container::Sequence)) return parse<onnx::SequenceProto>(message, "sequence");
  if (type.is(Container::Optional)) return parse<onnx::OptionalProto>(message, "optional");
  if (type.is(Container::Map)) return parse<onnx::MapProto>(message, "map");
  return parse<onnx::TensorProto>(message, "tensor");
}

std::string write_onnx_value(const NamedValue& named, const Type& type) {
  const auto& [name, value] = named;
  if (type.is(Container::Optional) || value.is_none()) {
    return serialise<onnx::OptionalProto>(name, value);
  }
  if (value.is_tensor()) return serialise<onnx::TensorProto>(name, value.tensor());
  if (std::holds_alternative<Map>(value)) return serialise<onnx::MapProto>(name, value.map());
  return serialise<onnx::SequenceProto>(name, value.sequence());
}

}  // namespace onnxkit
