// AttributeProto, other than graphs.
#include "formats/onnx/messages.hpp"

namespace onnxkit {
namespace {

using Proto = onnx::AttributeProto;

/// Files from before IR version 2, and some hand-built ones, leave the type out.
Proto::AttributeType kind_of(const Proto& proto) {
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_i()) return Proto::INT;
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  if (proto.floats_size() > 0) return Proto::FLOATS;
  return proto.strings_size() > 0 ? Proto::STRINGS : Proto::INTS;
}

Attribute::Content take_content(Proto& proto, const WeightSource& source) {
  if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
  switch (kind_of(proto)) {
    case Proto::INT:
      return proto.i();
    case Proto::FLOAT:
      return proto.f();
    case Proto::STRING:
      return proto.s();
    case Proto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case Proto::FLOATS:
      return Floats(proto.floats().begin(), proto.floats().end());
    case Proto::STRINGS:
      return Strings(proto.strings().begin(), proto.strings().end());
    case Proto::TENSOR:
      return read_weight(*proto.mutable_t(), source);
    case Proto::SPARSE_TENSOR:
      return read_weight(*proto.mutable_sparse_tensor(), source);
    case Proto::TYPE_PROTO:
      return read_type(proto.tp());
    default:
      return OpaqueAttribute{};
  }
}

struct ContentWriter {
  Proto& proto;
  const WeightSink& sink;

  Proto& typed(Proto::AttributeType kind) const {
    proto.set_type(kind);
    return proto;
  }
  void operator()(int64_t number) const { typed(Proto::INT).set_i(number); }
  void operator()(float number) const { typed(Proto::FLOAT).set_f(number); }
  void operator()(const std::string& text) const { typed(Proto::STRING).set_s(text); }
  void operator()(const Ints& items) const {
    typed(Proto::INTS).mutable_ints()->Assign(items.begin(), items.end());
  }
  void operator()(const Floats& items) const {
    typed(Proto::FLOATS).mutable_floats()->Assign(items.begin(), items.end());
  }
  void operator()(const Strings& items) const {
    typed(Proto::STRINGS).mutable_strings()->Assign(items.begin(), items.end());
  }
  void operator()(const Weight& weight) const {
    write_weight(weight, *typed(Proto::TENSOR).mutable_t(), sink);
  }
  void operator()(const Type& type) const {
    write_type(type, *typed(Proto::TYPE_PROTO).mutable_tp());
  }
  void operator()(const AttributeReference& reference) const {
    proto.set_ref_attr_name(reference.name);
  }
  void operator()(OpaqueAttribute /*in_the_extras*/) const {}
};

}  // namespace

Attribute read_attribute(Proto& proto, const WeightSource& source) {
  Attribute attribute{proto.name(), take_content(proto, source)};
  // Constant's sparse value is now dense, and is written back as such.
  if (attribute.name == "sparse_value" && std::holds_alternative<Weight>(attribute.content)) {
    attribute.name = "value";
  }
  proto.clear_name();
  if (!std::holds_alternative<OpaqueAttribute>(attribute.content)) {
    proto.clear_i();
    proto.clear_f();
    proto.clear_s();
    proto.clear_ints();
    proto.clear_floats();
    proto.clear_strings();
    proto.clear_sparse_tensor();
  }
  attribute.extras = proto.SerializeAsString();
  return attribute;
}

void write_attribute(const Attribute& attribute, Proto& proto, const WeightSink& sink) {
  restore(attribute.extras, proto);
  proto.set_name(attribute.name);
  std::visit(ContentWriter{proto, sink}, attribute.content);
}

}  // namespace onnxkit
