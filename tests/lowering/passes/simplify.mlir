// RUN: tilewright-opt %s --split-input-file --simplify | FileCheck %s

// A zero accumulator goes, and with it the map that made it.
// CHECK-LABEL: name = "zero_accumulator"
// CHECK-NOT: tile.map
// CHECK: tile.gemm %{{[0-9]+}}, %{{[0-9]+}} :
#space = #tile.space<shared>
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "zero_accumulator", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %a = tile.alloc {name = "a"} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  %d = tile.gemm %av, %av, %zeros : (!shared, !shared, !sum) -> !sum
  tile.store %d, %yv : (!sum, !out) -> ()
}

// -----

// A loop whose results nothing needs goes, and with it its buffer.
// CHECK-LABEL: name = "dead_loop"
// CHECK-NOT: {{tile.alloc|scf.for}}
// CHECK: tile.store
#space = #tile.space<shared>
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32>
%c0 = tile.constant 0 : i32
%c1 = tile.constant 1 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "dead_loop", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %a = tile.alloc {name = "a"} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  %d = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zeros) -> (!sum) : i32 {
    %next = tile.gemm %av, %av, %sum : (!shared, !shared, !sum) -> !sum
    scf.yield %next : !sum
  }
  tile.store %zeros, %yv : (!sum, !out) -> ()
}

// -----

// Equal scalars become one.
// CHECK-LABEL: name = "equal_scalars"
// CHECK: %[[ROW:.*]] = tile.compute mul
// CHECK-NEXT: tile.print %[[ROW]]
// CHECK-NEXT: tile.print %[[ROW]]
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "equal_scalars", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %again = tile.compute mul %block, %c64 : (i32, i32) -> i32
  tile.print %row {label = "row"} : (i32) -> ()
  tile.print %again {label = "again"} : (i32) -> ()
}
