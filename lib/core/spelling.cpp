// Guessing what a mistyped name was meant to be.
#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/text.hpp"

namespace onnxkit {
namespace {

/// The letters to add, drop, change or swap.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min(std::min(above[j], row[j - 1]) + 1,
                        above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 3;
  constexpr std::size_t kShortestPart = 3;
  const std::string wanted = lower_case(std::string(typed));
  std::size_t nearest = wanted.size() * 2 / 5;
  std::vector<std::string> best;
  for (const std::string& name : names) {
    const std::string candidate = lower_case(name);
    const bool has_it =
        wanted.size() >= kShortestPart && candidate.find(wanted) != std::string::npos;
    const std::size_t distance = has_it ? 0 : edit_distance(wanted, candidate);
    if (name.empty() || distance > nearest) continue;
    if (distance < nearest) best.clear();
    nearest = distance;
    if (best.size() < kMost && std::ranges::count(best, quote(name)) == 0)
      best.push_back(quote(name));
  }
  if (best.empty()) return "";
  const std::string last = std::move(best.back());
  best.pop_back();
  return str("did you mean {}{}{}?", join(best, ", "), best.empty() ? "" : " or ", last);
}

}  // namespace onnxkit
