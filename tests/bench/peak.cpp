// Prints one core's float32 multiply-add rate in GFLOP/s. Built with -march=native by ./dev bench.
#include <array>
#include <chrono>
#include <cstdio>

int main(int argc, char** /*argv*/) {
#ifdef __AVX512F__
  constexpr int kLanes = 16;
#else
  constexpr int kLanes = 8;
#endif
  using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
  constexpr int kSteps = 50'000'000;
  // Enough independent sums to fill two units with a latency of five.
  struct Sum {
    Vector value;
  };
  std::array<Sum, 12> sums{};
  float seed = 0;
  for (Sum& sum : sums) sum.value += ++seed;
  const Vector factor = Vector{} + 0.5F / static_cast<float>(argc);
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Sum& sum : sums) sum.value = sum.value * factor + factor;
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  float total = 0;
  for (const Sum& sum : sums) {
    for (int lane = 0; lane < kLanes; ++lane) total += sum.value[lane];
  }
  std::printf("%.0f\n", 2e-9 * kLanes * sums.size() * kSteps / time.count());
  return total > 0 ? 0 : 1;
}
