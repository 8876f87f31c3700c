#pragma once

#include "api/feed.hpp"
#include "api/media_inputs.hpp"

namespace onnxkit {

/// Binds files, typed values and text to a model's inputs. Threads may share it.
class InputReader {
 public:
  struct Source {
    std::string label, stem;
    Bytes content;
    /// The input that NAME=FILE gives it.
    const Edge* named = nullptr;
    bool is_txt = false;
  };
  /// Whether to note where a file goes that nothing names.
  enum class Positions : std::uint8_t { Noted, Unnoted };

  /// `files` are as `read_inputs` takes them. The `reserved` inputs take a value only by name.
  InputReader(const Model& model, const Strings& files, const InputOptions& options,
              Positions positions = Positions::Noted, Strings reserved = {});

  Feed read() const { return read(sources_); }
  /// With one more file.
  Feed read(const Path& file) const;

 private:
  Feed read(const std::vector<Source>& sources) const;

  const Graph& graph_;
  MediaInputs media_;
  std::vector<Source> sources_;
  Positions positions_;
  Strings reserved_;
};

/// The input that "NAME=REST" names, and the rest. A name may hold an equals sign too, and the
/// longest one wins. Null, and all of the text, if it names none.
std::pair<const Edge*, std::string> split_at_input(const Graph& graph, const std::string& text);

/// Reads "NAME=1,2,3".
NamedValue typed_input(const Graph& graph, const std::string& text);

}  // namespace onnxkit
