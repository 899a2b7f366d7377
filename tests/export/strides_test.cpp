// One table of strides, on which exported C and the library must agree.
#include <doctest/doctest.h>

#include "dsl/base/text.h"
#include "tests/export/project.h"
#include "tests/export/recorded.h"
#include "tests/support/expect.h"
#include "tilewright/export.h"
#include "tilewright/tilewright.h"

namespace {

using B = tw::Dynamic<"B", 2>;
using T = tw::Dynamic<"T", 64>;
using D = tw::Static<"D", 64>;

/// On sm_90a, TMA loads `x`. Threads read `shift`.
struct Shifted {
  using Types = tw::Types<tw::f32>;
  struct Config {
    int block_T = 16;
    TW_FIELDS(block_T)
  };
  template <tw::Element E> struct Args {
    tw::In<E, B, T, D> x, shift;
    tw::Out<E, B, T, D> y;
    TW_FIELDS(x, shift, y)
  };

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) { return tw::Space<Config>(); }

  template <tw::Element E> static void define(Args<E> io, Config c) {
    tw::launch(tw::grid(io.x.extent(B{})), 128, [&](tw::Index b) {
      auto x = tw::shared<E>(c.block_T, io.x.extent(D{}));
      const auto shift = tw::fragment(io.shift(b, tw::range(0, c.block_T), tw::all));
      tw::pipelined(tw::ceil_div(io.x.extent(T{}), c.block_T), 2, [&](tw::Index tile) {
        const auto rows = tw::range(tile * c.block_T, c.block_T);
        tw::copy(io.x(b, rows, tw::all), x);
        tw::copy(tw::fragment(x) + shift, io.y(b, rows, tw::all));
      });
    });
  }
};

struct Case {
  int tensor;
  tw::Shape strides;
  std::string refusal;  ///< Empty: it is accepted.
};

constexpr std::int64_t huge = std::int64_t{1} << 62;

// The shape is [2, 3, 64].
const std::vector<Case> cases = {
    {2, {192, 64, 1}, ""},
    {2, {208, 72, 1}, ""},  // The last row needs no gap after it.
    {2, {64, 128, 1}, ""},  // The outer axes are swapped.
    {2, {192, 60, 1}, "those of an output must not"},
    {2, {188, 64, 1}, "those of an output must not"},
    {2, {64, 64, 1}, "those of an output must not"},
    {2, {huge, huge, 1}, "tensor y"},
    {2, {0, 64, 1}, "tensor y"},
    {1, {0, 0, 1}, ""},
    {1, {4, 4, 1}, ""},
    {0, {64, 128, 1}, ""},
    {0, {0, 64, 1}, "TMA cannot read"},
    {0, {192, 0, 1}, "TMA cannot read"},
    {0, {192, 32, 1}, "TMA cannot read"},
    {0, {std::int64_t{1} << 38, 64, 1}, "less than 2^40 bytes"},
};

const char* const caller = R"(
#include <stdio.h>
#include <stdlib.h>
#include "shifted.h"
int main(int count, char** words) {
  const int64_t strides[2] = {atoll(words[2]), atoll(words[3])};
  shifted_args args = shifted_default_args();
  const int64_t** of[3] = {&args.x.strides, &args.shift.strides, &args.y.strides};
  shifted_module* module;
  tw_error error = {""};
  args.B = 2, args.T = 3;
  args.x.data = args.shift.data = args.y.data = (void*)4096;
  *of[atoi(words[1])] = strides;
  if (count != 4 || shifted_load(&module, 0, &error) != TW_OK) return 9;
  const tw_status status = shifted_launch(module, &args, NULL, 0, NULL, &error);
  fputs(error.text, stdout);
  return status;
})";

}  // namespace

TEST_CASE_FIXTURE(Recorded, "rows may overlap only where threads read them" * doctest::skip(driver_is_instrumented)) {
  const tw::Kernel kernel = tw::describe<Shifted>("shifted");
  tw::export_kernels({{&kernel, {}}}, path("exported"));
  tw::runtime::write_file(path("caller.c"), caller);
  expect_quiet(shell(scratch.path(), "cc -I exported caller.c exported/shifted.c -ldl -o caller"));
  const tw::Launcher launcher(kernel, tw::resolve(kernel).problem.variant);
  const tw::Shape shape{2, 3, 64};
  for (const Case& one : cases) {
    const std::string words = tw::concat(one.tensor, " ", one.strides[0], " ", one.strides[1]);
    INFO(words);
    forget();
    std::vector<tw::TensorView> tensors(3, {reinterpret_cast<void*>(4096), shape});
    tensors[one.tensor].strides = one.strides;
    const support::Finished in_c = shell(scratch.path(), "./caller " + words);
    CHECK(in_c.status == (one.refusal.empty() ? 0 : 1));
    if (one.refusal.empty()) {
      launcher.launch({tensors});
    } else {
      support::expect_contains(in_c.output, one.refusal);
      support::expect_bad_input(one.refusal, [&] { launcher.launch({tensors}); });
    }
    CHECK(calls("launch").size() == (one.refusal.empty() ? 2 : 0));
  }
}
