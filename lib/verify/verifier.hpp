// Holding a rewritten model against the original.
#pragma once

#include "graph/module.hpp"
#include "kernels/product_backends.hpp"
#include "kernels/thread_pool.hpp"
#include "onnxkit/rewrite.hpp"
#include "verify/agreement.hpp"

namespace onnxkit {

struct Verdict {
  /// A choice of sizes at which the original could not serve as a check.
  struct LeftOut {
    Sizes sizes;
    std::string why;
  };
  /// Whether any input was made up, and whether any was given.
  bool is_seeded, is_given;
  /// One for each comparison. With none, the result is unverified.
  std::vector<Sizes> sizes{};
  std::vector<LeftOut> left_out{};
  /// Of a lossy candidate.
  Agreement agreement{};
};

/// Both run as written, so that a fault in a rewrite cannot hide by happening in both.
class Verifier {
 public:
  /// Runs the original, if that is asked for and possible.
  Verifier(const Module& original, const VerifyOptions& options);

  /// Refuses the original's batch size unless each row gives what `before` gives for that row.
  void verify_new_batch(const Module& before);

  /// How the candidate's outputs differ, or nothing if they agree or there is nothing to compare.
  std::optional<std::string> mismatch(const Module& candidate);

  /// Takes a mismatch as no verdict if the original's own results move as much when its products
  /// are merely summed in another order, as behind a rounding step. Returns whether they do.
  bool excuse_as_noise();

  /// Measures the error of a lossy candidate. Refuses one that is newly NaN or infinite, or is
  /// beyond a limit that was given.
  void measure(const Module& candidate, std::optional<double> min_cosine);

  /// Warns if the result is unverified.
  Verdict conclude() const;

 private:
  struct Case {
    Sizes sizes;
    std::vector<NamedValue> inputs, outputs;
  };

  void add_case(const Sizes& sizes);
  std::vector<NamedValue> run(const Module& module, std::span<const NamedValue> inputs,
                              Engine::Kind engine = Engine::Fastest);
  std::optional<std::string> compare(const std::vector<NamedValue>& actual,
                                     const Case& expected) const;

  const Module& original_;
  const VerifyOptions& options_;
  ThreadPool pool_{available_cores()};
  DType precision_ = DType::Float32;
  std::vector<Case> cases_;
  std::string obstacle_;
  std::vector<Verdict::LeftOut> left_out_;
  Agreement agreement_;
};

/// Refuses a changed batch size unless each row of the new batch gives what the original gives for
/// that row. Names the first node at which they part.
void verify_rows(const Module& original, const Module& rebatched,
                 std::span<const NamedValue> inputs, const Tolerances& tolerances,
                 ThreadPool& pool);

}  // namespace onnxkit
