// All that needs libonnx, protobuf's C++ library or RE2 is in a library of its own, loaded on first
// use. They bring some sixty others along, which take longer to load than a small model to run.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxkit {

/// The last of each that libonnx knows.
inline constexpr std::int64_t kLibraryIrVersion = 13;
inline constexpr std::int64_t kLibraryDataType = 26;

/// A regular expression in RE2's syntax.
class Re2 {
 public:
  /// The match, and its first group if it has one.
  using Found = std::array<std::string_view, 2>;

  virtual ~Re2() = default;

  /// Empty if the expression is valid.
  virtual std::string error() const = 0;
  virtual bool matches_all_of(std::string_view text) const = 0;
  virtual std::optional<Found> at_start_of(std::string_view text) const = 0;
};

/// Messages pass as their bytes. What libonnx refuses comes back as a std::exception.
class Annex {
 public:
  enum class Syntax : std::uint8_t { Onnx, Protobuf, Json };

  struct OperatorName {
    std::string domain, name;
  };

  /// One version of an operator. The numbers are those of libonnx's enumerations.
  struct Definition {
    struct Parameter {
      std::string name, type;
      int option;
      bool is_homogeneous;
      std::vector<std::string_view> allowed_types;
    };
    struct Attribute {
      std::string name;
      int type;
      bool is_required;
      /// An AttributeProto; empty if there is no default.
      std::string fallback;
    };

    int since;
    bool is_deprecated, is_function;
    std::vector<Parameter> inputs{}, outputs{};
    std::vector<Attribute> attributes{};
  };

  /// A NodeProto, and a TypeProto for each of its inputs.
  struct Call {
    std::string node;
    std::vector<std::string> types;
  };

  virtual ~Annex() = default;

  virtual std::string parse(const std::string& text, Syntax syntax) const = 0;
  /// Nothing if the syntax cannot hold the model.
  virtual std::optional<std::string> print(std::string_view model, Syntax syntax) const = 0;
  /// Runs the full checker.
  virtual void check(std::string_view model) const = 0;
  virtual std::string convert(std::string_view model, int opset) const = 0;

  virtual std::vector<OperatorName> operators() const = 0;
  virtual std::optional<Definition> definition(const OperatorName& op, int opset) const = 0;
  /// The FunctionProto that defines the operator. Some can be built only for a call.
  virtual std::optional<std::string> function(const OperatorName& op, int opset,
                                              const std::optional<Call>& call) const = 0;

  virtual std::unique_ptr<const Re2> compile(std::string_view expression) const = 0;
};

const Annex& annex();

}  // namespace onnxkit

/// The one symbol that the library exports.
extern "C" [[gnu::visibility("default")]] const onnxkit::Annex* onnxkit_annex();
