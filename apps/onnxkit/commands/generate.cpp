#include <atomic>
#include <csignal>

#include "command.hpp"

namespace onnxkit::cli {
namespace {

struct GenerateFlags {
  std::string folder, prompt;
  GenerateOptions chosen;
  std::optional<double> temperature, top_p;
  SessionFlags session;

  Flags flags() {
    return Flags{{"FOLDER",
                  "",
                  "An exported model with its tokenizer.json, or a decoder in one",
                  &folder,
                  {},
                  true},
                 {"--prompt", "TEXT", "The text to continue or to answer", &prompt, {}, true},
                 {"--max-tokens", "N", "Stop after this many new tokens; by default 256",
                  &chosen.max_tokens},
                 {"--ignore-eos", "", "Go on past the model's end token", &chosen.ignore_eos},
                 {"--temperature", "X",
                  "Sample, with the logits divided by this; by default 1 with --top-k or --top-p",
                  &temperature},
                 {"--top-k", "N", "Sample from this many of the likeliest tokens",
                  &chosen.sampling.top_k},
                 {"--top-p", "X", "Sample from the likeliest tokens that reach this probability",
                  &top_p},
                 {"--seed", "N", "Where sampling starts; by default 0", &chosen.sampling.seed},
                 session.threads_flag()} +
           session.kernel_flags();
  }

  GenerateOptions options() const {
    if (top_p > 1) throw UsageError("--top-p is over 1", "give a probability, such as 0.9");
    GenerateOptions result = chosen;
    result.sampling.top_p = top_p.value_or(1);
    result.sampling.temperature = temperature.value_or(top_p || chosen.sampling.top_k > 0 ? 1 : 0);
    return result;
  }
};

std::atomic<bool> interrupted = false;

/// The first Ctrl-C stops at the next token. A second one ends the program, as it usually does.
void catch_one_interrupt() {
  const auto before = std::signal(SIGINT, [](int) {
    interrupted = true;
    std::signal(SIGINT, SIG_DFL);
  });
  // That is how a shell shields a job in the background.
  if (before == SIG_IGN) std::signal(SIGINT, SIG_IGN);
}

Report generate_text(const GenerateFlags& flags) {
  const GenerateOptions options = flags.options();
  const Generator generator(flags.folder, flags.session.options());
  const auto show = [](std::string_view text) { return !text_stream() || text_stream()(text); };
  catch_one_interrupt();
  Report report = report_on(generator.generate(
      flags.prompt, options, [&](std::string_view text) { return show(text) && !interrupted; }));
  show("\n");
  messenger()("note", std::exchange(report.text, {}));
  return report;
}

}  // namespace

Command generate_command() {
  const auto s = std::make_shared<GenerateFlags>();
  return {
      "generate",
      "Generate text with a language model",
      "Takes a decoder with a key-value cache, or an encoder-decoder with a merged decoder, as "
      "Optimum or ONNX Runtime GenAI exports it. The text comes as it is made, and Ctrl-C stops "
      "it. Each token is the likeliest, unless a flag asks for sampling. Chat templates are not "
      "applied: write their marks into the prompt.",
      "onnxkit generate smollm2/ --prompt 'The three largest planets are' --max-tokens 40",
      s->flags(),
      [s] { return generate_text(*s); }};
}

}  // namespace onnxkit::cli
