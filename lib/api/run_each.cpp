// Running every file of a folder. Workers take whole files, so that decoding, which one thread
// does, leaves no core idle. The caller's thread reports them in order.
#include "api/carried_inputs.hpp"
#include "api/input_reader.hpp"
#include "api/run_job.hpp"
#include "api/samples.hpp"
#include "core/in_order.hpp"
#include "core/notes_once.hpp"
#include "core/progress.hpp"
#include "core/text.hpp"
#include "onnxkit/analyse.hpp"
#include "ops/table.hpp"
#include "reports/json.hpp"
#include "reports/outputs.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

/// Each has its own activations, so their number bounds the memory.
constexpr int kMostWorkers = 8;

/// A file's stem, unless another has that too. No two are alike, even if case is ignored.
Strings result_stems(const std::vector<Path>& files) {
  std::multiset<std::string> stems;
  for (const Path& file : files) stems.insert(lower_case(file.stem()));
  std::set<std::string> taken(stems.begin(), stems.end());
  Strings names;
  for (const Path& file : files) {
    const bool is_unique = stems.count(lower_case(file.stem())) == 1;
    std::string name = is_unique ? file.stem() : file.filename();
    for (int suffix = 2; !is_unique && !taken.insert(lower_case(name)).second; ++suffix)
      name = str("{}_{}", file.filename().string(), suffix);
    names.push_back(name);
  }
  return names;
}

/// Its draws would otherwise depend on which worker is first.
bool draws_at_random(const Module& module) {
  bool draws = false;
  const auto look = [&](const Node& node) {
    const Operator* op = find_operator(node);
    draws = draws ||
            (op != nullptr && op->is(Random) && (node.op != "Dropout" || node.input(2) != nullptr));
  };
  for_each_node(*module.graph, look);
  for (const auto& function : module.functions) for_each_node(function->body, look);
  return draws;
}

bool is_non_finite(const NamedValue& output) {
  if (!output.value.is_tensor() || !is_float(output.value.tensor().dtype())) return false;
  const Statistics s(output.value.tensor());
  return s.nans + s.infinities > 0;
}

/// One file on its way.
struct Item {
  Feed feed{};
  HeldNotes notes{};
  std::optional<Error> failure{};
  std::string line{};
  Json fields{};
  OutputRows rows{};
};

class FolderRun {
 public:
  FolderRun(const Model& model, const RunOptions& options)
      : model_(model),
        options_(options),
        files_(files_in(options.each)),
        carried_(model.state().module, options.carry),
        reader_(model, options.files, options.inputs, InputReader::Positions::Noted,
                carried_.input_names()),
        ranking_(ranking_for(model, options)),
        takes_turns_(!options.carry.empty() || draws_at_random(model.state().module)),
        threads_(execution_for({.threads = options.session.threads}).threads),
        workers_(
            takes_turns_ ? 1 : std::min({threads_, kMostWorkers, static_cast<int>(files_.size())})),
        session_(model, session_options()) {
    std::error_code ignored;
    require(!std::filesystem::equivalent(options.each, options.output, ignored),
            "the results would replace the inputs");
    if (is_table_path(options.output)) {
      std::erase_if(files_, [&](const Path& file) {
        return file == options.output.filename() &&
               std::filesystem::equivalent(options.each / file, options.output, ignored);
      });
      table_.emplace(options.output);
    } else if (!options.output.empty()) {
      make_folder(options.output);
      stems_ = result_stems(files_);
    }
  }

  Report run() {
    std::optional<Progress> progress;
    if (!prints_lines()) progress.emplace("running", std::ssize(files_));
    std::optional<Error> fatal;
    try {
      in_order(
          files_.size(), workers_, [&](size_t index) { return begin(index); },
          [&](size_t index, std::future<Item>& item) {
            if (progress) progress->advance(1);
            return finish(index, item.get());
          });
      if (table_ && ran_ > 0) table_->commit();
    } catch (const Error& error) {
      if (!options_.on_piece || ran_ + failed_ == 0) throw;
      // A part of the report is out, and must still be closed.
      if (options_.on_failure) options_.on_failure(error);
      fatal = error;
    }
    Json counts = {{"ran", ran_}, {"failed", failed_}};
    if (fatal) counts.update({{"error", fatal->what()}, {"hint", fatal->hint()}});
    report_.json +=
        (ran_ + failed_ == 0 ? kOpening : "") + ("]," + on_one_line(counts).substr(1)) + '\n';
    if (!options_.output.empty() && !fatal)
      report_.text += str("Ran {} of {} files.\n", ran_, files_.size());
    report_.ok = failed_ == 0 && !fatal;
    return report_;
  }

 private:
  static constexpr const char* kOpening = R"({"schema":1,"results":[)";

  SessionOptions session_options() const {
    SessionOptions session = options_.session;
    // The session's threads help one run at a time.
    session.threads = threads_ - workers_ + 1;
    return session;
  }

