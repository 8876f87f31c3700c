#pragma once

#include <mutex>

#include "api/state.hpp"
#include "media/preparation.hpp"
#include "media/tokenizer/tokenizer.hpp"

namespace onnxkit {

/// Turns pictures, sound and text into one model's inputs. The files beside the model are read when
/// they are first needed. Threads may share it.
class MediaInputs {
 public:
  MediaInputs(Model model, InputOptions options)
      : model_(std::move(model)), options_(std::move(options)) {}

  const InputOptions& options() const { return options_; }

  /// These say in a note what they did.
  Tensor picture(const Bytes& file, const std::string& label, const Edge& input) const;
  Tensor sound(const Bytes& file, const std::string& label, const Edge& input, int& rate) const;

  bool takes_tokens() const;
  /// As tokens, or as it is for a model that takes one string.
  std::vector<NamedValue> text(std::string_view text) const;

 private:
  template <class T, class Load>
  const T& loaded(std::optional<T>& slot, const Load& load) const {
    const std::scoped_lock lock(mutex_);
    return slot ? *slot : slot.emplace(load());
  }
  Tokenizer load_tokenizer() const;

  Model model_;
  InputOptions options_;
  mutable std::mutex mutex_;
  mutable std::optional<PictureSteps> picture_steps_;
  mutable std::optional<SoundSteps> sound_steps_;
  mutable std::optional<Tokenizer> tokenizer_;
};

}  // namespace onnxkit
