#include "api/input_reader.hpp"

#include <unordered_map>
#include <unordered_set>

#include "api/fit_input.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "formats/sniff.hpp"
#include "formats/value_file.hpp"
#include "media/pictures/picture.hpp"
#include "media/sound/sound.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {
namespace {

using Source = InputReader::Source;

Source open(const Path& path, const Edge* named) {
  const auto label = [&] { return file_label(path); };
  return {.label = label(),
          .stem = path.stem(),
          .content = with_context(label, [&] { return read_file(path); }),
          .named = named,
          .is_txt = extension_of(path) == ".txt"};
}

/// Refuses text that only stands in for a file, or is in another encoding.
bool is_text(const Source& source) {
  const std::string_view content = source.content.view;
  with_context([&] { return source.label; },
               [&] {
                 refuse_utf16(content);
                 if (!content.empty() && looks_like_text(content)) refuse_placeholder(content);
               });
  return !content.empty() && looks_like_text(content);
}

/// Whether some node is there to deal with missing values.
bool takes_gaps(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    const Ints tracks = node.integers("nodes_missing_value_tracks_true");
    return node.op == "ai.onnx.ml::Imputer" || node.op == "IsNaN" ||
           std::ranges::count(tracks, 1) > 0;
  });
}

/// Of what a type is on the outside, which decides how a .pb file is read.
std::optional<Type::Container::Kind> outer_kind(const Type& type) {
  if (type.is_tensor()) return std::nullopt;
  return type.containers.front().kind;
}

class Binder {
 public:
  Binder(const Graph& graph, const MediaInputs& media, const Strings& reserved)
      : graph_(graph), media_(media), reserved_(reserved), unbound_(graph.inputs.begin()) {
    for (const Edge* input : graph.inputs) {
      by_name_.emplace(input->name, input);
      kinds_.emplace(outer_kind(input->type), &input->type);
    }
  }

  Feed feed;

  void bind(NamedValue value) {
    claim(*find(value.name));
    feed.values.push_back(std::move(value));
  }

  void bind_text(std::string_view text) {
    for (NamedValue& value : media_.text(text)) {
      // A mask may have been typed in.
      if (!bound_.contains(value.name) || value.name == "input_ids") bind(std::move(value));
    }
  }

  /// Returns false if nothing names the file's input.
  bool bind_by_name(const Source& source) {
    const Edge* input = source.named;
    if (input == nullptr && is_text(source) && bind_text_file(source)) return true;
    if (input == nullptr) input = named_inside(source);
    if (input == nullptr && is_archive(source.content.view) && bind_members(source)) return true;
    if (input == nullptr) input = find(source.stem);
    if (input != nullptr) bind(*input, source);
    return input != nullptr;
  }

  const Edge& bind_by_position(const Source& source) {
    unbound_ = std::find_if(unbound_, graph_.inputs.end(),
                            [&](const Edge* input) { return is_wanting(*input); });
    if (unbound_ == graph_.inputs.end())
      throw Error(str("no input is left for {}", source.label),
                  "to override a default, write NAME=FILE");
    const Edge& input = **unbound_;
    bind(input, source);
    return input;
  }

  /// A column that is missing is most likely one with another name.
  void require_all_columns() const {
    for (const Edge* input : feed.tables.empty() ? std::vector<Edge*>() : graph_.inputs) {
      if (!is_wanting(*input)) continue;
      const std::string guess = did_you_mean(input->name, feed.tables[0].reader.layout().names);
      throw Error(str("{} has no column {}", feed.tables[0].label, quote(input->name)),
                  guess.empty() ? "name its columns after the inputs, in a header"
                                : guess + " Give it the input's name");
    }
  }

