#include <sndfile.h>

#include <cmath>
#include <mutex>

#include "core/bytes.hpp"
#include "core/limits.hpp"
#include "core/shared_library.hpp"
#include "media/sound/sound.hpp"

namespace onnxkit {
namespace {

struct Sndfile : SharedLibrary {
  Sndfile() : SharedLibrary("libsndfile.so.1") {}
  ONNXKIT_IMPORT(sf_open_virtual);
  ONNXKIT_IMPORT(sf_close);
  ONNXKIT_IMPORT(sf_strerror);
  ONNXKIT_IMPORT(sf_readf_float);
  ONNXKIT_IMPORT(sf_writef_short);
};

const Sndfile& library() {
  static const Sndfile loaded;
  return loaded;
}

/// A file in memory, as libsndfile's callbacks see it.
struct MemoryFile {
  std::string_view content;
  std::string written{};
  sf_count_t position = 0;

  static MemoryFile& at(void* address) { return *static_cast<MemoryFile*>(address); }

  std::unique_ptr<SNDFILE, decltype(&sf_close)> open(int mode, SF_INFO& info) {
    SF_VIRTUAL_IO callbacks = {
        .get_filelen = [](void* self) -> sf_count_t { return std::ssize(at(self).content); },
        .seek = [](sf_count_t offset, int whence,
                   void* self) { return at(self).seek(offset, whence); },
        .read = [](void* to, sf_count_t count, void* self) { return at(self).read(to, count); },
        .write = [](const void* from, sf_count_t count,
                    void* self) { return at(self).write(from, count); },
        .tell = [](void* self) { return at(self).position; }};
    // The reason for a failure to open is kept in a global.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    SNDFILE* file = library().sf_open_virtual(&callbacks, mode, &info, this);
    if (file == nullptr) {
      throw Error(str("the sound cannot be {}: {}", mode == SFM_READ ? "read" : "written",
                      printable(library().sf_strerror(nullptr))),
                  mode == SFM_READ ? "save it again, as WAV or FLAC" : "");
    }
    return {file, library().sf_close};
  }

  sf_count_t seek(sf_count_t offset, int whence) {
    if (whence == SEEK_SET) position = 0;
    if (whence == SEEK_END) position = std::ssize(content);
    constexpr sf_count_t kFar = sf_count_t{1} << 60;
    return position = std::clamp<sf_count_t>(position + std::clamp(offset, -kFar, kFar), 0, kFar);
  }

  sf_count_t read(void* to, sf_count_t count) {
    if (position >= std::ssize(content)) return 0;
    count = static_cast<sf_count_t>(content.copy(static_cast<char*>(to), count, position));
    position += count;
    return count;
  }

  sf_count_t write(const void* from, sf_count_t count) {
    written.resize(std::max<size_t>(written.size(), position + count));
    std::memcpy(written.data() + position, from, count);
    content = written;
    position += count;
    return count;
  }
};

[[noreturn]] void refuse_cut_off() {
  throw Error("the sound is cut off", "download or copy it again");
}

/// libsndfile reads as much of a WAV or AIFF file as is there, and says nothing.
void require_stated_length(std::string_view file) {
  // What programs state when they write to a pipe, and cannot go back.
  constexpr std::uint32_t kUnknownFrom = 0x7F000000;
  if (!file.starts_with("RIFF") && !file.starts_with("FORM")) return;
  auto stated = Bytes{file, {}}.read<std::uint32_t>(4);
  if (file.starts_with("FORM")) stated = __builtin_bswap32(stated);
  if (stated < kUnknownFrom && stated > file.size()) refuse_cut_off();
}

}  // namespace

bool is_sound(std::string_view file) {
  const std::string_view form = file.substr(std::min<size_t>(file.size(), 8), 4);
  if (file.starts_with("RIF") || file.starts_with("RF64")) return form == "WAVE";
  if (file.starts_with("FORM")) return form.starts_with("AIF");
  // The last three are MPEG frames without a tag.
  constexpr std::array kMagics = {"fLaC",      "OggS",     "caff",     ".snd",
                                  "riff.\x91", "NIST_1A",  "ID3\x02",  "ID3\x03",
                                  "ID3\x04",   "\xFF\xFB", "\xFF\xF3", "\xFF\xE3"};
  return std::ranges::any_of(kMagics, [&](const char* magic) { return file.starts_with(magic); });
}

Sound new_sound(int64_t length, int64_t channels, int rate) {
  if (length > kMaxSamples / channels) {
    throw Error(str("a sound of {} in {} is past the limit of {} in all", plural(length, "sample"),
                    plural(channels, "channel"), with_commas(kMaxSamples)),
                "cut it into parts, and run those with --each");
  }
  return {uninitialized(DType::Float32, {length, channels}), rate};
}

Sound read_sound(std::string_view file) {
  require_stated_length(file);
  MemoryFile memory{file};
  SF_INFO info{};
  const auto opened = memory.open(SFM_READ, info);
  // A stream states its length at its end.
  if (info.frames == SF_COUNT_MAX) refuse_cut_off();
  require(info.frames > 0, "the sound has no samples");
  Sound sound = new_sound(info.frames, info.channels, info.samplerate);
  if (library().sf_readf_float(opened.get(), raw<float>(sound.samples), info.frames) < info.frames)
    throw Error("the sound is cut off or damaged", "download or copy it again");
  return sound;
}

std::string write_wav(const Sound& sound) {
  constexpr float kFullScale = 32768;
  std::vector<std::int16_t> levels;
  int64_t clipped = 0;
  for (const float sample : sound.samples.as<float>()) {
    require(!std::isnan(sample), "it has NaN, which a sound cannot hold");
    clipped += std::abs(sample) > 1 ? 1 : 0;
    levels.push_back(std::lrint(std::clamp(sample * kFullScale, -kFullScale, kFullScale - 1)));
  }
  if (clipped > 0) note("clipped {} to between -1 and 1", plural(clipped, "sample"));
  MemoryFile memory{};
  SF_INFO info{.samplerate = sound.rate,
               .channels = static_cast<int>(sound.channels()),
               .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
  library().sf_writef_short(memory.open(SFM_WRITE, info).get(), levels.data(), sound.length());
  return std::move(memory.written);
}

}  // namespace onnxkit
