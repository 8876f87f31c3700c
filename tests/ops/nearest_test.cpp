#include "runtime/executor.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

/// The specification's "asymmetric" coordinates, rounded down.
Tensor picked(const Tensor& x, const Shape& sizes) {
  Tensor y(DType::Float32, sizes);
  for (int64_t i = 0; i < y.size(); ++i) {
    int64_t source = 0;
    for (int64_t axis = x.rank() - 1, rest = i, step = 1; axis >= 0; --axis) {
      source += rest % sizes[axis] * x.shape()[axis] / sizes[axis] * step;
      rest /= sizes[axis];
      step *= x.shape()[axis];
    }
    y.as<float>()[i] = x.as<float>()[source];
  }
  return y;
}

TEST(Nearest, AnyAxesGrowOrShrinkOnSeveralThreads) {
  // Three planes, so that a thread starts in the middle of one.
  const Tensor x = random_floats({3, 1, 128, 64});
  Executor executor(parse(R"(g (float[3,1,128,64] x, int64[4] sizes) => (y) {
      y = Resize <coordinate_transformation_mode="asymmetric", nearest_mode="floor"> (x, , , sizes)
  })"),
                    {.threads = 2});
  for (const Shape& sizes : std::vector<Shape>{{3, 1, 256, 128},
                                               {3, 1, 512, 256},
                                               {3, 1, 32, 16},
                                               {3, 1, 512, 8},
                                               {3, 1, 1, 128},
                                               {3, 1, 128, 128},
                                               {3, 4, 256, 64},
                                               {6, 1, 64, 64},
                                               {6, 1, 128, 128},
                                               {6, 2, 256, 32}}) {
    const std::vector<NamedValue> inputs = {{"x", x}, {"sizes", vector_of(sizes)}};
    EXPECT_THAT(executor.run(inputs)[0].value, agrees_with(picked(x, sizes), {0, 0}));
  }
}

TEST(Nearest, RowsAndColumnsOutsideACropTakeTheGivenValue) {
  EXPECT_THAT(output_of(R"(g () => (z) <float[2,2] x = {1,2,3,4}, float[4] roi = {-1,0,2,2},
                                        int64[2] sizes = {4,3}, int64[1] flat = {-1}> {
                  y = Resize <coordinate_transformation_mode="tf_crop_and_resize",
                              extrapolation_value=9.0> (x, roi, , sizes)
                  z = Reshape(y, flat) })"),
              agrees_with(vector_of<float>({9, 9, 9, 1, 2, 9, 3, 4, 9, 9, 9, 9})));
}

}  // namespace
}  // namespace onnxkit::test
