#include "generate/roles.hpp"

#include "core/text.hpp"

namespace onnxkit {
namespace {

/// In lower case, and split at the marks that exporters put between them.
Strings words_of(const std::string& name) {
  Strings words(1);
  for (const char letter : lower_case(name)) {
    if (std::string_view("._/").find(letter) == std::string_view::npos) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
  }
  return words;
}

Role role_by_name(const std::string& name) {
  static const std::map<std::string_view, Role> roles = {
      {"input_ids", Role::Tokens},
      {"decoder_input_ids", Role::Tokens},
      {"attention_mask", Role::Mask},
      {"decoder_attention_mask", Role::Mask},
      {"mask", Role::Mask},
      {"position_ids", Role::Positions},
      {"positions", Role::Positions},
      {"cache_position", Role::Positions},
      {"logits_to_keep", Role::LogitsToKeep},
      {"num_logits_to_keep", Role::LogitsToKeep},
      {"use_cache_branch", Role::UsesCache},
      {"encoder_hidden_states", Role::EncoderStates},
      {"encoder_attention_mask", Role::EncoderMask}};
  if (const auto found = roles.find(lower_case(name)); found != roles.end()) return found->second;
  return names_encoder_projection(name) ? Role::EncoderProjection : Role::Other;
}

/// Whatever its name, the only other input of integers has the tokens.
void find_tokens(const Graph& graph, std::vector<Role>& roles) {
  std::vector<size_t> candidates;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i] == Role::Tokens) return;
    if (roles[i] == Role::Other && kIndices.contains(graph.inputs[i]->type.dtype))
      candidates.push_back(i);
  }
  if (candidates.size() == 1) roles[candidates[0]] = Role::Tokens;
}

}  // namespace

std::vector<Role> roles_of(const Graph& graph, const ModelConfig& config) {
  std::vector<Role> roles;
  for (const Edge* input : graph.inputs) {
    const auto usual = config.usual_names.find(input->name);
    roles.push_back(role_by_name(usual != config.usual_names.end() ? usual->second : input->name));
  }
  find_tokens(graph, roles);
  return roles;
}

Edge* input_for(Role role, const Graph& graph, const ModelConfig& config) {
  const std::vector<Role> roles = roles_of(graph, config);
  const auto found = std::ranges::find(roles, role);
  return found != roles.end() ? graph.inputs[found - roles.begin()] : nullptr;
}

size_t output_or_first(const Graph& graph, std::string_view name) {
  require(!graph.outputs.empty(), "it has no outputs");
  const auto found = std::ranges::find(graph.outputs, name, &Output::name);
  return found != graph.outputs.end() ? found - graph.outputs.begin() : 0;
}

std::string cache_stem(const std::string& name) {
  static const std::set<std::string_view> tenses = {"past", "present", "new",   "next",
                                                    "in",   "out",     "input", "output"};
  Strings words = words_of(name);
  std::erase_if(words, [](const std::string& word) { return tenses.contains(word); });
  if (words.size() > 2 && words[0] == "key" && words[1] == "values")
    words.erase(words.begin(), words.begin() + 2);
  return join(words, ".");
}

bool names_encoder_projection(const std::string& name) {
  const Strings words = words_of(name);
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  return has("encoder") && (has("key") || has("value"));
}

}  // namespace onnxkit
