// onnxkit._native: the library's calls, as the package's Python code needs them.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "calls.hpp"
#include "onnxkit/analyse.hpp"
#include "onnxkit/quantize.hpp"
#include "onnxkit/rewrite.hpp"
#include "values.hpp"

namespace onnxkit::python {
namespace {

using Path = std::filesystem::path;
using Strings = std::vector<std::string>;

template <class Work>
auto unlocked(const Work& work) {
  std::optional<decltype(work())> result;
  call_library([&] { result = work(); });
  return std::move(*result);
}

struct Runner {
  Session session;
  std::vector<Port> inputs, outputs;

  size_t place_of(nb::handle name) const {
    const std::string wanted = nb::str(name).c_str();
    const auto found = std::ranges::find(outputs, wanted, &Port::name);
    if (found != outputs.end()) return found - outputs.begin();
    Strings names;
    for (const Port& port : outputs) names.push_back(port.name);
    throw Error("the model has no output '" + wanted + "'", did_you_mean(wanted, names),
                ErrorKind::InvalidInput);
  }

  nb::list run(nb::handle names, const nb::dict& feed, nb::handle options) const {
    std::vector<size_t> places;
    if (!names.is_none()) {
      for (const nb::handle name : names) places.push_back(place_of(name));
    }
    struct {
      std::vector<NamedValue> given, results;
    } values{.given = inputs_from(feed, inputs)};
    call_library([&] { session.run(values.given, values.results); }, options);
    nb::list list;
    for (size_t i = 0; i < (places.empty() ? values.results.size() : places.size()); ++i)
      list.append(to_python(values.results[places.empty() ? i : places[i]].value));
    return list;
  }
};

void define_running(nb::module_& module) {
  nb::class_<Port>(module, "Port")
      .def_ro("name", &Port::name)
      .def_ro("type", &Port::type)
      .def_ro("shape", &Port::shape)
      .def_ro("size_names", &Port::size_names)
      .def_ro("has_default", &Port::has_default);
  nb::class_<Runner>(module, "Runner")
      .def_ro("inputs", &Runner::inputs)
      .def_ro("outputs", &Runner::outputs)
      .def("run", &Runner::run, nb::arg().none(), nb::arg(), nb::arg().none());
  module.def("prepare", [](const Model& model, int threads, int precision) {
    const SessionOptions options{.threads = threads,
                                 .precision = static_cast<Precision>(precision)};
    return unlocked(
        [&] { return Runner{Session(model, options), model.inputs(), model.outputs()}; });
  });
}

void define_reports(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def_prop_ro("text", [](const Report& r) { return nb::bytes(r.text.data(), r.text.size()); })
      .def_ro("json", &Report::json)
      .def_ro("ok", &Report::ok);
  module.def("inspect", [](const Model& model, bool nodes, bool tensors, bool weights) {
    return unlocked([&] { return inspect(model, {nodes, tensors, weights}); });
  });
  module.def("check", [](const Path& path) { return unlocked([&] { return check(path); }); });
  module.def("diff", [](const Model& a, const Model& b, bool run, const nb::dict& feed) {
    const DiffOptions options{.run = run, .inputs = inputs_from(feed, a.inputs())};
    return unlocked([&] { return diff(a, b, options); });
  });
}

void define_rewrites(nb::module_& module) {
  module.def("simplify", [](const Model& model, const Path& path, const Strings& skip,
                            bool freeze_defaults, bool verify) {
    const SimplifyOptions options{freeze_defaults, skip, {.enabled = verify}};
    return unlocked([&] { return simplify(model, path, options); });
  });
  module.def(
      "convert",
      [](const Model& model, const Path& path, int opset, std::optional<int> weights, bool standard,
         bool simplify, bool verify) {
        ConvertOptions options{.opset = opset,
                               .simplify = simplify,
                               .verify = {.enabled = verify},
                               .standard = standard};
        if (weights) options.weights = static_cast<WeightStorage>(*weights);
        return unlocked([&] { return convert(model, path, options); });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def(
      "quantize",
      [](const Model& model, const Path& path, int to, const Path& calibrate, const Strings& keep,
         std::optional<double> min_cosine, std::optional<double> min_top1) {
        const QuantizeOptions options{static_cast<Quantization>(to), calibrate, keep, min_cosine,
                                      min_top1};
        return unlocked([&] { return quantize(model, path, options); });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
}

void define_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("with_shapes", [](const Model& model, const Strings& shapes) {
        return unlocked([&] { return model.with_sizes({.shapes = shapes}); });
      });
  module.def("load", [](const Path& path) { return unlocked([&] { return Model::load(path); }); });
  module.def("from_bytes", [](const nb::bytes& content) {
    const std::string_view bytes(content.c_str(), content.size());
    return unlocked([&] { return Model::from_bytes(bytes); });
  });
}

}  // namespace
}  // namespace onnxkit::python

NB_MODULE(_native, module) {
  using namespace onnxkit::python;
  // Scripts leave sessions in globals, and a warning about those at exit helps nobody.
  nb::set_leak_warnings(false);
  connect_diagnostics();
  module.attr("version") = onnxkit::version();
  define_models(module);
  define_running(module);
  define_reports(module);
  define_rewrites(module);
}
