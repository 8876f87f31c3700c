#include "core/annex.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>
#include <onnx/checker.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>
#include <onnx/defs/schema.h>
#include <onnx/version_converter/convert.h>
#include <re2/re2.h>

#include <limits>
#include <sstream>

#include "core/classic_locale.hpp"
#include "core/limits.hpp"

namespace onnxkit {
namespace {

namespace protobuf = google::protobuf;

static_assert(kLibraryIrVersion == onnx::IR_VERSION);
static_assert(kLibraryDataType == onnx::TensorProto::DataType_MAX);

template <class Proto>
Proto parsed(std::string_view bytes) {
  Proto proto;
  if (!proto.ParseFromString(bytes)) throw std::runtime_error("a part of the model is damaged");
  return proto;
}

struct FirstError final : protobuf::io::ErrorCollector {
  std::string text;

  void RecordError(int line, int /*column*/, absl::string_view message) override {
    if (text.empty()) text = "line " + std::to_string(line + 1) + ": " + std::string(message);
  }
};

/// Returns the first error, or nothing.
std::string parse_into(const std::string& text, Annex::Syntax syntax, onnx::ModelProto& proto) {
  if (syntax == Annex::Syntax::Json)
    return std::string(protobuf::util::JsonStringToMessage(text, &proto).message());
  if (syntax == Annex::Syntax::Onnx) {
    const auto status = onnx::OnnxParser::Parse(proto, text.c_str());
    return status.IsOK() ? "" : status.ErrorMessage();
  }
  FirstError errors;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(kMaxMessageDepth);
  return parser.ParseFromString(text, &proto) ? "" : errors.text;
}

std::string in_onnx_syntax(const onnx::ModelProto& proto) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  stream.precision(std::numeric_limits<float>::max_digits10);
  stream << proto << '\n';
  return std::move(stream).str();
}

const onnx::OpSchema* schema_of(const Annex::OperatorName& op, int opset) {
  return onnx::OpSchemaRegistry::Instance()->GetSchema(op.name, opset, op.domain);
}

std::vector<Annex::Definition::Parameter> parameters_of(
    const std::vector<onnx::OpSchema::FormalParameter>& formals) {
  std::vector<Annex::Definition::Parameter> parameters;
  for (const auto& formal : formals) {
    parameters.push_back({.name = formal.GetName(),
                          .type = formal.GetTypeStr(),
                          .option = formal.GetOption(),
                          .is_homogeneous = formal.GetIsHomogeneous()});
    for (const onnx::DataType type : formal.GetTypes())
      parameters.back().allowed_types.emplace_back(*type);
  }
  return parameters;
}

bool build_for_call(const onnx::OpSchema& schema, int opset, const Annex::Call& call,
                    onnx::FunctionProto& body) {
  const auto node = parsed<onnx::NodeProto>(call.node);
  std::vector<onnx::TypeProto> types;
  types.reserve(call.types.size());
  for (const std::string& type : call.types) types.push_back(parsed<onnx::TypeProto>(type));
  return schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types), body,
                                              opset);
}

class Expression final : public Re2 {
 public:
  explicit Expression(std::string_view expression) : code_(expression, RE2::Quiet) {}

  std::string error() const override { return code_.error(); }
  bool matches_all_of(std::string_view text) const override { return RE2::FullMatch(text, code_); }

  std::optional<Found> at_start_of(std::string_view text) const override {
    Found found;
    if (!code_.Match(text, 0, text.size(), RE2::ANCHOR_START, found.data(), found.size()))
      return std::nullopt;
    return found;
  }

 private:
  RE2 code_;
};

class Libraries final : public Annex {
 public:
  std::string parse(const std::string& text, Syntax syntax) const override {
    const ClassicLocale locale;
    onnx::ModelProto proto;
    const std::string error = parse_into(text, syntax, proto);
    if (!error.empty()) throw std::runtime_error(error);
    return proto.SerializeAsString();
  }

  std::optional<std::string> print(std::string_view model, Syntax syntax) const override {
    const ClassicLocale locale;
    const auto proto = parsed<onnx::ModelProto>(model);
    if (syntax == Syntax::Onnx) return in_onnx_syntax(proto);
    std::string text;
    protobuf::util::JsonPrintOptions options;
    options.add_whitespace = true;
    options.preserve_proto_field_names = true;
    protobuf::TextFormat::Printer printer;
    // The parser would refuse them.
    printer.SetHideUnknownFields(true);
    const bool is_done = syntax == Syntax::Json
                             ? protobuf::util::MessageToJsonString(proto, &text, options).ok()
                             : printer.PrintToString(proto, &text);
    return is_done ? std::optional(std::move(text)) : std::nullopt;
  }

  void check(std::string_view model) const override {
    const ClassicLocale locale;
    onnx::checker::check_model(parsed<onnx::ModelProto>(model), /*full_check=*/true);
  }

  std::string convert(std::string_view model, int opset) const override {
    const ClassicLocale locale;
    return onnx::version_conversion::ConvertVersion(parsed<onnx::ModelProto>(model), opset)
        .SerializeAsString();
  }

  std::vector<OperatorName> operators() const override {
    const ClassicLocale locale;
    std::vector<OperatorName> names;
    for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas())
      names.push_back({schema.domain(), schema.Name()});
    return names;
  }

  std::optional<Definition> definition(const OperatorName& op, int opset) const override {
    const ClassicLocale locale;
    const onnx::OpSchema* schema = schema_of(op, opset);
    if (schema == nullptr) return std::nullopt;
    Definition result{.since = schema->since_version(),
                      .is_deprecated = schema->deprecated(),
                      .is_function = schema->HasFunction() || schema->HasContextDependentFunction(),
                      .inputs = parameters_of(schema->inputs()),
                      .outputs = parameters_of(schema->outputs())};
    for (const auto& [name, attribute] : schema->attributes()) {
      result.attributes.push_back({.name = name,
                                   .type = attribute.type,
                                   .is_required = attribute.required,
                                   .fallback = attribute.default_value.SerializeAsString()});
    }
    return result;
  }

  std::optional<std::string> function(const OperatorName& op, int opset,
                                      const std::optional<Call>& call) const override {
    const ClassicLocale locale;
    const onnx::OpSchema& schema = *schema_of(op, opset);
    onnx::FunctionProto body;
    if (const auto* fixed = schema.GetFunction(opset)) {
      body = *fixed;
    } else if (!schema.HasContextDependentFunction() || !call ||
               !build_for_call(schema, opset, *call, body)) {
      return std::nullopt;
    }
    for (const auto& [name, attribute] : schema.attributes()) {
      if (attribute.default_value.type() != onnx::AttributeProto::UNDEFINED)
        *body.add_attribute_proto() = attribute.default_value;
    }
    return body.SerializeAsString();
  }

  std::unique_ptr<const Re2> compile(std::string_view expression) const override {
    return std::make_unique<Expression>(expression);
  }
};

}  // namespace
}  // namespace onnxkit

const onnxkit::Annex* onnxkit_annex() {
  static const onnxkit::Libraries libraries;
  return &libraries;
}
