// RUN: tilewright-opt %s --split-input-file --expand-scans | FileCheck %s

// A cumulative sum of four elements becomes two steps through shared memory, at distances 1 and 2.
// CHECK-LABEL: name = "four"
// CHECK: %[[BUFFER:.*]] = tile.alloc {name = "cumsum"}
// CHECK: tile.store
// CHECK: %[[FIRST:.*]] = tile.map
// CHECK: tile.constant 1 : i32
// CHECK: tile.read %[[BUFFER]]
// CHECK: tile.store %[[FIRST]]
// CHECK: %[[SECOND:.*]] = tile.map(%[[FIRST]])
// CHECK: tile.constant 2 : i32
// CHECK: tile.read %[[BUFFER]]
// CHECK-NOT: {{tile.scan|tile.store}}
// CHECK: tile.print %[[SECOND]]
#none = array<i32>
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "four", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %t = tile.map() {uses = #none} : () -> tensor<4xi32> {
  ^bb0(%i: i32, %j: i32):
    tile.yield %i : (i32) -> ()
  }
  %s = tile.scan %t {axis = 0 : i32} : (tensor<4xi32>) -> tensor<4xi32>
  tile.print %s {label = "s"} : (tensor<4xi32>) -> ()
}
