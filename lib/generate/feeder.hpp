// Making a language model's inputs, other than its caches, for one sequence of tokens.
#pragma once

#include "generate/roles.hpp"

namespace onnxkit {

struct FedInput {
  std::string name;
  Role role;
  DType dtype;
  int64_t rank;
};

/// The inputs that have a role, whose batch size it fixes at 1. Refuses one whose type does not
/// suit its role.
std::vector<FedInput> prepare_feeds(Graph& graph, const ModelConfig& config);

/// What an encoder has made of a prompt.
struct Encoded {
  /// [1, tokens, width]
  Tensor states{};
  /// By the stems of their names.
  std::map<std::string, Tensor> projections{};
};

class Feeder {
 public:
  explicit Feeder(std::span<const FedInput> feeds, const Encoded& encoded = {});

  /// Makes the inputs for tokens that follow `seen` others. Memory is kept, and grows by doubling.
  void advance(std::span<const int64_t> tokens, int64_t seen);

  /// In step with the feeds. The caller may append others.
  std::vector<NamedValue> inputs;

 private:
  Tensor& resize(size_t feed, int64_t length);

  std::span<const FedInput> feeds_;
  /// For each feed, the memory that its input begins.
  std::vector<Tensor> room_;
  Shape shape_;
};

}  // namespace onnxkit
