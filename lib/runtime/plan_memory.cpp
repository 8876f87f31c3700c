#include "runtime/plan_memory.hpp"

#include <numeric>

#include "ops/spare_rows.hpp"

namespace onnxkit {
namespace {

using Index = Plan::Index;
using Slot = Plan::Slot;
using Step = Plan::Step;

/// Only the proportions matter, and strides divide a power of two.
constexpr int64_t kTypicalSize = 256;
/// Keeps the sum of any number of tenants far from overflow.
constexpr int64_t kLargestTypicalBytes = int64_t{1} << 40;

int64_t typical_bytes(const Type& type) {
  if (!type.shape || type.dtype == DType::Undefined) return kTypicalSize * kTypicalSize;
  try {
    const Dim count = product(*type.shape).mapped([](const Dim&) { return kTypicalSize; });
    return std::clamp<int64_t>((count * element_size(type.dtype)).number(), 0,
                               kLargestTypicalBytes);
  } catch (const Error&) {
    // These sizes do not suit the model.
    return kTypicalSize * kTypicalSize;
  }
}

class MemoryPlanner {
 public:
  MemoryPlanner(Plan& plan, const std::vector<std::vector<Index>>& reads)
      : plan_(plan), reads_(reads), last_read_(plan.slots.size()), root_(plan.slots.size()) {
    std::iota(root_.begin(), root_.end(), 0);
  }

  void run() {
    find_last_reads();
    memory_ends_ = last_read_;
    for (Index i = 0; i < plan_.steps.size(); ++i) {
      share_memory(i);
      mark_escapes(plan_.steps[i]);
    }
    claim_results();
    rule_out_spare_rows();
    lay_out();
  }

 private:
  static Index end_of_outputs(const Step& step) {
    return step.first_output + step.node->outputs().size();
  }

  void find_last_reads() {
    const Index end = plan_.steps.size();
    made_at_.assign(plan_.slots.size(), Plan::kNone);
    for (Index i = 0; i < end; ++i) {
      for (const Index slot : reads_[i]) {
        // The next run reads it again.
        const bool lasts = plan_.slots[slot].source == Slot::Lasting && i >= plan_.lasting_steps;
        last_read_[slot] = lasts ? end : i;
      }
      const Step& step = plan_.steps[i];
      for (Index slot = step.first_output; slot < end_of_outputs(step); ++slot)
        last_read_[slot] = made_at_[slot] = i;
    }
    for (const Index slot : plan_.results) last_read_[slot] = end;

    std::vector<int> last_uses(plan_.slots.size());
    for (Index i = 0; i < end; ++i) {
      for (const Index slot : reads_[i]) last_uses[slot] += last_read_[slot] == i ? 1 : 0;
    }
    for (Index slot = 0; slot < plan_.slots.size(); ++slot) {
      if (last_read_[slot] == end || plan_.slots[slot].source == Slot::Constant) continue;
      Step& step = plan_.steps[last_read_[slot]];
      if (plan_.slots[slot].source != Slot::Capture) step.ends.push_back(slot);
      if (last_uses[slot] == 1) step.spends.push_back(slot);
    }
  }

  /// Whether the frame provides the memory of a root, and so knows all that refer to it.
  bool is_provided(Index root) const {
    return made_at_[root] != Plan::kNone && !plan_.steps[made_at_[root]].makes_own_outputs();
  }

  bool can_overwrite(Index step, Index slot) const {
    if (slot == Plan::kNone || !plan_.relies_on_facts) return false;
    const Type& type = plan_.slots[slot].edge->type;
    const Index root = root_[slot];
    return is_provided(root) && memory_ends_[root] == step && !plan_.slots[root].escapes &&
           type.shape && type.dtype != DType::Undefined && type.dtype != DType::String &&
           type == plan_.steps[step].node->output().type;
  }

  void share_memory(Index index) {
    Step& step = plan_.steps[index];
    if (step.kind == Step::Sizes) return;
    if (step.op->is(View)) step.shares = 0;
    for (Index i = 0; step.op->is(InPlace) && i < step.inputs.size(); ++i) {
      if (step.shares == Plan::kNone && can_overwrite(index, step.inputs[i])) step.shares = i;
    }
    // A node without its input is refused when it runs.
    if (step.shares >= step.inputs.size() || step.inputs[step.shares] == Plan::kNone) return;
    const Index root = root_[step.first_output] = root_[step.inputs[step.shares]];
    memory_ends_[root] = std::max(memory_ends_[root], last_read_[step.first_output]);
  }

  void escape(Index slot) { plan_.slots[root_[slot]].escapes = true; }

  /// An operator that makes its own outputs may hand an input on in them, as in a sequence.
  void mark_escapes(const Step& step) {
    if (!step.makes_own_outputs() || step.op->is(Static)) return;
    for (const Index slot : step.inputs) {
      if (slot != Plan::kNone && step.kind != Step::Branch) escape(slot);
    }
    for (const Plan& body : step.bodies) {
      for (const auto& [edge, inner] : body.captures) {
        if (body.slots[inner].escapes) escape(step.captured.at(edge));
      }
    }
  }

  void claim_results() {
    for (Index i = 0; i < plan_.results.size(); ++i) {
      const Index root = root_[plan_.results[i]];
      Slot& slot = plan_.slots[root];
      slot.escapes = true;
      const bool claims = slot.source == Slot::Computed && slot.result == Plan::kNone &&
                          plan_.steps[made_at_[root]].kind != Step::Free;
      if (claims) slot.result = i;
      plan_.owns_result.push_back(claims && is_provided(root));
    }
  }

  void rule_out_spare_rows() {
    const auto rule_out = [&](Index slot) { plan_.slots[slot].takes_spare_rows = false; };
    for (const Step& step : plan_.steps) {
      for (Index i = 0; i < step.inputs.size(); ++i) {
        const bool allows = step.kind == Step::Foreseen && allows_spare_rows(*step.node, i);
        if (step.inputs[i] != Plan::kNone && !allows) rule_out(step.inputs[i]);
      }
      if (step.op->is(Appends) && !allows_spare_rows(*step.node, 0)) rule_out(step.first_output);
      for (const Plan& body : step.bodies) {
        for (const auto& [edge, inner] : body.captures) {
          if (step.kind != Step::Branch || !body.slots[inner].takes_spare_rows)
            rule_out(step.captured.at(edge));
        }
      }
    }
    // Only the one result that a slot is written for can be carried.
    for (Index i = 0; i < plan_.results.size(); ++i) {
      if (plan_.slots[plan_.results[i]].result != i) rule_out(plan_.results[i]);
    }
  }

  void lay_out() {
    std::vector<ArenaLayout::Tenant> tenants;
    for (Index index = 0; index < plan_.slots.size(); ++index) {
      Slot& slot = plan_.slots[index];
      if (root_[index] != index || !is_provided(index) || slot.escapes) continue;
      slot.tenant = tenants.size();
      plan_.tenants.push_back(index);
      tenants.push_back({.typical_bytes = typical_bytes(slot.edge->type),
                         .first = made_at_[index],
                         .last = memory_ends_[index]});
    }
    plan_.layout = ArenaLayout(tenants);
  }

  Plan& plan_;
  const std::vector<std::vector<Index>>& reads_;
  /// These are by slot. A root is the first slot to have a piece of memory, which then ends with
  /// the last read of any slot that shares it.
  std::vector<Index> last_read_, root_, made_at_, memory_ends_;
};

}  // namespace

void plan_memory(Plan& plan, const std::vector<std::vector<Plan::Index>>& reads) {
  MemoryPlanner(plan, reads).run();
}

}  // namespace onnxkit
