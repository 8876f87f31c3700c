#include "api/media_inputs.hpp"

#include <numeric>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "media/pictures/picture.hpp"
#include "media/pictures/picture_input.hpp"
#include "media/sound/sound.hpp"
#include "media/tables/cells.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kIds = "input_ids";

/// Nothing for an input that is not one of a tokenizer's.
std::optional<Ints> token_values(std::string_view input, const Ints& ids) {
  if (input == kIds) return ids;
  if (input == "attention_mask") return Ints(ids.size(), 1);
  if (input == "token_type_ids") return Ints(ids.size(), 0);
  if (input != "position_ids") return std::nullopt;
  Ints positions(ids.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

Tensor shaped_for(const Edge& input, const Tensor& values, std::string_view unit) {
  const auto shape =
      shape_holding(values.size(), input.type.shape.value_or(Dims{1, Dim::unknown()}));
  if (!shape || (shape->size() > 1 && shape->front() != 1)) {
    throw Error(str("the text has {}, but input {} is {}", plural(values.size(), unit),
                    quote(input.name), input.type),
                "text is neither padded nor cut; simplify --input-shape can open a fixed length");
  }
  const Tensor shaped = values.reshaped(*shape);
  return input.type.dtype == DType::Undefined ? shaped : cast(shaped, input.type.dtype);
}

}  // namespace

Tensor MediaInputs::picture(const Bytes& file, const std::string& label, const Edge& input) const {
  // Such a model decodes the file itself.
  if (input.type.dtype == DType::UInt8 && input.type.shape && input.type.shape->size() == 1)
    return from_stored(DType::UInt8, {file.size()}, file);
  const PictureSteps& steps =
      loaded(picture_steps_, [&] { return picture_steps(options_, model_.state().path); });
  require((options_.mean.empty() && options_.deviation.empty()) || !is_integer(input.type.dtype),
          "input {} takes {}, which cannot be normalised", quote(input.name), input.type.dtype);
  Strings done;
  const Tensor value =
      with_context([&] { return label; },
                   [&] { return picture_input(read_picture(file.view), input.type, steps, done); });
  note("read the picture {} as {}: {}", label, value, join(done, ", "));
  return value;
}

Tensor MediaInputs::sound(const Bytes& file, const std::string& label, const Edge& input,
                          int& rate) const {
  const SoundSteps& steps =
      loaded(sound_steps_, [&] { return sound_steps(options_, model_.state().path); });
  Strings done;
  const Tensor value = with_context([&] { return label; },
                                    [&] {
                                      const Sound sound = read_sound(file.view);
                                      rate = steps.rate != 0 ? steps.rate : sound.rate;
                                      return sound_input(sound, input.type, steps, done);
                                    });
  note("read the sound {} as {}: {}", label, value, join(done, ", "));
  return value;
}

bool MediaInputs::takes_tokens() const {
  return std::ranges::count(model_.state().module.graph->inputs, kIds, &Edge::name) > 0;
}

Tokenizer MediaInputs::load_tokenizer() const {
  if (!options_.tokenizer.empty()) return Tokenizer::load(options_.tokenizer);
  if (const auto file = file_beside(model_.state().path, "tokenizer.json"))
    return Tokenizer::load(*file);
  throw Error("there is no tokenizer.json beside the model", "give one with --tokenizer");
}

std::vector<NamedValue> MediaInputs::text(std::string_view text) const {
  std::vector<Edge*> inputs = model_.state().module.graph->inputs;
  if (!takes_tokens()) {
    std::erase_if(inputs, [](const Edge* input) { return input->type.dtype != DType::String; });
    if (inputs.size() != 1)
      throw Error(str("the model has no input {}, nor just one for a string", quote(kIds)),
                  "edit --rename gives its inputs the usual names");
    Cells cells(DType::String);
    cells.add(text);
    return {{inputs[0]->name, shaped_for(*inputs[0], cells.take(), "string")}};
  }
  const Ints ids = loaded(tokenizer_, [&] { return load_tokenizer(); }).encode(text);
  std::vector<NamedValue> values;
  for (const Edge* input : inputs) {
    if (const auto numbers = token_values(input->name, ids))
      values.push_back({input->name, shaped_for(*input, vector_of(*numbers), "token")});
  }
  return values;
}

}  // namespace onnxkit
