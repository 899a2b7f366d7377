#include <cmath>

#include "tests/faults/trap.h"

using namespace trap;

TRAP_CASE("a transposed accumulator feeds a gemm") {
  const Body body = [](const Args& io, int stages) {
    auto sum = tw::fragment<tw::f32>(side, side).zeroed();
    const auto b = tw::shared(io.b(tw::range(0, 64), tw::all));
    const auto keys = tw::shared(io.a(tw::range(0, side), tw::range(0, 32)));
    tw::pipelined(2, stages, [&](tw::Index k) {
      const auto m = tw::gemm(tw::shared(io.b(tw::range(k * 64, 64), tw::range(0, 32))), tw::transpose(keys));
      tw::gemm(tw::transpose(tw::cast<tw::bf16>(m)), b, sum);
    });
    io.store(sum);
  };
  check(device, body, {0, 2});
}

TRAP_CASE("each element counts once in a sum of fewer elements than threads, or of an odd width") {
  for (const auto& [rows, width] : {std::pair{1, 8}, {2, 3}, {4, 24}, {5, 96}, {3, 130}}) {
    check(device, [rows = rows, width = width](const Args& io, int) {
      // The 1 would show any padding that was summed.
      const auto tile = tw::fragment(io.a(tw::range(0, rows), tw::range(0, width)) + 1);
      const auto across = tw::shared(tw::reduce_sum(tile, 1));
      const auto down = tw::shared(tw::reduce_sum(tile, 0));
      io.store(across(tw::row_index() % rows) + down(tw::column_index() % width));
    });
  }
}

TRAP_CASE("an overflow in the masked half leaves no NaN") {
  check(device, [](const Args& io, int) {
    const auto distance = tw::cast<tw::f32>(tw::column_index() - tw::row_index());
    const auto decayed = tw::exp(distance * 4) * io.a(tw::range(0, side), tw::all);
    io.store(tw::select(tw::column_index() <= tw::row_index(), decayed, 0));
  });
}

TRAP_CASE("a softmax whose first block is all masked leaves no NaN") {
  const Body body = [](const Args& io, int stages) {
    auto peak = tw::fragment<tw::f32>(side).filled(-INFINITY);
    auto total = tw::fragment<tw::f32>(side).zeroed();
    tw::pipelined(io.trips(), stages, [&](tw::Index k) {
      const auto scores = tw::fragment(tw::select(io.count(k) > 0, io.a_rows(k), -INFINITY));
      const auto next = tw::fragment(tw::max(peak, tw::reduce_max(scores, 0)));
      const auto shift = tw::select(next == -INFINITY, 0.0, next);
      total = total * tw::exp(peak - shift) + tw::reduce_sum(tw::exp(scores - shift.along(0)), 0);
      peak = next;
    });
    io.store((peak + tw::log(total)).along(0));
  };
  check(device, body, {0, 2}, 3);
}
