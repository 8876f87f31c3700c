// Where the tensors of a run lie in one block of memory.
#pragma once

#include <span>
#include <vector>

#include "core/integer.hpp"

namespace onnxkit {

/// Settles once which tensor lies above which, by finding each the smallest gap that fits it at a
/// typical size. Offsets for any other sizes then follow in one pass:
///
///     address ^     [--- b ---]          b starts where the larger of a and c ends;
///             | [- a -]   [- c -]        a and c never meet, so both start at 0
///             +------------------> step
class ArenaLayout {
 public:
  struct Tenant {
    int64_t typical_bytes;
    /// The steps that write it first and read it last.
    size_t first, last;
  };

  ArenaLayout() = default;
  /// `tenants` are in the order of `first`.
  explicit ArenaLayout(std::span<const Tenant> tenants);

  size_t size() const { return neighbours_.size(); }

  /// Gives each tenant an offset for its `bytes`, and returns the size that the arena needs.
  int64_t place(std::span<const int64_t> bytes, std::span<int64_t> offsets) const;

 private:
  static constexpr size_t kNobody = -1;
  /// A tenant, and those next to it when it moved in.
  struct Neighbours {
    size_t tenant, below = kNobody, above = kNobody;
  };
  /// From the lowest tenant up.
  std::vector<Neighbours> neighbours_;
};

}  // namespace onnxkit
