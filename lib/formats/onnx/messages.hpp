// Between ONNX's messages and onnxkit's types. Only this folder includes protobuf.
#pragma once

#include <onnx/onnx_pb.h>

#include "formats/onnx/external_data.hpp"
#include "graph/module.hpp"

namespace onnxkit {

// The readers move what they understand out of the message. What is left is the extras.

Weight read_weight(onnx::TensorProto& proto, const WeightSource& source);
Weight read_weight(onnx::SparseTensorProto& proto, const WeightSource& source);
void write_weight(const Weight& weight, onnx::TensorProto& proto, const WeightSink& sink);

Type read_type(const onnx::TypeProto& proto);
/// Keeps the denotations that `proto` already has.
void write_type(const Type& type, onnx::TypeProto& proto);

Attribute read_attribute(onnx::AttributeProto& proto, const WeightSource& source);
void write_attribute(const Attribute& attribute, onnx::AttributeProto& proto,
                     const WeightSink& sink);

std::shared_ptr<Function> read_function(onnx::FunctionProto& proto, const Opsets& inherited,
                                        const WeightSource& source);
Module read_module(onnx::ModelProto& proto, const WeightSource& source,
                   std::vector<Error>* flaws = nullptr);

/// Any of the three text forms.
void parse_text(std::string_view text, onnx::ModelProto& proto);

/// Starts a message from its extras.
inline void restore(const Extras& extras, google::protobuf::MessageLite& proto) {
  require(proto.ParseFromString(extras), "a part of the model is damaged");
}

}  // namespace onnxkit
