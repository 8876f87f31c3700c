// Between ONNX's messages and onnxkit's types.
#pragma once

#include "formats/onnx/external_data.hpp"
#include "formats/onnx/message.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// The numbers of onnx.proto.
enum class AttributeKind : std::uint8_t {
  Undefined,
  Float,
  Int,
  String,
  Tensor,
  Graph,
  Floats,
  Ints,
  Strings,
  SparseTensor = 11,
  Type = 13,
};
inline constexpr int64_t kExternalLocation = 1;

// The readers move what they understand out of the message. What is left is the extras.

Weight read_weight(Message proto, const WeightSource& source);
Weight read_sparse_weight(Message proto, const WeightSource& source);
void write_weight(const Weight& weight, Message proto, const WeightSink& sink);

ExternalReference read_reference(Message tensor);
void write_reference(const ExternalReference& reference, Message tensor);

Type read_type(Message proto);
/// Keeps the denotations that `proto` already has.
void write_type(const Type& type, Message proto);

Attribute read_attribute(Message proto, const WeightSource& source);
void write_attribute(const Attribute& attribute, Message proto, const WeightSink& sink);

std::shared_ptr<Function> read_function(Message proto, const Opsets& inherited,
                                        const WeightSource& source);

/// The ModelProto of any of the three text forms.
std::string parse_text(std::string_view text);

}  // namespace onnxkit
