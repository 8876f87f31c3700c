// Recordings, through libsndfile and soxr, which are loaded on first use.
#pragma once

#include "core/type.hpp"
#include "media/preparation.hpp"

namespace onnxkit {

struct Sound {
  /// Float32 from -1 to 1, as [time, channels].
  Tensor samples;
  int rate;

  int64_t length() const { return samples.shape()[0]; }
  int64_t channels() const { return samples.shape()[1]; }
};

/// Whether the file begins as one of libsndfile's formats does.
bool is_sound(std::string_view file);

/// Refuses a file that is cut off.
Sound read_sound(std::string_view file);

/// In 16 bits.
std::string write_wav(const Sound& sound);

/// Refuses a length that is past the limit.
Sound new_sound(int64_t length, int64_t channels, int rate);

/// The sound as a value for an input of this type. `done` gets the steps in words.
Tensor sound_input(Sound sound, const Type& wanted, const SoundSteps& steps,
                   std::vector<std::string>& done);

/// The sound that a model's output holds. Its longest axis is time.
Sound sound_in(const Tensor& output, int rate);

}  // namespace onnxkit
