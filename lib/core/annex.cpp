#include "core/annex.hpp"

#include "core/classic_locale.hpp"
#include "core/shared_library.hpp"

namespace onnxkit {

const Annex& annex() {
  struct Library : SharedLibrary {
    Library() : SharedLibrary("libonnxkit_annex.so") {}
    ONNXKIT_IMPORT(onnxkit_annex);
  };
  static const Annex* const loaded = [] {
    const ClassicLocale locale;
    return Library().onnxkit_annex();
  }();
  return *loaded;
}

}  // namespace onnxkit