  /// Refuses a table that would go by position, but leave inputs without a value.
  void require_enough(const std::vector<const Source*>& unnamed) const {
    Strings wanting;
    for (const Edge* input : graph_.inputs) {
      if (is_wanting(*input)) wanting.push_back(quote(input->name));
    }
    for (const Source* source : unnamed) {
      if (unnamed.size() < wanting.size() && is_text(*source))
        throw Error(str("{} has no header that names the inputs", source->label),
                    "name its columns " + join(wanting, ", "));
    }
  }

 private:
  const Edge* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : nullptr;
  }

  bool is_wanting(const Edge& input) const {
    return !input.default_value && !bound_.contains(input.name) &&
           std::ranges::count(reserved_, input.name) == 0;
  }

  void claim(const Edge& input) {
    require(bound_.insert(input.name).second, "input {} is given twice", quote(input.name));
  }

  /// A text to tokenise, or a table with a header. Returns false for a table without one.
  bool bind_text_file(const Source& source) {
    return with_context(
        [&] { return source.label; },
        [&] {
          if (source.is_txt && media_.takes_tokens()) {
            const std::string_view text = without_byte_order_mark(source.content.view);
            bind_text(text.substr(0, text.find_last_not_of("\r\n") + 1));
            return true;
          }
          std::vector<TableInput> inputs;
          for (const Edge* input : graph_.inputs) {
            if (!bound_.contains(input->name)) inputs.push_back({input->name, input->type});
          }
          const auto wanting = std::ranges::count_if(
              graph_.inputs, [&](const Edge* input) { return is_wanting(*input); });
          const auto layout = layout_by_names(source.content.view, inputs, wanting == 1);
          if (layout) bind_table(source, *layout);
          return layout.has_value();
        });
  }

  void bind_table(const Source& source, const TableLayout& layout) {
    for (const TableLayout::Target& target : layout.targets) claim(*find(target.input.name));
    feed.tables.push_back({source.label, {source.content, layout, takes_gaps(graph_)}});
  }

  /// The input whose name a .pb file holds.
  const Edge* named_inside(const Source& source) const {
    for (const auto& [kind, type] : kinds_) {
      const Edge* input = find(stored_name(source.content, *type));
      if (input != nullptr && !input->name.empty() && outer_kind(input->type) == kind) return input;
    }
    return nullptr;
  }

  /// Returns false if no member of the archive has an input's name.
  bool bind_members(const Source& source) {
    const std::vector<NamedValue> members = read(source, {});
    const auto is_input = [&](const NamedValue& member) { return find(member.name) != nullptr; };
    if (std::ranges::none_of(members, is_input)) return false;
    for (const auto& [name, value] : members) {
      if (const Edge* input = find(name)) {
        bind(*input, value, source);
      } else {
        note("the model has no use for {} in {}", quote(name), source.label);
      }
    }
    return true;
  }

  static std::vector<NamedValue> read(const Source& source, const Type& type) {
    return with_context([&] { return source.label; },
                        [&] { return read_values(source.content, type); });
  }

  static Value only_value(const Source& source, const Edge& input) {
    const std::vector<NamedValue> stored = read(source, input.type);
    Strings names;
    for (const auto& [name, value] : stored) {
      if (stored.size() == 1 || name == input.name) return value;
      names.push_back(quote(name));
    }
    throw Error(str("{} holds {} ({}), and none is named {}", source.label,
                    plural(std::ssize(stored), "array"), join(names, ", "), quote(input.name)),
                "save each array under its input's name");
  }

  void bind(const Edge& input, const Source& source) {
    const std::string_view content = source.content.view;
    if (is_picture(content))
      return bind(input, media_.picture(source.content, source.label, input), source);
    if (is_sound(content))
      return bind(input, media_.sound(source.content, source.label, input, feed.rate), source);
    if (!is_text(source)) return bind(input, only_value(source, input), source);
    with_context([&] { return source.label; },
                 [&] { bind_table(source, layout_for(content, {input.name, input.type})); });
  }

  void bind(const Edge& input, const Value& value, const Source& source) {
    const bool adapts = value.is_tensor() && input.type.is_tensor();
    claim(input);
    feed.values.push_back(
        {input.name, adapts ? fit_input(input, value.tensor(), source.label) : value});
  }

  const Graph& graph_;
  const MediaInputs& media_;
  const Strings& reserved_;
  std::unordered_map<std::string_view, const Edge*> by_name_;
  /// One type of each kind that the inputs have.
  std::map<std::optional<Type::Container::Kind>, const Type*> kinds_;
  std::unordered_set<std::string_view> bound_;
  /// No input before this one still needs a value.
  std::vector<Edge*>::const_iterator unbound_;
};

}  // namespace

