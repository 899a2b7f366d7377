// RUN: tilewright-opt %s --split-input-file --arrange-buffers | FileCheck %s

// A buffer that ldmatrix reads is swizzled.
// CHECK-LABEL: name = "matrices"
// CHECK: layout = #tile.arranged<"c64 r64 ^3,4,3">
#space = #tile.space<shared>
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#box = array<i32: 64, 64>
#none = array<i32>
!shared = memref<64x64xf16, #space>
!half = tensor<64x64xf16, #product>
%c0 = tile.constant 0 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "matrices", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %a = tile.alloc {name = "a"} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %t = tile.load %av : (!shared) -> !half
}

// -----

// A buffer that is read in whole rows is left plain.
// CHECK-LABEL: name = "rows"
// CHECK: layout = #tile.arranged<"c64 r64">
#space = #tile.space<shared>
#rows = #tile.held<"c8 c8@1 r4@8 r4@32 r4">
#box = array<i32: 64, 64>
#none = array<i32>
!shared = memref<64x64xf16, #space>
!half = tensor<64x64xf16, #rows>
%c0 = tile.constant 0 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "rows", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %a = tile.alloc {name = "a"} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %t = tile.load %av : (!shared) -> !half
}
