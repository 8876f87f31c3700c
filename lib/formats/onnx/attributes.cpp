// AttributeProto, other than graphs.
#include "formats/onnx/parts.hpp"

namespace onnxkit {
namespace {

using Kind = AttributeKind;

/// Files from before IR version 2, and some hand-built ones, leave the type out.
Kind kind_of(Message proto) {
  if (proto.integer("type") != 0) return static_cast<Kind>(proto.integer("type"));
  if (proto.has("i")) return Kind::Int;
  if (proto.has("f")) return Kind::Float;
  if (proto.has("s")) return Kind::String;
  if (proto.has("t")) return Kind::Tensor;
  if (!proto.numbers<float>("floats").empty()) return Kind::Floats;
  return proto.texts("strings").empty() ? Kind::Ints : Kind::Strings;
}

template <class List, class Items>
List copy_of(const Items& items) {
  return List(items.begin(), items.end());
}

Attribute::Content take_content(Message proto, const WeightSource& source) {
  if (!proto.view("ref_attr_name").empty()) return AttributeReference{proto.text("ref_attr_name")};
  switch (kind_of(proto)) {
    case Kind::Int:
      return proto.integer("i");
    case Kind::Float:
      return proto.real("f");
    case Kind::String:
      return proto.text("s");
    case Kind::Ints:
      return copy_of<Ints>(proto.numbers<int64_t>("ints"));
    case Kind::Floats:
      return copy_of<Floats>(proto.numbers<float>("floats"));
    case Kind::Strings:
      return copy_of<Strings>(proto.texts("strings"));
    case Kind::Tensor:
      return read_weight(proto.part("t"), source);
    case Kind::SparseTensor:
      return read_sparse_weight(proto.part("sparse_tensor"), source);
    case Kind::Type:
      return read_type(proto.part("tp"));
    default:
      return OpaqueAttribute{};
  }
}

struct ContentWriter {
  Message proto;
  const WeightSink& sink;

  Message typed(Kind kind) const {
    proto.put("type", static_cast<int64_t>(kind));
    return proto;
  }
  void operator()(int64_t number) const { typed(Kind::Int).put("i", number); }
  void operator()(float number) const { typed(Kind::Float).put_real("f", number); }
  void operator()(const std::string& text) const { typed(Kind::String).put("s", text); }
  void operator()(const Ints& items) const { typed(Kind::Ints).put_all("ints", items); }
  void operator()(const Floats& items) const {
    typed(Kind::Floats);
    for (const float item : items) proto.put_real("floats", item);
  }
  void operator()(const Strings& items) const { typed(Kind::Strings).put_all("strings", items); }
  void operator()(const Weight& weight) const {
    write_weight(weight, typed(Kind::Tensor).put_part("t"), sink);
  }
  void operator()(const Type& type) const { write_type(type, typed(Kind::Type).put_part("tp")); }
  void operator()(const AttributeReference& reference) const {
    proto.put("ref_attr_name", reference.name);
  }
  void operator()(OpaqueAttribute /*in_the_extras*/) const {}
};

}  // namespace

Attribute read_attribute(Message proto, const WeightSource& source) {
  Attribute attribute{proto.text("name"), take_content(proto, source)};
  // Constant's sparse value is now dense, and is written back as such.
  if (attribute.name == "sparse_value" && std::holds_alternative<Weight>(attribute.content)) {
    attribute.name = "value";
  }
  proto.clear({"name"});
  if (!std::holds_alternative<OpaqueAttribute>(attribute.content)) {
    proto.clear({"i", "f", "s", "ints", "floats", "strings", "sparse_tensor"});
  }
  attribute.extras = proto.serialised();
  return attribute;
}

void write_attribute(const Attribute& attribute, Message proto, const WeightSink& sink) {
  proto.restore(attribute.extras);
  proto.put("name", attribute.name);
  std::visit(ContentWriter{proto, sink}, attribute.content);
}

}  // namespace onnxkit