std::vector<NamedValue> Feed::whole() && {
  for (Table& table : tables) table.read(std::numeric_limits<int64_t>::max(), values);
  return std::move(values);
}

std::pair<const Edge*, std::string> split_at_input(const Graph& graph, const std::string& text) {
  for (size_t at = text.rfind('='); at != std::string::npos && at > 0;
       at = text.rfind('=', at - 1)) {
    const auto input =
        std::ranges::find(graph.inputs, std::string_view(text).substr(0, at), &Edge::name);
    if (input != graph.inputs.end()) return {*input, text.substr(at + 1)};
  }
  return {nullptr, text};
}

NamedValue typed_input(const Graph& graph, const std::string& text) {
  const auto parts = split_at_input(graph, text);
  const Edge* input = parts.first;
  if (text.find('=') == std::string::npos)
    throw Error(str("{} does not set an input", quote(text)),
                "write a name and values, such as x=1,2,3");
  if (input == nullptr) throw no_such_input(graph, text.substr(0, text.find('=')));
  const auto label = [&] { return "input " + quote(input->name); };
  return {input->name,
          with_context(label, [&] { return typed_values(parts.second, input->type); })};
}

InputReader::InputReader(const Model& model, const Strings& files, const InputOptions& options,
                         Positions positions, Strings reserved)
    : graph_(*model.state().module.graph),
      media_(model, options),
      positions_(positions),
      reserved_(std::move(reserved)) {
  for (const std::string& argument : files) {
    const auto [named, path] = split_at_input(graph_, argument);
    std::error_code ignored;
    if (named == nullptr && path.find('=') != std::string::npos &&
        !std::filesystem::exists(path, ignored))
      throw no_such_input(graph_, path.substr(0, path.find('=')));
    sources_.push_back(open(path, named));
  }
}

Feed InputReader::read(const Path& file) const {
  std::vector<Source> sources = sources_;
  sources.push_back(open(file, nullptr));
  return read(sources);
}

Feed InputReader::read(const std::vector<Source>& sources) const {
  Binder binder(graph_, media_, reserved_);
  for (const std::string& text : media_.options().values) binder.bind(typed_input(graph_, text));
  if (media_.options().text) binder.bind_text(*media_.options().text);
  std::vector<const Source*> unnamed;
  for (const bool has_name : {true, false}) {
    for (const Source& source : sources) {
      if ((source.named != nullptr) == has_name && !binder.bind_by_name(source))
        unnamed.push_back(&source);
    }
  }
  binder.require_enough(unnamed);
  const auto is_required = [](const Edge* input) { return !input->default_value; };
  const bool has_choice =
      std::ranges::count_if(graph_.inputs, is_required) > 1 + std::ssize(reserved_);
  for (const Source* source : unnamed) {
    const Edge& input = binder.bind_by_position(*source);
    if (has_choice && positions_ == Positions::Noted)
      note("{} goes to input {}", source->label, quote(input.name));
  }
  binder.require_all_columns();
  return std::move(binder.feed);
}

std::vector<NamedValue> read_inputs(const Model& model, const Strings& files,
                                    const InputOptions& options) {
  return InputReader(model, files, options).read().whole();
}

std::vector<NamedValue> read_numbered_inputs(const Model& model, const Strings& files) {
  return InputReader(model, files, {}, InputReader::Positions::Unnoted).read().whole();
}

}  // namespace onnxkit