  bool prints_lines() const { return options_.output.empty() || (ranking_.count > 0 && !table_); }

  static void attempt(Item& item, FunctionRef<void()> step) {
    if (item.failure) return;
    try {
      std::ranges::move(hold_notes(step), std::back_inserter(item.notes));
    } catch (const Error& error) {
      item.failure = error;
    }
  }

  /// On a worker.
  Item begin(size_t index) {
    Item item{.fields = {{"file", files_[index].string()}}};
    attempt(item, [&] { item.feed = reader_.read(options_.each / files_[index]); });
    if (!takes_turns_) attempt(item, [&] { compute(index, item); });
    return item;
  }

  void compute(size_t index, Item& item) {
    Feed feed = std::exchange(item.feed, {});
    if (!options_.carry.empty()) {
      feed = {.values = Feed(feed).whole(), .rate = feed.rate};
      carried_.fill(feed.values);
    }
    const std::vector<NamedValue> outputs = run_whole(model_, session_, feed);
    if (options_.find_nan && std::ranges::any_of(outputs, is_non_finite))
      refuse_non_finite(feed, item);
    require_labels_fit(outputs, ranking_, options_);
    if (!options_.carry.empty()) carried_.keep(outputs);
    if (table_) {
      const auto is_batch = [](const NamedValue& input) {
        return input.value.is_tensor() && input.value.tensor().rank() > 1 &&
               input.value.tensor().shape()[0] > 1;
      };
      const bool has_rows = !feed.tables.empty() || std::ranges::any_of(feed.values, is_batch);
      item.rows = output_rows(outputs, has_rows ? common_rows(outputs) : 1, ranking_,
                              options_.output, files_[index]);
    } else if (!options_.output.empty()) {
      write_outputs(model_, outputs, result_path(index, outputs.size()), options_.format,
                    feed.rate != 0 ? feed.rate : options_.inputs.rate);
    }
    item.line = str("{}: {}\n", file_label(files_[index]),
                    outputs_in_brief(outputs, ranking_, item.fields));
  }

  [[noreturn]] void refuse_non_finite(Feed feed, Item& item) const {
    Report trace = find_nan(model_, std::move(feed).whole(),
                            {.backend = options_.session.backend, .threads = 1});
    item.fields["non_finite"] = Json::parse(trace.json)["non_finite"];
    if (trace.ok)
      throw Error("an output has NaN or infinity, but not when the graph runs as written");
    trace.text.pop_back();
    throw Error(trace.text);
  }

  /// One file for a single output, and otherwise an archive or a folder.
  Path result_path(size_t index, size_t outputs) const {
    const bool is_npy = options_.format == TensorFormat::Npy;
    const std::string_view several = is_npy ? ".npz" : "/";
    return options_.output /
           str("{}{}", stems_[index], outputs == 1 ? extension_for(options_.format) : several);
  }

  /// On the caller's thread. Returns whether to go on.
  bool finish(size_t index, Item item) {
    if (takes_turns_) attempt(item, [&] { compute(index, item); });
    if (!item.failure && table_ && !table_->fits(item.rows))
      item.failure =
          Error("its outputs have other sizes than the first file's", "write them to a folder");
    notes_.say(item.notes);
    const bool is_first = ran_ + failed_ == 0;
    if (item.failure) {
      tell_failure(file_label(options_.each / files_[index]), item);
    } else if (table_) {
      table_->add(item.rows);
    }
    ++(item.failure ? failed_ : ran_);
    if (!item.failure && prints_lines()) report_.text += item.line;
    report_.json += (is_first ? kOpening : ",") + on_one_line(item.fields);
    const bool is_wanted = !options_.on_piece || options_.on_piece(std::exchange(report_, {}));
    // Files are still to be written when nobody reads the report.
    return (is_wanted || !options_.output.empty()) && (!item.failure || options_.carry.empty());
  }

  void tell_failure(const std::string& label, Item& item) const {
    const std::string why = item.failure->what();
    const Error error(why.find(label) == std::string::npos ? label + ": " + why : why,
                      item.failure->hint());
    item.fields.erase("outputs");
    item.fields["error"] = error.what();
    if (options_.on_failure) options_.on_failure(error);
  }

  const Model& model_;
  const RunOptions& options_;
  std::vector<Path> files_;
  CarriedInputs carried_;
  InputReader reader_;
  Ranking ranking_;
  /// Whether the runs must happen in order. The one worker then only reads ahead.
  bool takes_turns_;
  int threads_, workers_;
  Session session_;
  std::optional<TableFile> table_;
  Strings stems_;
  NotesOnce notes_;
  int64_t ran_ = 0, failed_ = 0;
  Report report_;
};

}  // namespace

Report run_each(const Model& model, const RunOptions& options) {
  return FolderRun(model, options).run();
}

}  // namespace onnxkit
