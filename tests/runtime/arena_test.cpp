#include "runtime/arena.hpp"

#include <gmock/gmock.h>

#include <random>

namespace onnxkit::test {
namespace {

using Tenants = std::vector<ArenaLayout::Tenant>;

TEST(ArenaLayout, ReusesAndJoinsGaps) {
  const ArenaLayout layout(Tenants{{.typical_bytes = 64, .first = 0, .last = 1},
                                   {.typical_bytes = 100, .first = 0, .last = 1},
                                   {.typical_bytes = 1, .first = 1, .last = 2},
                                   {.typical_bytes = 192, .first = 2, .last = 2}});
  std::vector<int64_t> offsets(4);
  EXPECT_EQ(layout.place(std::vector<int64_t>{64, 100, 1, 192}, offsets), 256);
  EXPECT_THAT(offsets, testing::ElementsAre(0, 64, 192, 0));
  EXPECT_EQ(layout.place(std::vector<int64_t>{64, 64, 1, 640}, offsets), 704);
  EXPECT_THAT(offsets, testing::ElementsAre(0, 64, 640, 0));
}

TEST(ArenaLayout, KeepsTenantsApartAtAnySizes) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  const auto some_bytes = [&] { return static_cast<int64_t>(random() % 2000); };
  for (int trial = 0; trial < 50; ++trial) {
    Tenants tenants;
    std::vector<int64_t> bytes;
    for (size_t i = 0; i < 60; ++i) {
      tenants.push_back(
          {.typical_bytes = some_bytes(), .first = i / 2, .last = i / 2 + random() % 9});
      bytes.push_back(some_bytes());
    }
    std::vector<int64_t> offsets(tenants.size());
    const int64_t size = ArenaLayout(tenants).place(bytes, offsets);
    for (size_t a = 0; a < tenants.size(); ++a) {
      ASSERT_LE(offsets[a] + bytes[a], size);
      for (size_t b = a + 1; b < tenants.size() && tenants[b].first <= tenants[a].last; ++b)
        ASSERT_TRUE(offsets[a] + bytes[a] <= offsets[b] || offsets[b] + bytes[b] <= offsets[a]);
    }
  }
}

}  // namespace
}  // namespace onnxkit::test
