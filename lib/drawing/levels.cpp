#include "drawing/levels.hpp"

#include <ranges>

namespace onnxkit {
namespace {

/// From the root down.
std::vector<const Box*> path_to(const Box& box) {
  std::vector<const Box*> path;
  for (const Box* at = &box; at != nullptr; at = at->parent) path.push_back(at);
  std::ranges::reverse(path);
  return path;
}

bool is_port(const Edge& value) {
  const auto is_sink = [](const Node* reader) { return reader->op.empty(); };
  return value.producer == nullptr || std::ranges::any_of(value.readers, is_sink);
}

class Wiring {
 public:
  explicit Wiring(const Outline& outline) : levels(outline.boxes().size()), places_(levels.size()) {
    for (const Box& box : outline.boxes()) {
      for (size_t i = 0; i < box.children.size(); ++i) places_[box.children[i]->index] = i;
    }
  }

  std::vector<Level> levels;

  void connect(const Edge& value, const Box& source, const Box& reader) {
    const std::vector<const Box*> up = path_to(source);
    const std::vector<const Box*> down = path_to(reader);
    const auto [from, to] = std::ranges::mismatch(up, down);
    if (from == up.end() || to == down.end()) return;
    add_arrow(*(*from)->parent, place_of(*from), place_of(*to), value);
    for (const Box* inside : std::ranges::subrange(from + 1, up.end()))
      add_arrow(*inside->parent, place_of(inside), stub(*inside->parent, value, true), value);
    for (const Box* inside : std::ranges::subrange(to + 1, down.end())) {
      // Between an If and its branches, a stub would only say what those inside say.
      if (inside->parent->node == nullptr)
        add_arrow(*inside->parent, stub(*inside->parent, value, false), place_of(inside), value);
    }
  }

 private:
  size_t place_of(const Box* box) const { return places_[box->index]; }

  size_t stub(const Box& owner, const Edge& value, bool leaves) {
    constexpr int64_t kMostOnASide = 6;
    const auto [entry, is_new] = stubs_.try_emplace({&owner, &value});
    if (!is_new) return entry->second;
    std::vector<Level::Stub>& stubs = levels[owner.index].stubs;
    // The caches of all layers share one.
    auto stub = std::ranges::find_if(stubs, [&](const Level::Stub& other) {
      return is_port(value) && other.leaves == leaves && is_port(*other.values[0]) &&
             without_numbers(other.values[0]->name) == without_numbers(value.name);
    });
    if (stub == stubs.end()) {
      if (std::ranges::count(stubs, leaves, &Level::Stub::leaves) < kMostOnASide)
        stubs.push_back({leaves, {}});
      stub = std::ranges::find(std::views::reverse(stubs), leaves, &Level::Stub::leaves).base() - 1;
    }
    stub->values.push_back(&value);
    return entry->second = owner.children.size() + (stub - stubs.begin());
  }

  void add_arrow(const Box& owner, size_t from, size_t to, const Edge& value) {
    if (drawn_.emplace(&owner, from, to).second)
      levels[owner.index].arrows.push_back({from, to, &value});
  }

  std::vector<size_t> places_;
  std::map<std::pair<const Box*, const Edge*>, size_t> stubs_;
  std::set<std::tuple<const Box*, size_t, size_t>> drawn_;
};

/// A mask that every layer reads would wrap the picture in arrows. One stays, to give it a place.
void take_out_hubs(Level& level) {
  constexpr int kMostArrows = 5;
  for (const bool by_source : {true, false}) {
    const auto hub = by_source ? &Level::Arrow::from : &Level::Arrow::to;
    const auto spoke = by_source ? &Level::Arrow::to : &Level::Arrow::from;
    std::map<size_t, std::set<size_t>> spokes;
    std::map<size_t, int> others;
    for (const Level::Arrow& arrow : level.arrows) {
      spokes[arrow.*hub].insert(arrow.*spoke);
      ++others[arrow.*spoke];
    }
    std::erase_if(level.arrows, [&](const Level::Arrow& arrow) {
      const std::set<size_t>& ends = spokes[arrow.*hub];
      const bool goes = ends.size() > kMostArrows &&
                        arrow.*spoke != (by_source ? *ends.begin() : *ends.rbegin()) &&
                        others[arrow.*spoke] > 1;
      if (!goes) return false;
      --others[arrow.*spoke];
      (by_source ? level.far_sources : level.far_targets).push_back(arrow);
      return true;
    });
  }
}

}  // namespace

std::vector<Level> levels_of(const Outline& outline) {
  Wiring wiring(outline);
  for (const Box& reader : outline.boxes()) {
    for (const Edge* value : values_read_by(reader)) {
      if (const Box* source = outline.source_of(*value)) wiring.connect(*value, *source, reader);
    }
  }
  std::ranges::for_each(wiring.levels, take_out_hubs);
  return std::move(wiring.levels);
}

}  // namespace onnxkit
