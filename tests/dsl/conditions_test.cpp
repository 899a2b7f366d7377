// Conditions on what a caller gives: a loop's step, and the values in a tensor.
#include <doctest/doctest.h>

#include "runtime/tools/check/sample.h"
#include "tests/dsl/probe.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"
#include "tilewright/run.h"

namespace {

struct CountTrips {
  struct Config {
    int threads = 32;
    TW_FIELDS(threads)
  };
  template <tw::Element> struct Args {
    tw::Number<tw::i32> step = 1;
    tw::Out<tw::i32, tw::Static<"N", 1>> trips;
    TW_FIELDS(step, trips)
  };
  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    tw::launch(tw::grid(1), cfg.threads, [&](tw::Index) {
      auto trips = tw::variable<tw::i32>(0);
      tw::loop(tw::steps(6, 0, io.step), [&](tw::Index) { trips += 1; });
      tw::copy(trips, io.trips.at(0));
    });
  }
};

void check_offsets_are_refused(tw::DeviceKind device) {
  for (const auto& [name, sizes] : {std::pair{"nsa_fwd", "TQ=200 TK=200"}, {"wy_bwd", "T=200"}}) {
    const tw::Kernel& kernel = support::shipped(name);
    const tw::Problem problem =
        tw::resolve(kernel, support::request_of(std::string(sizes) + " N=2 +cu_seqlens")).problem;
    tw::Tensors inputs = tw::runtime::sample_inputs(kernel, problem, 0);
    const auto refuses = [&](std::array<int, 3> offsets, std::string_view message) {
      for (int i = 0; i < 3; ++i) inputs["cu_seqlens"].set(i, offsets[i]);
      support::expect_bad_input(message, [&] { tw::run(kernel, inputs, {.device = {device}}); });
    };
    refuses({0, 70, 300}, "cu_seqlens must end at the number of tokens, but cu_seqlens[2] is 300");
    refuses({0, -5, 200}, "cu_seqlens must not fall, but cu_seqlens[0] is 0 and cu_seqlens[1] is -5");
    refuses({-2000000000, 0, 200}, "cu_seqlens must start at 0, but cu_seqlens[0] is -2000000000");
  }
}

}  // namespace

TEST_CASE("a step that is given at launch counts down, and is refused if it is 0") {
  const auto trips = [](const std::string& step) {
    return tw::run(tw::describe<CountTrips>("count"), {}, {{{{"step", step}}}, {tw::DeviceKind::Sim}}).at("trips")(0);
  };
  CHECK(trips("-1") == 6);
  CHECK(trips("1") == 0);
  support::expect_bad_input("step is a loop's step, and must not be 0", [&] { trips("0"); });
}

TEST_CASE("offsets that do not rise from 0 to the end are refused by name") {
  check_offsets_are_refused(tw::DeviceKind::Sim);
}

TEST_CASE("offsets that do not rise from 0 to the end are refused by name (GPU)") {
  if (support::has_gpu()) check_offsets_are_refused(tw::DeviceKind::Gpu);
}

TEST_CASE("a condition on data reads only single elements of inputs") {
  using namespace probe;
  const auto sorted = [](const Args& io) {
    tw::require_each(rows - 1, [&](tw::Index i) { return io.order(i) < io.order(i + 1); }, "order must rise");
  };
  CHECK(program_error(sorted) == "order must rise, but order[3] is 33 and order[4] is 6");
  const auto summed = [](const Args& io) {
    tw::require_each(1, [&](tw::Index) { return tw::reduce_sum(io.order(tw::range(0, 4)), 0) > 0; }, "");
  };
  CHECK(program_error(summed).ends_with("on scalars and on single elements of inputs"));
}
