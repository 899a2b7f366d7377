// RUN: tilewright-opt %s --split-input-file --choose-gemms | FileCheck %s

// wgmma takes swizzled operands, and B from shared memory.
// CHECK-LABEL: name = "wgmma"
// CHECK: layout = #tile.arranged<"c64 r64 ^3,4,3">, name = "a"
// CHECK: name = "gemm operand"
// CHECK: tile.store
// CHECK: tile.gemm {{.*}}<atom = wgmma.f16, warp_rows = 4, warp_columns = 1, columns = 64>
#space = #tile.space<shared>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!half = tensor<64x64xf16>
!sum = tensor<64x64xf32>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "wgmma", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc {name = "a"} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %b = tile.load %xv : (!in) -> !half
  %d = tile.gemm %av, %b : (!shared, !half) -> !sum
}

// -----

// mma.sync spreads the warps over rows and columns.
// CHECK-LABEL: name = "mma"
// CHECK: tile.gemm {{.*}}<atom = mma.f16, warp_rows = 2, warp_columns = 2,
#space = #tile.space<shared>
#box = array<i32: 64, 64>
#none = array<i32>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32>
module attributes {tile.target = #tile.target<arch = sm_80, shared_bytes = 101376>} {
  %c0 = tile.constant 0 : i32
  %n = tile.argument extent {name = "n"} : () -> i32
  tile.launch(%n) attributes {name = "mma", roles = [#tile.role<warps = 4>]} {
  ^bb0(%block: i32):
    %a = tile.alloc {name = "a"} : () -> !shared
    %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
    %d = tile.gemm %av, %av : (!shared, !shared) -> !sum
  }
}
