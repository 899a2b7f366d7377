#include "runtime/devices/gpu/api.h"

#include <dlfcn.h>

#include "runtime/support/errors.h"
#include "runtime/support/files.h"

namespace tw::driver {
namespace {

constexpr Result not_found = 500;  // CUDA_ERROR_NOT_FOUND

static_assert(sizeof(LaunchAttribute) == 72 && sizeof(LaunchConfig) == 56);

struct Library {
  Api api;
  std::string failure;
};

template <class... Parameters> void bind(Result (*&member)(Parameters...), void* library, const char* symbol) {
  member = reinterpret_cast<Result (*)(Parameters...)>(dlsym(library, symbol));
  if (member == nullptr) member = [](Parameters...) { return not_found; };
}

std::string describe(const Api& api, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.error_name(result, &name) != 0 || name == nullptr) return concat("CUDA error ", result);
  return api.error_string(result, &text) != 0 || text == nullptr ? name : concat(text, " (", name, ")");
}

Library load() {
  const std::string named = runtime::environment("TILEWRIGHT_CUDA_DRIVER");
  void* handle = dlopen(named.empty() ? "libcuda.so.1" : named.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return {.failure = concat("cannot load the CUDA driver: ", dlerror())};
  Library library;
#define TILEWRIGHT_BIND(member, symbol, ...) bind(library.api.member, handle, #symbol);
  TILEWRIGHT_DRIVER_FUNCTIONS(TILEWRIGHT_BIND)
#undef TILEWRIGHT_BIND
  if (const Result result = library.api.init(0); result != 0) {
    library.failure = "cannot start the CUDA driver: " + describe(library.api, result);
  }
  return library;
}

/// Never destroyed: static objects may hold modules and memory until the process ends.
const Library& library() {
  static const Library* const loaded = new Library(load());
  return *loaded;
}

}  // namespace

const Api& api() {
  const Library& loaded = library();
  if (!loaded.failure.empty()) runtime::failure(loaded.failure);
  return loaded.api;
}

const std::string& load_failure() { return library().failure; }

void throw_failure(Result result, const std::string& doing) {
  runtime::failure("the GPU failed while ", doing, ": ", describe(api(), result));
}

}  // namespace tw::driver
