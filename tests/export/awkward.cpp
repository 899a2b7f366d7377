#include "tests/export/awkward.h"

#include "tilewright/tilewright.h"

namespace {

using Rows = tw::Dynamic<"row count", 8>;
using Width = tw::Static<"int", 64>;

struct Awkward {
  using Types = tw::Types<tw::f32>;

  struct Config {
    int block_T = 4;
    TW_FIELDS(block_T)
  };

  template <tw::Element E> struct Args {
    tw::In<E, Rows, Width> restrict;
    tw::Optional<tw::In<E, Rows, Width>> extra;
    tw::Out<E, Rows, Width> y;
    tw::Number<tw::f32> scale = 0.5;
    tw::Number<tw::i32> shift = 3;
    TW_FIELDS(restrict, extra, y, scale, shift)
  };

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) {
    return tw::Space<Config>().vary(&Config::block_T, {2, 4, 8});
  }

  template <tw::Element E> static void define(Args<E> io, Config c) {
    const tw::Index count = io.y.extent(Rows{});
    tw::require(count != 13, "100%s \"unlucky\" ?\?/");
    const auto staged = tw::workspace<E>("staged", {count, io.y.extent(Width{})});
    tw::launch(tw::tiles(io.y, c.block_T), 32, [&](tw::Index block) {
      const auto rows = tw::range(block * c.block_T, c.block_T);
      tw::copy(io.restrict(rows, tw::all) * io.scale + tw::cast<E>(io.shift), staged(rows, tw::all));
    });
    tw::launch(tw::tiles(io.y, c.block_T), 32, [&](tw::Index block) {
      const auto rows = tw::range(block * c.block_T, c.block_T);
      auto sum = tw::fragment(staged(rows, tw::all));
      if (io.extra) sum += io.extra(rows, tw::all);
      tw::copy(sum, io.y(rows, tw::all));
    });
  }
};

}  // namespace

tw::Kernel awkward_kernel() { return tw::describe<Awkward>("odd \"*/\n@ID@", "Ends a comment: */ #error \\"); }
