// A model, as read from a file.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxkit/diagnostics.hpp"
#include "onnxkit/tensor.hpp"

namespace onnxkit {

/// One of a model's inputs or outputs.
struct Port {
  std::string name;
  /// Undefined if the model does not say. For a sequence, the type of its tensors.
  DType dtype = DType::Undefined;
  /// With -1 for each open size; nothing if the rank is open or it is not a tensor.
  std::optional<Shape> shape{};
  /// Whether an input may be left out.
  bool has_default = false;
  /// For each of those sizes, the name that the model gives it, or an empty one.
  std::vector<std::string> size_names{};
  /// As ONNX spells it: "tensor(float)", "seq(map(int64,tensor(float)))".
  std::string type{};
};

struct InputSizes {
  /// Each as "[NAME:]1,3,224,224", in which a size may also be a name.
  std::vector<std::string> shapes{};
  /// Values for named sizes.
  std::vector<std::pair<std::string, std::int64_t>> dims{};
};

/// A model never changes, and copies of it share everything. Weights are read when they are needed,
/// so the file must not be overwritten in place while the model or a session made from it lives.
class ONNXKIT_API Model {
 public:
  /// Reads an ONNX or .okm file, recognised by its content. "-" is standard input.
  static Model load(const std::filesystem::path& path);
  /// The same from memory, which is copied. External data is looked for in the working folder.
  static Model from_bytes(std::string_view bytes);

  /// The model with open sizes fixed, or with fixed ones changed or opened. `simplify` and
  /// `convert` verify a changed batch size; nothing else does.
  Model with_sizes(const InputSizes& sizes) const;

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;

  /// For the library's own use.
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace onnxkit
