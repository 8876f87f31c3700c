#include "formats/onnx/values.hpp"

#include "core/cast.hpp"
#include "formats/onnx/parts.hpp"

namespace onnxkit {
namespace {

using Container = Type::Container;

/// What a sequence or an optional holds, by the numbers of onnx-data.proto.
enum Element : std::uint8_t { Tensors = 1, Sequences = 3, Maps = 4 };

Value read_tensor(Message proto) { return read_weight(proto, {}).load(); }
Value read_sequence(Message proto);

Value read_map(Message proto) {
  const std::vector<std::string_view> texts = proto.texts("string_keys");
  const auto numbers = proto.numbers<int64_t>("keys");
  const Tensor keys = proto.integer("key_type") == static_cast<int64_t>(DType::String)
                          ? vector_of(Strings(texts.begin(), texts.end()))
                          : vector_of(Ints(numbers.begin(), numbers.end()));
  const Sequence items = read_sequence(proto.part("values")).sequence();
  require(keys.size() == std::ssize(items), "the map has {} keys but {} values", keys.size(),
          items.size());
  Tensor values(items.empty() ? DType::Float32 : items[0].tensor().dtype(), keys.shape());
  for (int64_t i = 0; i < keys.size(); ++i) {
    require(items[i].tensor().size() == 1, "a map's values must be single numbers or strings");
    copy_elements(items[i].tensor(), 0, values, i, 1);
  }
  return Map{keys, values};
}

Value read_optional(Message proto) {
  if (proto.has("tensor_value")) return read_tensor(proto.part("tensor_value"));
  if (proto.has("sequence_value")) return read_sequence(proto.part("sequence_value"));
  if (proto.has("map_value")) return read_map(proto.part("map_value"));
  if (proto.has("optional_value")) return read_optional(proto.part("optional_value"));
  return None{};
}

Value read_sequence(Message proto) {
  Sequence items;
  for (const Message item : proto.parts("tensor_values")) items.push_back(read_tensor(item));
  for (const Message item : proto.parts("sequence_values")) items.push_back(read_sequence(item));
  for (const Message item : proto.parts("map_values")) items.push_back(read_map(item));
  for (const Message item : proto.parts("optional_values")) items.push_back(read_optional(item));
  return items;
}

void write_sequence(const Value& value, Message proto);

void write_tensor(const Value& value, Message proto) { write_weight(value.tensor(), proto, {}); }

void write_map(const Value& value, Message proto) {
  const Map& map = value.map();
  proto.put("key_type", static_cast<int64_t>(map.keys.dtype()));
  if (map.keys.dtype() == DType::String) {
    proto.put_all("string_keys", map.keys.as<std::string>());
  } else {
    proto.put_all("keys", to_vector<int64_t>(map.keys));
  }
  Sequence items;
  for (int64_t i = 0; i < map.values.size(); ++i) {
    Tensor item(map.values.dtype(), {});
    copy_elements(map.values, i, item, 0, 1);
    items.emplace_back(item);
  }
  write_sequence(items, proto.put_part("values"));
}

void write_sequence(const Value& value, Message proto) {
  proto.put("elem_type", Tensors);
  for (const Value& item : value.sequence()) {
    if (item.is_tensor()) {
      write_tensor(item, proto.put_part("tensor_values"));
    } else if (std::holds_alternative<Map>(item)) {
      proto.put("elem_type", Maps);
      write_map(item, proto.put_part("map_values"));
    } else {
      proto.put("elem_type", Sequences);
      write_sequence(item, proto.put_part("sequence_values"));
    }
  }
}

void write_optional(const Value& value, Message proto) {
  if (value.is_tensor()) {
    proto.put("elem_type", Tensors);
    write_tensor(value, proto.put_part("tensor_value"));
  } else if (!value.is_none()) {
    proto.put("elem_type", Sequences);
    write_sequence(value, proto.put_part("sequence_value"));
  }
}

struct Form {
  std::string_view message, noun;
  Value (*read)(Message);
  void (*write)(const Value&, Message);
};

constexpr Form kTensor = {"TensorProto", "tensor", read_tensor, write_tensor};
constexpr Form kSequence = {"SequenceProto", "sequence", read_sequence, write_sequence};
constexpr Form kOptional = {"OptionalProto", "optional", read_optional, write_optional};
constexpr Form kMap = {"MapProto", "map", read_map, write_map};

const Form& form_of(const Type& type) {
  if (type.is(Container::Sequence)) return kSequence;
  if (type.is(Container::Optional)) return kOptional;
  return type.is(Container::Map) ? kMap : kTensor;
}

const Form& form_of(const Value& value) {
  if (value.is_none()) return kOptional;
  if (value.is_tensor()) return kTensor;
  return std::holds_alternative<Map>(value) ? kMap : kSequence;
}

}  // namespace

NamedValue read_onnx_value(std::string_view message, const Type& type) {
  const Form& form = form_of(type);
  Messages messages;
  const Message proto = messages.make(form.message);
  require(proto.merge(message) && !proto.has_unknown_fields(),
          "it is not an ONNX {}, or is damaged", form.noun);
  return {proto.text("name"), form.read(proto)};
}

std::string write_onnx_value(const NamedValue& named, const Type& type) {
  const Form& form = type.is(Container::Optional) ? kOptional : form_of(named.value);
  Messages messages;
  const Message proto = messages.make(form.message);
  proto.put("name", named.name);
  return with_context([&] { return str("the value '{}'", named.name); },
                      [&] {
                        form.write(named.value, proto);
                        return proto.serialised();
                      });
}

}  // namespace onnxkit
