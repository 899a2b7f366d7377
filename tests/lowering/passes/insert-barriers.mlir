// RUN: tilewright-opt %s --split-input-file --insert-barriers | FileCheck %s

// A barrier follows the write, and another stands across the back edge.
// CHECK-LABEL: name = "loop"
// CHECK: scf.for
// CHECK-NEXT: tile.barrier role
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.barrier role
// CHECK-NEXT: tile.read
// CHECK-NOT: tile.fence
#space = #tile.space<shared>
#plain = #tile.arranged<"c64 r64">
#run = #tile.run<axis = 1, elements = 8>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
module attributes {tile.target = #tile.target<arch = sm_80, shared_bytes = 101376>} {
  %c0 = tile.constant 0 : i32
  %c1 = tile.constant 1 : i32
  %c64 = tile.constant 64 : i32
  %n = tile.argument extent {name = "n"} : () -> i32
  %x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
  tile.launch(%n) attributes {name = "loop", roles = [#tile.role<warps = 4>]} {
    %block, %blocks = tile.block : () -> (i32, i32)
    %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
    %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
    %a = tile.alloc {name = "a", layout = #plain, offset = 0 : i32} : () -> !shared
    %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
    scf.for %k = %c0 to %n step %c1 : i32 {
      tile.copy %xv, %av {run = #run} : (!in, !shared) -> ()
      %e = tile.read %a, %c0, %c0 : (!shared, i32, i32) -> f16
    }
  }
}

// -----

// Threads that read back their own elements need none.
// CHECK-LABEL: name = "own_elements"
// CHECK-NOT: tile.barrier
#space = #tile.space<shared>
#rows = #tile.held<"c8 c8@1 r4@8 r4@32 r4">
#plain = #tile.arranged<"c64 r64">
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!half = tensor<64x64xf16, #rows>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "own_elements", roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc {name = "a", layout = #plain, offset = 0 : i32} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %t = tile.load %xv : (!in) -> !half
  tile.store %t, %av : (!half, !shared) -> ()
  %u = tile.load %av : (!shared) -> !half
}

// -----

// They do need one if they read them by ldmatrix.
// CHECK-LABEL: name = "matrices"
// CHECK: tile.store
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.load
#space = #tile.space<shared>
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!half = tensor<64x64xf16, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "matrices", roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc {name = "a", layout = #swizzled, offset = 0 : i32} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %t = tile.load %xv : (!in) -> !half
  tile.store %t, %av : (!half, !shared) -> ()
  %u = tile.load %av : (!shared) -> !half
}

// -----

// wgmma reads what threads wrote only after a fence.
// CHECK-LABEL: name = "wgmma"
// CHECK: tile.copy
// CHECK-NEXT: tile.fence proxy
// CHECK-NEXT: tile.barrier role
// CHECK-NEXT: tile.gemm
#space = #tile.space<shared>
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#wgmma = #tile.product<atom = wgmma.f16, warp_rows = 4, warp_columns = 1, columns = 64>
#run = #tile.run<axis = 1, elements = 8>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "wgmma", roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc {name = "a", layout = #swizzled, offset = 0 : i32} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %xv, %av {run = #run} : (!in, !shared) -> ()
  %d = tile.gemm %av, %av {product = #wgmma} : (!shared, !shared) -> !sum
}

// -----

// Buffers that share bytes are used in order.
// CHECK-LABEL: name = "reused_bytes"
// CHECK: tile.read
// CHECK-NEXT: tile.barrier role
// CHECK-NEXT: tile.copy
#space = #tile.space<shared>
#plain = #tile.arranged<"c64 r64">
#run = #tile.run<axis = 1, elements = 8>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
module attributes {tile.target = #tile.target<arch = sm_80, shared_bytes = 101376>} {
  %c0 = tile.constant 0 : i32
  %c64 = tile.constant 64 : i32
  %n = tile.argument extent {name = "n"} : () -> i32
  %x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
  tile.launch(%n) attributes {name = "reused_bytes", roles = [#tile.role<warps = 4>]} {
    %block, %blocks = tile.block : () -> (i32, i32)
    %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
    %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
    %a = tile.alloc {name = "a", layout = #plain, offset = 0 : i32} : () -> !shared
    %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
    %b = tile.alloc {name = "b", layout = #plain, offset = 0 : i32} : () -> !shared
    %e = tile.read %b, %c0, %c0 : (!shared, i32, i32) -> f16
    tile.copy %xv, %av {run = #run} : (!in, !shared) -> ()
  }
}

// -----

// Stores that each trip leaves behind need no order.
// CHECK-LABEL: name = "apart"
// CHECK-NOT: tile.barrier
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!sum = tensor<64x64xf32, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "apart", roles = [#tile.role<warps = 4>]} {
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  scf.for %k = %c0 to %n step %c64 : i32 {
    %at = tile.view %y, %k, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
    tile.store %zeros, %at : (!sum, !out) -> ()
  }
}

// -----

// Two stores that meet from different trips are ordered.
// CHECK-LABEL: name = "meeting"
// CHECK: tile.barrier
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!sum = tensor<64x64xf32, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "meeting", roles = [#tile.role<warps = 4>]} {
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  scf.for %k = %c0 to %n step %c64 : i32 {
    %next = tile.compute add %k, %c64 : (i32, i32) -> i32
    %at = tile.view %y, %k, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
    %after = tile.view %y, %next, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
    tile.store %zeros, %at : (!sum, !out) -> ()
    tile.store %zeros, %after : (!sum, !out) -> ()
  }
}

// -----

// A store that two loops move along one axis is ordered.
// CHECK-LABEL: name = "two_loops"
// CHECK: tile.barrier
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!sum = tensor<64x64xf32, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "two_loops", roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  scf.for %k = %c0 to %n step %c64 : i32 {
    scf.for %l = %c0 to %n step %c64 : i32 {
      %sum = tile.compute add %k, %l : (i32, i32) -> i32
      %moved = tile.compute add %sum, %row : (i32, i32) -> i32
      %at = tile.view %y, %moved, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
      tile.store %zeros, %at : (!sum, !out) -> ()
    }
  }
}
