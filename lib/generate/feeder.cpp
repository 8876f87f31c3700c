#include "generate/feeder.hpp"

#include "core/cast.hpp"
#include "core/text.hpp"
#include "graph/input_axes.hpp"
#include "passes/facts.hpp"
#include "runtime/tensor_editor.hpp"

namespace onnxkit {
namespace {

bool suits(Role role, const Edge& input) {
  const int64_t rank = rank_of(input);
  const DType dtype = input.type.dtype;
  switch (role) {
    case Role::Tokens:
    case Role::Positions:
      return kIndices.contains(dtype) && (rank == 1 || rank == 2);
    case Role::Mask:
    case Role::EncoderMask:
      return (kNumbers | kBool).contains(dtype) && rank == 2 &&
             !input.type.shape->back().is_number();
    case Role::LogitsToKeep:
    case Role::UsesCache:
      return (kIndices | kBool).contains(dtype) && (rank == 0 || rank == 1);
    default:
      return kFloats.contains(dtype) && rank >= 3;
  }
}

void fix_batch(Edge& input) {
  Dim& batch = input.type.shape->front();
  if (batch.is_number() && batch != 1) {
    throw Error(str("input {} takes {} sequences at once, not one", quote(input.name), batch),
                "export the model with an open batch size");
  }
  batch = 1;
}

Tensor ones(DType dtype, int64_t count) { return cast(vector_of(Ints(count, 1)), dtype); }

Tensor projection_for(const FedInput& feed, const Encoded& encoded) {
  const auto found = encoded.projections.find(cache_stem(feed.name));
  if (found == encoded.projections.end()) fail("nothing computes its input {}", quote(feed.name));
  return found->second;
}

}  // namespace

std::vector<FedInput> prepare_feeds(Graph& graph, const ModelConfig& config) {
  const std::vector<Role> roles = roles_of(graph, config);
  std::vector<FedInput> feeds;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i] == Role::Other) continue;
    Edge& input = *graph.inputs[i];
    require(suits(roles[i], input), "generate cannot fill its input {} ({})", quote(input.name),
            input.type);
    if (rank_of(input) > 1) fix_batch(input);
    // Some exporters give the mask's length the name of the new tokens'.
    if (roles[i] == Role::Mask && std::ranges::count(roles, Role::Other) > 0)
      name_apart(graph, {{.input = i, .axis = 1}});
    input.default_value.reset();
    feeds.push_back({input.name, roles[i], input.type.dtype, rank_of(input)});
  }
  return feeds;
}

Feeder::Feeder(std::span<const FedInput> feeds, const Encoded& encoded)
    : feeds_(feeds), room_(feeds.size()) {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const FedInput& feed = feeds[i];
    Value& value = inputs.emplace_back(NamedValue{feed.name, Tensor()}).value;
    if (feed.role == Role::LogitsToKeep) resize(i, 1);
    if (feed.role == Role::EncoderMask) resize(i, encoded.states.shape().at(1));
    if (feed.role == Role::EncoderStates) value = cast(encoded.states, feed.dtype);
    if (feed.role == Role::EncoderProjection) value = projection_for(feed, encoded);
  }
}

/// An element that has never been written to is 1.
Tensor& Feeder::resize(size_t feed, int64_t length) {
  constexpr int64_t kLeastRoom = 1024;
  Tensor& room = room_[feed];
  if (room.size() < length) room = ones(feeds_[feed].dtype, std::max(2 * length, kLeastRoom));
  shape_.assign(feeds_[feed].rank, 1);
  if (!shape_.empty()) shape_.back() = length;
  auto& input = std::get<Tensor>(inputs[feed].value);
  TensorEditor::set_form(input, room.dtype(), shape_, length);
  TensorEditor::share_memory(input, room);
  return input;
}

void Feeder::advance(std::span<const int64_t> tokens, int64_t seen) {
  const int64_t count = std::ssize(tokens);
  for (size_t i = 0; i < feeds_.size(); ++i) {
    const auto write = [&](int64_t length, const auto& element_at) {
      Tensor& input = resize(i, length);
      dispatch<std::int32_t, int64_t, bool>(input.dtype(), [&]<class T>() {
        for (int64_t k = 0; k < length; ++k) raw<T>(input)[k] = static_cast<T>(element_at(k));
      });
    };
    const Role role = feeds_[i].role;
    if (role == Role::Tokens) write(count, [&](int64_t k) { return tokens[k]; });
    if (role == Role::Positions) write(count, [&](int64_t k) { return seen + k; });
    if (role == Role::UsesCache) write(1, [&](int64_t) { return seen > 0; });
    if (role == Role::Mask) resize(i, seen + count);
  }
}

}  // namespace onnxkit
