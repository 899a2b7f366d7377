// Each op's verifier, given the op as it should be and then with one mistake.
#include <doctest/doctest.h>

#include "lowering/compile.h"

namespace {

const char* const values = R"(
  %i = tile.constant {value = 0.0} : () -> i32
  %f = tile.constant {value = 0.0} : () -> f32
  %p = tile.constant {value = 1.0} : () -> i1
  %x = tile.tensor inout %i, %i {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x?xf32>
  %s = tile.alloc {name = "s"} : () -> memref<16x8xf32, 3>
  %xv = tile.view %x, %i, %i {sizes = array<i32: 16, 8>, limited = array<i32>, fill = 0.0}
      : (memref<?x?xf32>, i32, i32) -> memref<16x8xf32>
  %sv = tile.view %s, %i, %i {sizes = array<i32: 16, 8>, limited = array<i32>, fill = 0.0}
      : (memref<16x8xf32, 3>, i32, i32) -> memref<16x8xf32, 3>
  %t, %a, %b, %rows, %long = builtin.unrealized_conversion_cast
      to tensor<16x8xf32>, tensor<16x16xf16>, tensor<16x8xf16>, tensor<32xf32, "r32@1">, i64
)";

/// `op` holds each mistake as `[right|wrong]`.
void check_verifier(const std::string& op, std::string_view complaint) {
  const auto verify = [&](bool right) {
    std::string text = op;
    for (std::size_t open = 0; (open = text.find('[')) != std::string::npos;) {
      const std::size_t bar = text.find('|', open), close = text.find(']', bar);
      text.replace(open, close + 1 - open,
                   right ? text.substr(open + 1, bar - open - 1) : text.substr(bar + 1, close - bar - 1));
    }
    tw::lowering::run_pass(values + text, "", {.verify_each_pass = true});
  };
  INFO(op);
  CHECK_NOTHROW(verify(true));
  CHECK_THROWS_WITH(verify(false), doctest::Contains(std::string(complaint).c_str()));
}

}  // namespace

TEST_CASE("the tile dialect's verifiers reject malformed ops") {
  check_verifier("%0 = tile.compute [neg|add] %i : (i32) -> i32", "takes 2 operands");
  check_verifier("%0 = tile.compute add %i, [%i|%f] : (i32, [i32|f32]) -> i32", "operands of different types");
  check_verifier("%0 = tile.compute less %i, %i : (i32, i32) -> [i1|i32]", "a result of the wrong type");
  check_verifier(R"(%0 = tile.tensor in %i {name = "y", index = 1 : i32} : (i32) -> memref<?x[|?x]f32>)",
                 "an extent for each axis");
  check_verifier(R"(tile.launch(%i) attributes {name = "k", threads = [64|48] : i32} { ^bb0(%n: i32): } {})",
                 "whole warps");
  check_verifier(R"(%0 = tile.alloc {name = "b", layout = "[r8|q8]"} : () -> memref<8xf32, 3>)", "malformed layout");
  check_verifier(R"(%0 = tile.view %x, %i, %i {sizes = array<i32: 1, [8|4]>, limited = array<i32>, fill = 0.0}
                        : (memref<?x?xf32>, i32, i32) -> memref<8xf32>)",
                 "a tile and a box of different sizes");
  check_verifier("%0 = tile.load %xv : (memref<16x8xf32>) -> tensor<16x[8|4]xf32>", "a view like its result");
  check_verifier("tile.store [%t|%b], %xv : (tensor<16x8x[f32|f16]>, memref<16x8xf32>) -> ()", "a view like its value");
  check_verifier("tile.copy %xv, [%sv|%xv] : (memref<16x8xf32>, memref<16x8xf32[, 3|]>) -> ()",
                 "a tensor and a shared buffer");
  check_verifier("%0 = tile.read %x, %i, %i : (memref<?x?xf32>, i32, i32) -> [f32|i32]", "does not match its memory");
  check_verifier("tile.write %f, %p, %x, %i[, %i|] : (f32, i1, memref<?x?xf32>, i32[, i32|]) -> ()",
                 "does not match its memory");
  check_verifier(R"(%0 = tile.map(%t) {uses = array<i32: 0, 1, [8|9], 0>} : (tensor<16x8xf32>) -> tensor<8x8xf32> {
                    ^bb0(%r: i32, %c: i32, %e: f32): tile.yield %e : (f32) -> () })",
                 "reads outside input 0");
  check_verifier(R"(%0 = tile.map(%rows) {uses = array<i32: 0, -1, 0, 0>}
                        : (tensor<32xf32, "r32@1">) -> tensor<32xf32, "[r32@1|r2 r16@1]"> {
                    ^bb0(%r: i32, %c: i32, %e: f32): tile.yield %e : (f32) -> () })",
                 "that other threads hold");
  check_verifier("%0 = tile.reduce sum %t {axis = [1|2] : i32} : (tensor<16x8xf32>) -> tensor<16xf32>",
                 "folds one axis");
  check_verifier("%0 = tile.scan %t {axis = 0 : i32} : (tensor<16x8xf32>) -> tensor<[16|8]x8xf32>",
                 "keeps its source's shape");
  check_verifier("%0 = tile.gemm %a, %b : (tensor<16x16xf16>, tensor<16x8xf16>) -> tensor<16x[8|16]xf32>",
                 "shapes that do not agree");
  check_verifier("%0 = tile.gemm_wait %t {pending = 0 : i32} : (tensor<16x8xf32>) -> tensor<16x[8|4]xf32>",
                 "must give back what it takes");
}

TEST_CASE("the thread dialect's verifiers reject what would stop the back end") {
  check_verifier("%0 = thread.alu add %i, [%i|%long] : (i32, [i32|i64]) -> i32", "operands of different types");
  check_verifier(
      "%0 = thread.load %p, %long {offset = 0 : i32, memory = 0 : i32, bytes = [4|8] : i32}"
      " : (i1, i64) -> i32",
      "in as many words");
  check_verifier(
      "%0:[2|3] = thread.load_matrix %i {offset = 0 : i32, memory = 0 : i32}"
      " : (i32) -> (i32, i32[|, i32])",
      "1, 2 or 4 matrices");
  check_verifier("thread.set_registers {count = [232|230] : i32} : () -> ()", "a multiple of 8");
}
