// RUN: tilewright-opt %s --split-input-file --lower-to-threads | FileCheck %s

// A store becomes 16-byte stores under the edge's predicate.
// CHECK-LABEL: name = "store"
// CHECK-SAME: threads = 128
// CHECK: thread.alu less_unsigned
// CHECK: thread.load {{.*}}bytes = 16
// CHECK: thread.store {{.*}}bytes = 16
// CHECK-NOT: tile.launch
#rows = #tile.held<"c8 c8@1 r4@8 r4@32 r4">
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!half = tensor<64x64xf16, #rows>
module attributes {tile.target = #tile.target<arch = sm_80, shared_bytes = 101376>} {
  %c0 = tile.constant 0 : i32
  %c64 = tile.constant 64 : i32
  %n = tile.argument extent {name = "n"} : () -> i32
  %x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
  %z = tile.tensor out %n, %c64 {name = "z", index = 1 : i32} : (i32, i32) -> memref<?x64xf16>
  tile.launch(%n) attributes {name = "store", roles = [#tile.role<warps = 4>]} {
    tile.role 0 {
      %block, %blocks = tile.block : () -> (i32, i32)
      %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
      %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
      %zv = tile.view %z, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
      %t = tile.load %xv : (!in) -> !half
      tile.store %t, %zv : (!half, !in) -> ()
    }
  }
}

// -----

// Each fence, commit and wait becomes its instruction, and nothing is added.
// CHECK-LABEL: name = "order"
// CHECK: thread.signal proxy_fence
// CHECK-NEXT: thread.barrier {id = 1 : i32, threads = 128 : i32}
// CHECK-NEXT: thread.signal wgmma_commit
// CHECK-NEXT: thread.wgmma_wait {pending = 1 : i32}
!gemms = !tile.token<gemms>
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "order", roles = [#tile.role<warps = 4>]} {
  tile.role 0 {
    tile.fence proxy : () -> ()
    tile.barrier role : () -> ()
    %token = tile.commit : () -> !gemms
    tile.wait %token {pending = 1 : i32} : (!gemms) -> ()
  }
}
