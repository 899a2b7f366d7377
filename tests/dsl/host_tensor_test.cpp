#include "tilewright/host_tensor.h"

#include <doctest/doctest.h>

#include <cmath>

#include "tests/support/expect.h"

using support::expect_bad_input;

TEST_CASE("a host tensor rounds to integers, and refuses what it cannot hold") {
  tw::HostTensor tensor(tw::DType::I32, {2, 2});
  tensor.set(0, 2.5);
  tensor.set(3, -2.7);
  CHECK(tensor(0, 0) == 2);
  CHECK(tensor(1, 1) == -3);
  CHECK(tw::round_to(tw::DType::I32, 3.5) == 4);
  expect_bad_input("position 4 is outside a tensor of 4", [&] { tensor.set(4, 0); });
  expect_bad_input("position -1 is outside", [&] { (void)tensor.get(-1); });
  expect_bad_input("does not fit in a tensor of i32", [&] { tensor.set(0, 0x1p31); });
  expect_bad_input("does not fit", [&] { tensor.set(0, NAN); });
}
