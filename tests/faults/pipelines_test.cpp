#include "tests/faults/trap.h"

using namespace trap;

namespace {

/// c = aᵀ·b, a group of rows at a time.
struct Product {
  tw::Shared<tw::bf16> a = tw::shared<tw::bf16>(step, side), b = tw::shared<tw::bf16>(step, side);
  tw::Fragment<tw::f32> sum = tw::fragment<tw::f32>(side, side).zeroed();

  void add(const Args& io, tw::Index k) {
    tw::copy(io.a_rows(k), a);
    tw::copy(io.b_rows(k), b);
    tw::gemm(tw::transpose(a), b, sum);
  }
};

}  // namespace

TRAP_CASE("a pipelined loop may have fewer trips than stages") {
  const Body body = [](const Args& io, int stages) {
    Product product;
    tw::pipelined(io.trips(), stages, [&](tw::Index k) { product.add(io, k); });
    io.store(product.sum);
  };
  for (const int trips : {0, 1, 2}) check(device, body, {4}, trips);
}

TRAP_CASE("trips that a value from memory skips leave the ring in step") {
  const Body body = [](const Args& io, int stages) {
    Product product;
    tw::pipelined(io.trips(), stages,
                  [&](tw::Index k) { tw::when(io.count(k) % 3 != 2, [&] { product.add(io, k); }); });
    io.store(product.sum);
  };
  check(device, body, {2, 3}, 10);
}

TRAP_CASE("a tile that is read again after the gemm is not yet overwritten by a prefetch") {
  const Body body = [](const Args& io, int stages) {
    Product product;
    auto sums = tw::fragment<tw::f32>(side).zeroed();
    tw::pipelined(io.trips(), stages, [&](tw::Index k) {
      product.add(io, k);
      sums += tw::reduce_sum(product.b, 0);
    });
    io.store(product.sum + sums.along(0));
  };
  check(device, body, {2});
}

TRAP_CASE("clearing a shared tile is ordered before an asynchronous copy into it") {
  const Body body = [](const Args& io, int stages) {
    Product product;
    tw::pipelined(io.trips(), stages, [&](tw::Index k) {
      tw::copy(0, product.a);
      product.add(io, k);
    });
    tw::copy(1, product.b);
    tw::copy(io.b(tw::range(0, step / 2), tw::all), product.b.rows(0, step / 2));
    tw::gemm(tw::transpose(product.b), product.b, product.sum);
    io.store(product.sum);
  };
  check(device, body, {0, 2}, 3);
}

// A condition that differs between threads cannot guard a statement at all: that is a C++ compile error.
TRAP_CASE("a reduction under a condition, or of the few elements that meet one, is right") {
  check(device, [](const Args& io, int) {
    auto sums = tw::fragment<tw::f32>(side).zeroed();
    tw::loop(3, [&](tw::Index k) {
      const auto tile = tw::fragment(io.a_rows(k));
      const auto masked = tw::select(tw::row_index() < io.count(k + 3), tile, 0);
      tw::when(io.count(k) != 1, [&] { sums += tw::reduce_sum(masked, 0); });
    });
    io.store(sums.along(1));
  });
}

TRAP_CASE("a buffer that takes over another's bytes waits for its last reader") {
  check(device, [](const Args& io, int) {
    auto value = tw::fragment(io.a(tw::range(0, side), tw::all) * 1);
    // Four buffers of 64 KiB fit on neither target unless they share.
    for (int round = 0; round < 4; ++round) {
      const auto buffer = tw::shared(value);
      value = tw::transpose(buffer) + tw::cast<tw::f32>(tw::row_index());
    }
    io.store(value);
  });
}

TRAP_CASE("a write at the start of a trip waits for the reads at the end of the one before") {
  const Body body = [](const Args& io, int stages) {
    const auto buffer = tw::shared<tw::f32>(step, side);
    auto sum = tw::fragment<tw::f32>(step, side).zeroed();
    tw::pipelined(io.trips(), stages, [&](tw::Index k) {
      tw::copy(io.a_rows(k) + sum / 2, buffer);
      sum = buffer(step - 1 - tw::row_index(), side - 1 - tw::column_index());
    });
    for (int row = 0; row < side; row += step) tw::copy(sum, io.c(tw::range(row, step), tw::all));
  };
  check(device, body, {0, 2}, 3);
}

TRAP_CASE("a ring waits for cp.async where only the grid's size proves a copy aligned") {
  const Body body = [](const Args& io, int stages) {
    auto sum = tw::fragment<tw::f32>(side, side).zeroed();
    tw::pipelined(io.trips(), stages, [&](tw::Index k) {
      const auto a = tw::shared(io.a(tw::range(k * step, step), tw::range(2 + block(), side)));
      tw::gemm(tw::transpose(a), tw::shared(io.b_rows(k + block())), sum);
    });
    io.store(sum);
  };
  check(device, body, {2});
}

namespace {

/// Three blocks share `b`, so the second cluster is padded with a block that must not store.
struct PaddedCluster {
  struct Config {
    int stages = 2;
    TW_FIELDS(stages)
  };
  using Types = tw::Types<tw::bf16>;
  using M = tw::Dynamic<"M", 3 * side>;
  template <tw::Element T> struct Args {
    tw::In<T, M, S> a;
    tw::In<T, S, S> b;
    tw::Out<tw::f32, M, S> c;
    TW_FIELDS(a, b, c)
  };

  template <tw::Element T> static void define(Args<T> io, Config cfg) {
    tw::launch(tw::grid(tw::ceil_div(io.a.extent(M{}), side)).cluster(2), 256, [&](tw::Index m) {
      const tw::Range rows = tw::range(m * side, side);
      auto sum = tw::fragment<tw::f32>(side, side).zeroed();
      tw::pipelined(tw::steps(0, side, step), cfg.stages, [&](tw::Index k) {
        tw::gemm(tw::shared(io.a(rows, tw::range(k, step))), tw::shared(io.b(tw::range(k, step), tw::all)), sum);
      });
      const auto out = io.c(rows, tw::all);
      tw::copy(0, out);
      tw::when(m != 1, [&] { tw::copy(sum, out); });
    });
  }
};

}  // namespace

TRAP_CASE("a padded cluster guards a store that is the first statement of a branch") {
  CHECK(tw::check(tw::describe<PaddedCluster>("padded"), {.device = {device, tw::Arch::sm_90a}}).passed());
}

TRAP_CASE("an accumulator keeps its zeros where ptxas can tell that no gemm runs") {
  for (const bool constant : {true, false}) {
    check(device,
          [&](const Args& io, int stages) {
            auto sum = tw::fragment<tw::f32>(side, side).zeroed();
            const tw::Index trips = constant ? tw::Index(0) : io.trips() % 2 / 2;
            tw::pipelined(trips, stages, [&](tw::Index k) {
              tw::gemm(tw::transpose(tw::shared(io.a_rows(k))), tw::shared(io.b_rows(k)), sum);
            });
            io.store(sum);
          },
          {0, 2});
  }
}
