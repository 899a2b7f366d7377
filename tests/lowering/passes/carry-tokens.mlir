// RUN: tilewright-opt %s --split-input-file --carry-tokens | FileCheck %s

// The latest commit is that of the same queue.
// CHECK-LABEL: name = "queues"
// CHECK: %[[GEMM:.*]] = tile.commit : () -> !tile.token<gemms>
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.wait %[[GEMM]]
!gemms = !tile.token<gemms>
!stores = !tile.token<stores>
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "queues", roles = [#tile.role<warps = 4>]} {
  tile.role 0 {
    %gemm = tile.commit : () -> !gemms
    %store = tile.commit : () -> !stores
    %latest = tile.latest : () -> !gemms
    tile.wait %latest : (!gemms) -> ()
  }
}

// -----

// A loop carries the token from trip to trip, and out.
// CHECK-LABEL: name = "loop"
// CHECK: %[[DONE:.*]] = tile.done
// CHECK-NEXT: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[BEFORE:.*]] = %[[DONE]])
// CHECK-NEXT: %[[OWN:.*]] = tile.commit
// CHECK-NEXT: tile.wait %[[BEFORE]]
// CHECK-NEXT: scf.yield %[[OWN]]
// CHECK: tile.wait %[[LAST]]
!gemms = !tile.token<gemms>
%c0 = tile.constant 0 : i32
%c1 = tile.constant 1 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "loop", roles = [#tile.role<warps = 4>]} {
  tile.role 0 {
    scf.for %k = %c0 to %n step %c1 : i32 {
      %before = tile.latest : () -> !gemms
      %own = tile.commit : () -> !gemms
      tile.wait %before : (!gemms) -> ()
    }
    %last = tile.latest : () -> !gemms
    tile.wait %last : (!gemms) -> ()
  }
}
