#include <doctest/doctest.h>

#include "tests/dsl/probe.h"

using namespace probe;

TEST_CASE("tiles cover a tensor, and stores past its edge are dropped") {
  check_program(
      [](const Args& io) {
        tw::launch(tw::tiles(io.y, 16, 32), 64, [&](tw::Index m, tw::Index n) {
          auto tile = tw::fragment<tw::f32>(16, 32);
          tw::copy(io.x.tile(m, n), tile);
          tw::copy(tile + 1, io.y.tile(m, n));
        });
      },
      [](int i, int j) { return x(i, j) + 1; });
}

TEST_CASE("a load outside a tensor, or past a range's end, gives the fill value") {
  check_block(
      [](const Args& io) {
        const auto zeros = io.x(tw::range(rows - 2, 4), tw::range(-3, 8));
        const auto nines = io.x(tw::range(0, 4).until(io.order(0)), tw::range(0, 8)).outside(9);
        tw::copy(zeros + nines, top(io.y, 4, 8));
      },
      corner(4, 8, [](int i, int j) {
        return (i < 2 && j >= 3 ? x(rows - 2 + i, j - 3) : 0) + (i < order(0) ? x(i, j) : 9);
      }));
}

TEST_CASE("a store past a range's end is dropped") {
  check_block([](const Args& io) { tw::copy(1, io.y(tw::range(0, 16).until(io.order(1)), tw::all)); },
              corner(order(1), columns, [](int, int) { return 1; }));
}

TEST_CASE("an index drops an axis, and merged() joins two") {
  check_block(
      [](const Args& io) {
        const auto second_head = io.x_by_head(tw::range(2, 8), 1, tw::all);
        const auto both_heads = io.x_by_head(tw::range(2, 4), tw::all, tw::all).merged();
        tw::copy(second_head * 16 + both_heads, top(io.y, 8, head_width));
      },
      corner(8, head_width,
             [](int i, int j) { return x(2 + i, head_width + j) * 16 + x(2 + i / 2, i % 2 * head_width + j); }));
}

TEST_CASE("slices of shared buffers start anywhere, and those of fragments at constants") {
  check_block(
      [](const Args& io) {
        const auto buffer = tw::shared(top(io.x, 16, 16));
        const auto registers = tw::fragment(top(io.a, 16, 16));
        tw::copy(0, buffer.columns(4, 2));
        tw::copy(buffer.rows(io.order(0), 8) + tw::transpose(registers).rows(8, 8), top(io.y, 8, 16));
      },
      corner(8, 16, [](int i, int j) { return (j / 2 == 2 ? 0 : x(order(0) + i, j)) + a(j, 8 + i); }));
}

TEST_CASE("index tiles gather from tensors and shared buffers") {
  check_block(
      [](const Args& io) {
        const auto chosen = tw::fragment(io.order(tw::range(0, 8)));
        const auto gathered = tw::shared(io.x(chosen.along(1), tw::indices(16).along(0)));
        const auto first = tw::shared(io.x(0, tw::all));
        tw::copy(gathered(tw::row_index(), 15 - tw::column_index()) + first(3) + io.x(rows, 0), top(io.y, 8, 16));
      },
      corner(8, 16, [](int i, int j) { return x(order(i), 15 - j) + x(0, 3); }));
}

TEST_CASE("at() stores one element, or scatters under a mask") {
  check_block(
      [](const Args& io) {
        const auto i = tw::indices(8);
        tw::copy(tw::cast<tw::f32>(i), io.y.at(i, 2 * i).where(i != 3));
        tw::copy(io.scale, io.y.at(30, 1));
        tw::copy(5, io.y.at(31, 1).where(io.order(0) < 0));
      },
      [](int i, int j) {
        if (i == 30 && j == 1) return 0.5;
        return i < 8 && i != 3 && j == 2 * i ? i : untouched;
      });
}

TEST_CASE("atomic_add sums over blocks") {
  check_program(
      [](const Args& io) {
        tw::launch(tw::grid(io.x.extent(T{})), 32, [&](tw::Index t) {
          tw::atomic_add(io.x(t, tw::all), io.y(0, tw::all));
          tw::atomic_add(1, io.y.at(1, t % 2));
        });
      },
      [](int i, int j) {
        double sum = untouched;
        for (int t = 0; t < rows; ++t) sum += i == 0 ? x(t, j) : i == 1 && j == t % 2;
        return sum;
      });
}

TEST_CASE("a stated layout does not change the values") {
  using Place = tw::FragmentLayout::Place;
  check_block(
      [](const Args& io) {
        const auto swizzled = tw::shared<tw::f32>(16, 48).swizzled(64).named("swizzled");
        const auto padded = tw::shared<tw::f32>(16, 48).padded(4);
        const auto column_major = tw::shared<tw::f32>(16, 48).with_layout({{{0, 16}, {1, 48}}});
        auto strips = tw::fragment<tw::f32>(16, 48).with_layout(
            {{{1, 6, Place::Register}, {1, 8, Place::Thread}, {0, 16, Place::Thread}}});
        tw::copy(top(io.x, 16, 48), swizzled);
        tw::copy(swizzled, padded);
        strips = padded;
        tw::copy(strips, column_major);
        tw::copy(column_major, top(io.y, 16, 48));
      },
      corner(16, 48, x));
}

TEST_CASE("a workspace carries values from one launch to the next") {
  check_program(
      [](const Args& io) {
        const tw::Index length = io.x.extent(T{});
        const auto doubled = tw::workspace<tw::f32>("doubled", {length, io.x.extent(D{})});
        tw::launch(tw::grid(length), 32, [&](tw::Index t) { tw::copy(io.x(t, tw::all) * 2, doubled(t, tw::all)); });
        tw::launch(tw::grid(length).persistent(), 32,
                   [&](tw::Index t) { tw::copy(doubled(length - 1 - t, tw::all), io.y(t, tw::all)); });
      },
      [](int i, int j) { return 2 * x(rows - 1 - i, j); });
}
