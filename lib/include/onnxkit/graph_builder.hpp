// Writing a model in C++. Include <onnxkit/builder.hpp>, which adds a method for each operator.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnxkit/model.hpp"

namespace onnxkit {

/// A value in a graph that is being built. An empty one is an optional input that is left out.
class Var {
 public:
  Var() = default;

 private:
  friend class GraphBuilder;
  explicit Var(void* edge) : edge_(edge) {}
  void* edge_ = nullptr;
};
using Vars = std::vector<Var>;

/// What an operator with `Count` outputs returns.
template <std::size_t Count>
using Results = std::conditional_t<Count == 1, Var, std::array<Var, Count>>;

/// A subgraph: a lambda that takes a Var for each of its inputs and returns its outputs as Vars.
struct Body {
  Body() = default;
  template <class Lambda>
    requires requires(Lambda lambda) { std::function(lambda); }
  Body(Lambda lambda) {
    adopt(std::function(std::move(lambda)));
  }

  std::size_t inputs = 0;
  std::function<Vars(const Vars&)> build{};

 private:
  template <class... Inputs>
  void adopt(const std::function<Vars(Inputs...)>& function) {
    inputs = sizeof...(Inputs);
    build = [function](const Vars& given) {
      return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        return function(given[Index]...);
      }(std::index_sequence_for<Inputs...>{});
    };
  }
};

class ONNXKIT_API GraphBuilder {
 public:
  /// Nothing leaves the attribute out. A type is given as its text.
  using Setting = std::optional<
      std::variant<std::int64_t, float, std::string, DType, Tensor, Body, std::vector<std::int64_t>,
                   std::vector<float>, std::vector<std::string>>>;

  /// `opset` is the version of ai.onnx; other domains have their newest, unless `domains` says
  /// otherwise.
  explicit GraphBuilder(int opset, const std::map<std::string, int>& domains = {});

  /// Makes the weights of a model file available by name. They stay mapped, not copied.
  void load_weights(const std::filesystem::path& path);
  Var weight(const std::string& name);
  Tensor weight_value(const std::string& name) const;

  /// `type` is written as `inspect` prints it: "float32[batch,3]", "sequence<int64>". `fallback`,
  /// a weight or a constant, makes the input optional.
  Var input(const std::string& name, const std::string& type, Var fallback = {});
  void output(const std::string& name, Var value);

  Var constant(const Tensor& value);
  template <class T>
  Var scalar(T value) {
    return constant(TensorOf<T>({}, {value}));
  }
  Var ints(std::initializer_list<std::int64_t> values) {
    return constant(TensorOf<std::int64_t>({static_cast<std::int64_t>(values.size())}, values));
  }

  /// Any operator by its name, which outside ai.onnx is "domain::Name".
  Vars node(const std::string& op, const Vars& inputs,
            const std::vector<std::pair<std::string, Setting>>& attributes = {},
            std::size_t outputs = 1);

  /// Refuses an invalid graph, and names the node.
  Model build() const;

 protected:
  template <std::size_t Count>
  static Results<Count> results(const Vars& outputs) {
    std::array<Var, Count> all;
    for (std::size_t i = 0; i < Count; ++i) all[i] = outputs[i];
    if constexpr (Count == 1) {
      return all[0];
    } else {
      return all;
    }
  }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace onnxkit
