// A launch on the default stream goes where the caller's own work does.
#include <dlfcn.h>
#include <doctest/doctest.h>

#include "dsl/base/text.h"
#include "runtime/devices/gpu/gpu.h"
#include "tests/export/awkward.h"
#include "tests/export/recorded.h"
#include "tilewright/launcher.h"
#include "tilewright/run.h"

using tw::driver::api;
using tw::driver::Handle;

namespace {

/// Puts the thread in a new context for as long as it lives.
class Entered {
 public:
  enum class Kind : std::uint8_t { Green, Separate };

  Entered(const Recorded& recorded, Kind kind, int device)
      : library_(dlopen((recorded.folder / "libcuda.so.1").c_str(), RTLD_NOW)) {
    if (kind == Kind::Green) {
      call("cuGreenCtxCreate", &context_, Handle{}, device, 1U);
      api().context_push(context_);
    } else {
      call("cuCtxCreate_v2", &context_, 0U, device);
    }
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered() { call("cuCtxDestroy_v2", context_); }

  [[nodiscard]] bool is_current() const {
    Handle current = nullptr;
    return api().context_current(&current) == 0 && current == context_;
  }

 private:
  template <class... Arguments> void call(const char* name, Arguments... arguments) const {
    reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  void* library_;
  Handle context_ = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(Recorded, "a launcher stays in a green context of its device, and outlives it") {
  const tw::Kernel kernel = awkward_kernel();
  const tw::Shape shape{8, 64};
  const std::vector<tw::TensorView> tensors(3, {reinterpret_cast<void*>(0x1000), shape});
  const tw::Call call{.tensors = tensors, .workspace = reinterpret_cast<void*>(0x10000), .workspace_bytes = 1 << 20};
  const tw::Launcher launcher = [&] {
    const Entered passing(*this, Entered::Kind::Green, 0);
    return tw::Launcher(kernel, tw::resolve(kernel).problem.variant);
  }();
  using enum Entered::Kind;
  for (const auto kind : {Green, Separate}) {
    for (const int device : {0, 1}) {
      forget();
      const Entered entered(*this, kind, device);
      launcher.launch(call);
      CHECK(tw::join(calls("REFUSED"), "\n") == "");
      CHECK(calls("launch").size() == 2);
      CHECK(calls("green launch").size() == (kind == Green && device == 0 ? 2 : 0));
      CHECK(entered.is_current());
      CHECK(tw::driver::Gpu::open(0).is_in_separate_context() == (kind == Separate && device == 0));
    }
  }
  CHECK_FALSE(tw::driver::Gpu::open(0).is_in_separate_context());
}

TEST_CASE_FIXTURE(Recorded, "a run in a green context copies, launches and waits there") {
  const Entered entered(*this, Entered::Kind::Green, 0);
  tw::run(awkward_kernel(), {{"restrict", {tw::DType::F32, {8, 64}}}});
  CHECK(tw::join(calls("REFUSED"), "\n") == "");
  for (const char* work : {"a fill", "a copy to", "launch", "wait", "a copy from"}) {
    CHECK_MESSAGE(!calls(tw::concat("green ", work)).empty(), work);
  }
}
