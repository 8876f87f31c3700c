#include "runtime/arena.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/memory.hpp"

namespace onnxkit {
namespace {

int64_t padded(int64_t bytes) {
  return checked_multiply(std::max<int64_t>(ceil_div(bytes, kAlignment), 1), kAlignment);
}

/// Hands out offsets, and takes them back for reuse.
class Gaps {
 public:
  int64_t take(int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(by_offset_.find(offset));
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = end_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == end_) {
      offset = by_offset_.rbegin()->first;
      remove(std::prev(by_offset_.end()));
    }
    end_ = checked_add(offset, bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (const auto after = by_offset_.find(end); after != by_offset_.end()) {
      end += after->second;
      remove(after);
    }
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        remove(before);
      }
    }
    add(offset, end - offset);
  }

 private:
  void remove(std::map<int64_t, int64_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  void add(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  std::map<int64_t, int64_t> by_offset_;           // offset to size
  std::set<std::pair<int64_t, int64_t>> by_size_;  // size and offset
  int64_t end_ = 0;
};

}  // namespace

ArenaLayout::ArenaLayout(std::span<const Tenant> tenants) {
  Gaps gaps;
  std::vector<int64_t> offsets(tenants.size());
  std::map<int64_t, size_t> present;      // by offset
  std::multimap<size_t, size_t> leaving;  // by last step
  for (size_t i = 0; i < tenants.size(); ++i) {
    while (!leaving.empty() && leaving.begin()->first < tenants[i].first) {
      const size_t gone = leaving.extract(leaving.begin()).mapped();
      gaps.give_back(offsets[gone], padded(tenants[gone].typical_bytes));
      present.erase(offsets[gone]);
    }
    offsets[i] = gaps.take(padded(tenants[i].typical_bytes));
    const auto place = present.emplace(offsets[i], i).first;
    neighbours_.push_back(
        {.tenant = i,
         .below = place != present.begin() ? std::prev(place)->second : kNobody,
         .above = std::next(place) != present.end() ? std::next(place)->second : kNobody});
    leaving.emplace(tenants[i].last, i);
  }
  std::ranges::sort(neighbours_, {}, [&](const Neighbours& n) { return offsets[n.tenant]; });
}

int64_t ArenaLayout::place(std::span<const int64_t> bytes, std::span<int64_t> offsets) const {
  const auto end_of = [&](size_t tenant) {
    return checked_add(offsets[tenant], padded(bytes[tenant]));
  };
  std::ranges::fill(offsets, 0);
  int64_t size = 0;
  for (const auto [tenant, below, above] : neighbours_) {
    if (below != kNobody) offsets[tenant] = std::max(offsets[tenant], end_of(below));
    const int64_t end = end_of(tenant);
    if (above != kNobody) offsets[above] = std::max(offsets[above], end);
    size = std::max(size, end);
  }
  return size;
}

}  // namespace onnxkit
