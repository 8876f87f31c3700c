// Winograd's guarantee: each output is as good as its own window allows, whatever lies next to it.
#include "kernels/winograd.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/allocations.hpp"
#include "support/plain_layer.hpp"
#include "support/simd.hpp"

namespace onnxkit::test {
namespace {

class Winograd : public EachSimd {};
INSTANTIATE_TEST_SUITE_P(Simd, Winograd, simd_levels());

/// As a share of the sum of the terms' magnitudes. The bound of a direct float32 sum of as many
/// terms as these layers have is 171 roundings.
constexpr double kError = 128 * 0x1p-24;

constexpr int64_t kHeight = 10;
constexpr int64_t kWidth = 11;
constexpr int64_t kInputs = 19;
constexpr int64_t kOutputs = 21;

/// Tiles and vectors are cut short on every side.
PlainLayer small_layer(int64_t pad = 1) {
  return PlainLayer({.inputs = kInputs,
                     .outputs = kOutputs,
                     .axes = {{.input = kHeight, .kernel = 3, .pad_begin = pad, .pad_end = pad},
                              {.input = kWidth, .kernel = 3, .pad_begin = pad, .pad_end = 1}}});
}

struct Element {
  int64_t row, column, channel;
  float value;

  bool is_in_hole() const { return row >= 3 && row < 6 && column >= 2 && column < 7; }
  bool is_spot() const { return row == 4 && column == 5 && channel == 2; }
};

struct Tap {
  int64_t filter, channel, index;
  float value;
};

template <class Part>
struct Edit {
  const char* name;
  std::function<float(const Part&)> apply;
};

void edit(PlainLayer& plain, const Edit<Element>& input) {
  int64_t i = 0;
  for (float& value : plain.x.as<float>()) {
    value = input.apply({.row = i / kInputs / kWidth,
                         .column = i / kInputs % kWidth,
                         .channel = i % kInputs,
                         .value = value});
    ++i;
  }
}

void edit(PlainLayer& plain, const Edit<Tap>& filters) {
  int64_t i = 0;
  for (float& value : plain.filters.as<float>()) {
    value = filters.apply(
        {.filter = i / 9 / kInputs, .channel = i / 9 % kInputs, .index = i % 9, .value = value});
    ++i;
  }
}

double error_of(PlainLayer& plain) {
  winograd_convolution(plain.layer(), winograd_filters(plain.packed_groups()[0]),
                       ThreadPool::serial());
  return worst_error(plain.y, plain.sums());
}

Edit<Element> spot(const char* name, float value) {
  return {name, [=](const Element& e) { return e.is_spot() ? value : e.value; }};
}

Edit<Element> hole(const char* name, float factor) {
  return {name, [=](const Element& e) { return e.is_in_hole() ? factor * e.value : e.value; }};
}

std::vector<Edit<Element>> inputs() {
  return {
      {"noise", [](auto e) { return e.value; }},
      {"after a ReLU", [](auto e) { return std::max(e.value, 0.0F); }},

      {"a mask", [](auto e) { return e.is_in_hole() ? 0.0F : 1.0F; }},
      hole("a hole", 0),
      hole("a dim patch", 1e-2F),
      hole("a dark patch", 1e-6F),
      hole("a bright patch", 1e3F),
      {"a hole in one channel",
       [](auto e) { return e.is_in_hole() && e.channel == 2 ? 0 : e.value; }},
      {"a hole in tiny values", [](auto e) { return e.is_in_hole() ? 0 : e.value * 1e-25F; }},
      {"a hole in huge values", [](auto e) { return e.is_in_hole() ? 0 : e.value * 1e25F; }},
      {"a hole beside a loud channel",
       [](auto e) {
         if (e.channel == 0) return 1e6F;
         return e.is_in_hole() ? 0 : e.value;
       }},
      spot("a spot of 100", 100),
      spot("a spot of 1e6", 1e6F),
      spot("a spot near overflow", 1e38F),
      spot("an infinity", INFINITY),
      spot("a NaN", NAN),
  };
}

std::vector<Edit<Tap>> filters() {
  return {
      {"dense", [](auto t) { return t.value; }},
      {"ones", [](auto /*t*/) { return 1.0F; }},
      {"one-hot",
       [](auto t) { return t.channel == t.filter && t.index == t.filter % 9 ? 1.0F : 0; }},
      {"a shift of all channels", [](auto t) { return t.index == 0 ? t.value : 0; }},
      {"one shift among dense",
       [](auto t) { return t.filter != 5 || (t.index == 8 && t.channel == 2) ? t.value : 0; }},
      {"depthwise", [](auto t) { return t.channel == t.filter ? t.value : 0; }},
      {"three groups", [](auto t) { return t.channel % 3 == t.filter % 3 ? t.value : 0; }},
      {"four groups", [](auto t) { return t.channel % 4 == t.filter % 4 ? t.value : 0; }},
      {"two groups", [](auto t) { return t.channel % 2 == t.filter % 2 ? t.value : 0; }},
      {"blind to two channels",
       [](auto t) { return t.channel == 0 || t.channel == 2 ? 0 : t.value; }},
      {"mostly dead", [](auto t) { return t.filter < 4 ? t.value : 0; }},
      {"of many sizes", [](auto t) { return std::ldexp(t.value, -static_cast<int>(t.filter)); }},
  };
}

TEST_P(Winograd, EachOutputIsAsGoodAsItsOwnWindowAllows) {
  for (const Edit<Tap>& filter : filters()) {
    for (const Edit<Element>& input : inputs()) {
      PlainLayer plain = small_layer();
      edit(plain, filter);
      edit(plain, input);
      EXPECT_LE(error_of(plain), kError) << input.name << ", " << filter.name;
    }
  }
}

TEST_P(Winograd, ALoneTermThatIsSmallByChanceKeepsThreeDigits) {
  for (const Edit<Tap>& filter : filters()) {
    PlainLayer plain = small_layer();
    edit(plain, filter);
    edit(plain, Edit<Element>{"very sparse", [](auto e) { return e.value > 0.98F ? e.value : 0; }});
    EXPECT_LE(error_of(plain), 0x1p-10) << filter.name;
  }
}

TEST_P(Winograd, WindowsInThePaddingGiveExactZeros) {
  for (const int64_t pad : {0, 3, 6}) {
    PlainLayer plain = small_layer(pad);
    EXPECT_LE(error_of(plain), kError) << pad;
  }
}

TEST_P(Winograd, ThreadsShareTilesAndTheResidualMayLieInTheOutput) {
  ThreadPool pool(3);
  for (const int64_t batch : {1, 7}) {
    LayerSizes sizes = small_layer().sizes;
    sizes.batch = batch;
    PlainLayer plain(sizes);
    edit(plain, hole("a hole", 0));
    ImageLayer layer = plain.layer();
    std::vector<PlainSum> sums = plain.sums();
    const Tensor bias = add_epilogue(layer, sums);
    winograd_convolution(layer, winograd_filters(plain.packed_groups()[0]), pool);
    EXPECT_LE(worst_error(plain.y, sums), kError) << batch;
  }
}

TEST_P(Winograd, SparseActivationsStayOnTheFastRouteAndAllocateNothing) {
  PlainLayer plain = small_layer();
  edit(plain, Edit<Element>{"after a ReLU", [](auto e) { return std::max(e.value - 0.4F, 0.0F); }});
  // With zeros for the filters of the direct routes, whatever takes them comes out as zero.
  WinogradFilters filters = winograd_filters(plain.packed_groups()[0]);
  std::ranges::fill(plain.filters.as<float>(), 0.0F);
  std::ranges::fill(filters.by_filter.as<float>(), 0.0F);
  filters.direct = plain.packed_groups()[0];
  const ImageLayer layer = plain.layer();
  winograd_convolution(layer, filters, ThreadPool::serial());
  EXPECT_LT(std::ranges::count(plain.y.as<float>(), 0.0F), plain.y.size() / 200);
  const int64_t before = allocations();
  winograd_convolution(layer, filters, ThreadPool::serial());
  EXPECT_EQ(allocations(), before);
}

TEST(WinogradChoice, NeedsPlainWideFiltersAndEnoughTiles) {
  EXPECT_TRUE(could_suit_winograd({16, 16, 3, 3}, {}, Ints{1, 1}));
  EXPECT_FALSE(could_suit_winograd({16, 16, 3, 3}, Ints{1, 2}, {}));
  EXPECT_FALSE(could_suit_winograd({16, 16, 3, 3}, {}, Ints{2, 1}));
  for (const Shape& shape : std::vector<Shape>{{16, 3, 3, 3}, {16, 16, 3, 1}, {16, 16, 3}})
    EXPECT_FALSE(could_suit_winograd(shape, {}, {}));
  EXPECT_TRUE(suits_winograd(small_layer().layer()));
  EXPECT_FALSE(suits_winograd(small_layer(0).layer()));
}

}  // namespace
}  // namespace onnxkit::test
