// Seeded tensors, and matchers for results.
#pragma once

#include <gmock/gmock.h>

#include "verify/compare.hpp"

namespace onnxkit::test {

/// Seeded values in [-1, 1).
Tensor random_floats(Shape shape, unsigned seed = 1);

testing::Matcher<const Value&> agrees_with(const Value& expected, Tolerance tolerance = {});

/// Matches a callable that throws an Error with `words` in its message.
inline auto is_refused(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace onnxkit::test

namespace onnxkit {

void PrintTo(const Value& value, std::ostream* out);
void PrintTo(const Tensor& tensor, std::ostream* out);

}  // namespace onnxkit
