#include <gmock/gmock.h>
#include <malloc.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Fresh memory is garbage, so that an operator that relies on zeros fails.
  mallopt(M_PERTURB, 0x81);
  // Property tests repeat exactly, unless the caller asks for other cases.
  setenv("RC_PARAMS", "seed=1", 0);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
