// Group and instance normalisation with the channels last, and the activation that follows.
#include "kernels/group_norm.hpp"
#include "lowering/channels_last.hpp"
#include "lowering/epilogue.hpp"

namespace onnxkit {
namespace {

struct GroupNormalisation {
  /// Nothing for one group per channel.
  std::optional<int64_t> groups;
  float epsilon;
  Epilogue::Settings epilogue;

  std::string name() const { return "GroupNorm" + epilogue.suffix; }

  void infer(Inference& in) const {
    const Dim channels = in.shape(0).back();
    require(assume_equal(floor_mod(channels, groups.value_or(1)), 0),
            "{} channels do not form {} groups", channels, groups.value_or(1));
    in.expect_shape(1, {channels});
    in.expect_shape(2, {channels});
    in.set_shape(0, in.shape(0));
  }

  void evaluate(const Call& call) const {
    const Tensor& x = call.in(0);
    normalise_groups({.shape = split_at(x.shape(), 1, x.rank() - 1),
                      .groups = groups.value_or(x.shape().back()),
                      .x = raw<float>(x),
                      .y = raw<float>(call.out()),
                      .scale = raw<float>(call.in(1)),
                      .bias = raw<float>(call.in(2)),
                      .epsilon = epsilon,
                      .activation = epilogue.activation},
                     call.context.engine.pool());
  }
};

}  // namespace

void lower_group_norms(Lowering& lowering) {
  for_each_layer(lowering, ChannelsLast::GroupNorm, [](Node& node) {
    const Epilogue epilogue = Epilogue::after(node, {.bias = node.input(2)});
    GroupNormalisation kernel{.epsilon = node.real("epsilon", 1e-5F),
                              .epilogue = epilogue.settings};
    if (node.op == "GroupNormalization") kernel.groups = node.integer("num_groups");
    epilogue.replace(node, add_kernel(*epilogue.end, node.op, node.inputs(), kernel));
  });
}

}  // namespace onnxkit
