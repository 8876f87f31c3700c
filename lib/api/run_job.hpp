// What running one set of files and running a folder have in common.
#pragma once

#include "api/feed.hpp"
#include "api/state.hpp"
#include "onnxkit/run.hpp"
#include "reports/output_table.hpp"

namespace onnxkit {

Ranking ranking_for(const Model& model, const RunOptions& options);

/// Refuses labels that were given, and suit no output.
void require_labels_fit(std::span<const NamedValue> outputs, const Ranking& ranking,
                        const RunOptions& options);

/// Runs a feed, and a table in it some rows at a time if that gives the same. `take` gets each
/// run's outputs with the number of the table's rows, or 0 without a table.
void run_in_portions(const Model& model, const Session& session, Feed feed,
                     FunctionRef<void(std::vector<NamedValue> outputs, int64_t rows)> take);

/// The same, with the portions joined.
std::vector<NamedValue> run_whole(const Model& model, const Session& session, Feed feed);

/// A table that takes its name on `commit`.
class TableFile {
 public:
  explicit TableFile(const Path& path) : file_(path) {}

  bool fits(const OutputRows& rows) const { return header_.empty() || header_ == rows.header; }
  void add(const OutputRows& rows);
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  std::string header_;
};

/// With its dot.
std::string_view extension_for(TensorFormat format);

Report run_each(const Model& model, const RunOptions& options);

}  // namespace onnxkit
