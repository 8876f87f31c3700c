#include "drawing/layouts.hpp"

#include <cmath>
#include <sstream>

#include "drawing/drawing.hpp"
#include "kernels/thread_pool.hpp"
#include "reports/json.hpp"

namespace onnxkit {
namespace {

constexpr double kPixelsPerInch = 72;

/// Reads one graph of Graphviz's `plain` format.
Json read_layout(std::istream& text) {
  Json layout = {{"boxes", Json::array()}, {"arrows", Json::array()}};
  int64_t height = 0;
  const auto pixels = [&] {
    double inches = 0;
    text >> inches;
    return std::llround(inches * kPixelsPerInch);
  };
  const auto number = [&] {
    size_t value = 0;
    text >> value;
    return value;
  };
  for (std::string word; text >> word && word != "stop"; std::getline(text, word)) {
    if (word == "graph") {
      pixels();
      layout["width"] = pixels();
      layout["height"] = height = pixels();
    } else if (word == "node") {
      Json& box = layout["boxes"][number()];
      box = {pixels(), height - pixels(), pixels(), pixels()};
    } else {
      Json& arrow = layout["arrows"].emplace_back(Json{number(), number()});
      for (size_t points = number(); points > 0; --points) {
        arrow.push_back(pixels());
        arrow.push_back(height - pixels());
      }
    }
  }
  require(!text.fail(), "Graphviz's result cannot be read");
  return layout;
}

}  // namespace

size_t Layouts::request(const std::vector<Size>& boxes, const std::vector<Arrow>& arrows) {
  // Without labels, Graphviz needs no fonts, which take longer to load than most layouts take.
  std::string dot =
      "digraph { ranksep=0.46; nodesep=0.36; node [shape=box, fixedsize=true, label=\"\"]; edge "
      "[dir=none];\n";
  for (size_t i = 0; i < boxes.size(); ++i)
    dot += str("{} [width={:.3f}, height={:.3f}];\n", i, boxes[i][0] / kPixelsPerInch,
               boxes[i][1] / kPixelsPerInch);
  for (const auto& [from, to] : arrows) dot += str("{} -> {};\n", from, to);
  // Boxes without any arrows go in rows.
  constexpr size_t kInARow = 4;
  for (size_t i = kInARow; arrows.empty() && i < boxes.size(); ++i)
    dot += str("{} -> {} [style=invis];\n", i - kInARow, i);
  return numbers_.try_emplace(dot + "}\n", numbers_.size()).first->second;
}

Json Layouts::compute() const {
  constexpr size_t kWorthAProcess = 32;
  ThreadPool pool(std::clamp<int>(numbers_.size() / kWorthAProcess, 1, available_cores()));
  std::vector<std::string> requests(pool.size());
  std::vector<std::vector<size_t>> asked(pool.size());
  for (const auto& [dot, number] : numbers_) {
    requests[number % pool.size()] += dot;
    asked[number % pool.size()].push_back(number);
  }
  std::vector<Json> layouts(numbers_.size());
  pool.run(pool.size(), [&](int64_t part) {
    std::istringstream answers(render(requests[part], "plain"));
    answers.imbue(std::locale::classic());
    for (const size_t number : asked[part]) layouts[number] = read_layout(answers);
  });
  return layouts;
}

}  // namespace onnxkit
