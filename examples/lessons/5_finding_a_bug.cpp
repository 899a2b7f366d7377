// Lesson 5: finding a bug with the checker. Three versions of a sum over rows, of which two are wrong.
//
// On a GPU such bugs often pass a small test. The simulator finds them whatever order the blocks happen to run in,
// and names the line:
//
//   build/bin/lesson_5 check racing --device sim      two blocks update the same element
//   build/bin/lesson_5 check unset --device sim       a part of the workspace is read but never written
//   build/bin/lesson_5 check right --device sim
//
// To see a value, add a line such as tw::print("sums", sums).
#include <tilewright/main.h>
#include <tilewright/tilewright.h>

namespace {

using T = tw::Dynamic<"T", 40>;
using D = tw::Static<"D", 64>;

enum class Version : std::uint8_t { Racing, Unset, Right };

/// total += the sum of x's rows.
template <Version V> struct SumRows {
  struct Config {
    int block_T = 16, parts = 8, threads = 64;
    TW_FIELDS(block_T, parts, threads)
  };

  using Types = tw::Types<tw::f32>;

  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::InOut<E, D> total;
    TW_FIELDS(x, total)
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const auto total = io.total(tw::all);
    const auto sum_from = [&](tw::Index t) { return tw::reduce_sum(io.x(tw::range(t, cfg.block_T), tw::all), 0); };

    if (V == Version::Racing) {
      // Every block reads, adds and writes back, so one may overwrite another's sum. tw::atomic_add would be right,
      // though the order of its sums, and so their last bits, would vary from run to run.
      tw::launch(tw::tiles(io.x, cfg.block_T), cfg.threads,
                 [&](tw::Index block) { tw::copy(total + sum_from(block * cfg.block_T), total); });
      return;
    }

    // Each block leaves its sums in a workspace, and a second launch adds those up in a fixed order.
    const tw::Index length = io.x.extent(T{});
    const auto partial = tw::workspace<tw::f32>("partial", {cfg.parts, io.x.extent(D{})});
    // Starting no more blocks than there are tiles looks like a saving, but the second launch reads every part.
    const tw::Index blocks = V == Version::Unset ? tw::min(tw::ceil_div(length, cfg.block_T), cfg.parts) : cfg.parts;
    tw::launch(tw::grid(blocks), cfg.threads, [&](tw::Index block) {
      auto sums = tw::fragment<tw::f32>(io.x.extent(D{})).zeroed();
      tw::loop(tw::steps(block * cfg.block_T, length, blocks * cfg.block_T), [&](tw::Index t) { sums += sum_from(t); });
      tw::copy(sums, partial(block, tw::all));
    });
    tw::launch(tw::grid(1), cfg.threads,
               [&](tw::Index) { tw::copy(total + tw::reduce_sum(partial(tw::all, tw::all), 0), total); });
  }

  static void reference(tw::ExactArgs& args) {
    for (int t = 0; t < args.problem["T"]; ++t) {
      for (int d = 0; d < args.problem["D"]; ++d) args["total"](d) += args["x"](t, d);
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  return tw::main(argc, argv,
                  {tw::describe<SumRows<Version::Racing>>("racing"), tw::describe<SumRows<Version::Unset>>("unset"),
                   tw::describe<SumRows<Version::Right>>("right")});
}
