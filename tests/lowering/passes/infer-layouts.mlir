// RUN: tilewright-opt %s --split-input-file --infer-layouts | FileCheck %s

// A tile that is only stored gets 16 bytes a thread, on neighbouring lanes.
// CHECK-LABEL: name = "stored"
// CHECK: tile.store {{.*}}tensor<64x64xf32, #tile.held<"c4 c16@1
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!sum = tensor<64x64xf32>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "stored", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  tile.store %zeros, %yv : (!sum, !out) -> ()
}

// -----

// A product feeds the next in its own registers.
// CHECK-LABEL: name = "chained"
// CHECK-NOT: conversion
// CHECK: tile.map{{.*}} -> tensor<64x64xf16, #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">>
// CHECK-NOT: conversion
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#wgmma = #tile.product<atom = wgmma.f16, warp_rows = 4, warp_columns = 1, columns = 64>
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!shared = memref<64x64xf16, #space>
!half = tensor<64x64xf16>
!sum = tensor<64x64xf32>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "chained", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %a = tile.alloc {name = "a", layout = #swizzled} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %d = tile.gemm %av, %av {product = #wgmma} : (!shared, !shared) -> !sum
  %p = tile.map(%d) {uses = array<i32: 0, 1, 0, 0>} : (!sum) -> !half {
  ^bb0(%i: i32, %j: i32, %e: f32):
    %narrow = tile.compute cast %e : (f32) -> f16
    tile.yield %narrow : (f16) -> ()
  }
  %o = tile.gemm %p, %av {product = #wgmma} : (!half, !shared) -> !sum
  tile.store %o, %yv : (!sum, !out) -> ()
}

// -----

// A product beside its own transpose goes through shared memory.
// CHECK-LABEL: name = "transposed"
// CHECK: name = "conversion"
// CHECK: tile.store
// CHECK: tile.load
// CHECK: tile.map
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#wgmma = #tile.product<atom = wgmma.f16, warp_rows = 4, warp_columns = 1, columns = 64>
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "transposed", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %a = tile.alloc {name = "a", layout = #swizzled} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %d = tile.gemm %av, %av {product = #wgmma} : (!shared, !shared) -> !sum
  %s = tile.map(%d, %d) {uses = array<i32: 0, 1, 0, 0, 1, 0, 0, 0>} : (!sum, !sum) -> !sum {
  ^bb0(%i: i32, %j: i32, %e: f32, %f: f32):
    %both = tile.compute add %e, %f : (f32, f32) -> f32
    tile.yield %both : (f32) -> ()
  }
  tile.store %s, %yv : (!sum, !out) -> ()
}
