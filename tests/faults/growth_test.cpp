// Programs that are long in one way. A pass whose cost grows faster than they do would not end.
#include "tests/faults/trap.h"

using namespace trap;

namespace {

tw::Index scrambled(tw::Index value, int steps) {
  std::vector<tw::Index> chain = {value};
  for (int i = 0; i < steps; ++i) chain.push_back(chain.back() ^ (chain.back() >> 3));
  return chain.back();
}

}  // namespace

TEST_CASE("a value that many paths share is looked at once, however long its chain") {
  check(tw::DeviceKind::Sim,
        [](const Args& io, int stages) {
          auto sum = tw::fragment<tw::f32>(step, side).zeroed();
          tw::pipelined(scrambled(io.trips(), 10'000) % 4, stages,
                        [&](tw::Index k) { sum += io.a_rows(scrambled(k, 64)); });
          tw::loop(side / step, [&](tw::Index k) {
            tw::copy(sum, io.c(tw::range(k * step + scrambled(block(), 64), step), tw::all));
          });
        },
        {2});
}

TRAP_CASE("unrolled gemms with buffers of their own share memory on every target") {
  check(device, [](const Args& io, int) {
    auto sum = tw::fragment<tw::f32>(side, side).zeroed();
    for (int k = 0; k < 46; ++k)
      tw::gemm(tw::transpose(tw::shared(io.a_rows(k % 7))), tw::shared(io.b_rows(k % 5)), sum);
    io.store(sum);
  });
}

TEST_CASE("2,000 unrolled trips through shared memory compile, and are right") {
  check(tw::DeviceKind::Sim,
        [](const Args& io, int) {
          auto sum = tw::fragment<tw::f32>(step, side).zeroed();
          for (int k = 0; k < 2000; ++k) sum += tw::shared(io.a_rows(k % 7));
          tw::loop(side / step,
                   [&](tw::Index k) { tw::copy(sum, io.c(tw::range(k * step + block(), step), tw::all)); });
        },
        {1});
}
