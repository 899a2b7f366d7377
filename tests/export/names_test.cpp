// Names in TW_FIELDS may be any C++ identifier, and reach every interface.
#include <doctest/doctest.h>

#include "dsl/base/text.h"
#include "tests/export/project.h"
#include "tests/export/recorded.h"
#include "tests/support/expect.h"
#include "tilewright/export.h"
#include "tilewright/safetensors.h"
#include "tilewright/tilewright.h"

using support::expect_contains;
using tw::runtime::read_file;

namespace {

using T = tw::Dynamic<"T", 8>;

struct Greek {
  using Types = tw::Types<tw::f32>;

  struct Config {
    int größe = 32, threads = 32;
    TW_FIELDS(größe, threads)
  };

  template <tw::Element E> struct Args {
    tw::In<E, T> x, \u03b2;
    tw::Optional<tw::In<E, T>> γ;
    tw::Out<E, T> 输出;
    tw::Number<tw::f32> α = 1, x$ = 0;
    tw::Option 𝑛 = 1;
    TW_FIELDS(x, \u03b2, γ, 输出, α, x$, 𝑛)
  };

  template <tw::Element E> static void define(Args<E> io, Config c) {
    tw::launch(tw::tiles(io.x, c.größe), c.threads, [&](tw::Index block) {
      const auto part = tw::range(block * c.größe, c.größe);
      auto sum = tw::fragment(io.x(part) * io.α + io.β(part) + io.x$);
      for (int i = 0; io.γ && i < io.𝑛.value(); ++i) sum += io.γ(part);
      tw::copy(sum, io.输出(part));
    });
  }
};

struct Names : Recorded {
  tw::Kernel kernel = tw::describe<Greek>("greek");

  [[nodiscard]] std::string output_of(const auto&... words) const {
    const support::Finished finished = support::run_command(tw::concat(words...), {kernel});
    REQUIRE_MESSAGE(finished.status == 0, finished.errors);
    return finished.output;
  }
};

#define BOTH_FIELDS a, b
struct Hidden {
  int a = 0, b = 0, c = 0;
  TW_FIELDS(BOTH_FIELDS, c)
};
struct Qualified {
  int a = 0, b = 0;
  TW_FIELDS(this->a, b)
};

}  // namespace

TEST_CASE_FIXTURE(Names, "names beyond ASCII serve in flags and in tensor files") {
  CHECK(kernel.parameters == std::vector<std::string>{"größe", "threads"});
  tw::Tensors inputs;
  for (const auto& [name, value] : {std::pair("x", 1), std::pair("β", 20), std::pair("γ", 300)}) {
    (inputs[name] = tw::HostTensor(tw::DType::F32, {1})).set(0, value);
  }
  tw::write_safetensors(path("in"), inputs);
  std::ignore = output_of("run greek --device sim --set α=4 --set 𝑛=2 --set x$=5000 --set größe=64 --inputs ",
                          path("in").string(), " --outputs ", path("out").string());
  CHECK(tw::read_safetensors(path("out")).at("输出").get(0) == 5624);
  expect_contains(output_of("tune greek --device sim --with γ --set größe=32,64 --set T=100"), "größe=64");
}

TEST_CASE_FIXTURE(Names, "names beyond ASCII stay apart in C, whole in the manifest, and out of PTX") {
  std::ignore = output_of("export greek --arch sm_80 --with γ --set α=0.5 -o ", path("a").string());
  tw::runtime::write_file(path("user.c"), R"(#include "a/greek.c"
    void fill(greek_args* args, float* data) {
      args->x.data = args->u03b2.data = args->u03b3.data = args->u8f93u51fa.data = data;
      args->u03b1 = args->x_ = 1;
      args->u1d45b = 1;
    }
)");
  expect_quiet(shell(scratch.path(), "cc -std=c99 -pedantic -Wall -Wextra -c user.c"));
  expect_contains(read_file(path("a/greek.h")), "tw_input u03b2; /* β: ");

  const tw::ExportedKernel loaded = tw::load_export(path("a")).at(0);
  CHECK(loaded.kernel.tensors.at(3).name == "输出");
  CHECK(loaded.variants.at(0).present.contains("γ"));
  CHECK(tw::resolve(loaded.kernel, support::request_of("+γ")).problem.scalars.at("α") == 0.5);

  const std::string ptx = output_of("compile greek --arch sm_80 --with γ");
  expect_contains(ptx, ".entry tw_greek");
  CHECK(std::ranges::all_of(ptx, [](unsigned char letter) { return letter < 0x80; }));
}

TEST_CASE("a list of fields that hides their names is refused") {
  support::expect_bad_input("by its plain name", [] { tw::detail::to_settings(Hidden()); });
  support::expect_bad_input("TW_FIELDS(this->a, b)", [] { tw::detail::to_settings(Qualified()); });
}
