#include <doctest/doctest.h>

#include "tests/dsl/probe.h"

using namespace probe;

TEST_CASE("loop bounds and conditions come from memory, and variables carry scalars through them") {
  check_block(
      [](const Args& io) {
        auto odd_sum = tw::variable<tw::i32>(0);
        auto last_even = tw::variable<tw::i32>(-1);
        tw::loop(tw::steps(io.order(0), io.order(2), 3), [&](tw::Index i) {
          tw::when(io.order(i) % 2 == 1, [&] { odd_sum += io.order(i); }, [&] { last_even = i; });
        });
        auto kept = tw::variable<tw::i32>(0);
        kept = last_even;
        last_even = 0;
        tw::copy(tw::cast<tw::f32>(odd_sum * 100 + kept + last_even), io.y.at(0, 0));
      },
      corner(1, 1, [](int, int) {
        int odd_sum = 0, last_even = -1;
        for (int i = order(0); i < order(2); i += 3) order(i) % 2 == 1 ? odd_sum += order(i) : last_even = i;
        return odd_sum * 100 + last_even;
      }));
}

TEST_CASE("a pipelined loop gathers tiles by a loaded index, with any number of stages") {
  for (const int stages : {0, 1, 3}) {
    check_block(
        [&](const Args& io) {
          auto sum = tw::fragment<tw::f32>(4, columns).zeroed();
          const auto tile = tw::shared<tw::f32>(4, columns);
          tw::pipelined(7, stages, [&](tw::Index i) {
            tw::copy(io.x(tw::range(io.order(i), 4), tw::all), tile);
            sum += tile;
          });
          tw::copy(sum, top(io.y, 4, columns));
        },
        corner(4, columns, [](int i, int j) {
          double sum = 0;
          for (int trip = 0; trip < 7; ++trip) sum += order(trip) + i < rows ? x(order(trip) + i, j) : 0;
          return sum;
        }));
  }
}

TEST_CASE("a block for each multiprocessor walks all the rows") {
  check_program(
      [](const Args& io) {
        tw::launch(tw::grid(tw::multiprocessors()).blocks_per_multiprocessor(1), 32, [&](tw::Index block) {
          tw::pipelined(tw::steps(block, io.x.extent(T{}), tw::multiprocessors()), 2,
                        [&](tw::Index t) { tw::copy(io.x(t, tw::all) + tw::cast<tw::f32>(t), io.y(t, tw::all)); });
        });
      },
      [](int i, int j) { return x(i, j) + i; });
}

TEST_CASE("a grid has any number of axes, and an empty one runs nothing") {
  check_program(
      [](const Args& io) {
        tw::launch(tw::grid(3, 2, 5).cluster(2), 32, [&](tw::Index i, tw::Index half, tw::Index j) {
          tw::copy(tw::cast<tw::f32>(half), io.y.at(i, half * 5 + j));
        });
        tw::launch(tw::grid(io.x.extent(T{}) - rows), 32, [&](tw::Index) { tw::copy(9, io.y.at(0, 0)); });
      },
      corner(3, 10, [](int, int j) { return j >= 5; }));
}
