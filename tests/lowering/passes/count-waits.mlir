// RUN: tilewright-opt %s --split-input-file --count-waits | FileCheck %s

// Later commits of the same queue stay in flight.
// CHECK-LABEL: name = "straight"
// CHECK: tile.wait {{.*}} {pending = 1 : i32}
// CHECK-NEXT: tile.wait {{.*}} {pending = 0 : i32}
!gemms = !tile.token<gemms>
!stores = !tile.token<stores>
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "straight", roles = [#tile.role<warps = 4>]} {
  %first = tile.commit : () -> !gemms
  %store = tile.commit {each_warp} : () -> !stores
  %second = tile.commit : () -> !gemms
  tile.wait %first : (!gemms) -> ()
  tile.wait %second : (!gemms) -> ()
}

// -----

// A trip that waits for the one before leaves its own commit in flight.
// CHECK-LABEL: name = "loop"
// CHECK: tile.wait {{.*}} {pending = 1 : i32}
// CHECK: tile.wait {{.*}} {pending = 0 : i32}
!gemms = !tile.token<gemms>
%c0 = tile.constant 0 : i32
%c1 = tile.constant 1 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "loop", roles = [#tile.role<warps = 4>]} {
  %done = tile.done : () -> !gemms
  %last = scf.for %k = %c0 to %n step %c1 iter_args(%before = %done) -> (!gemms) : i32 {
    %own = tile.commit : () -> !gemms
    tile.wait %before : (!gemms) -> ()
    scf.yield %own : !gemms
  }
  tile.wait %last : (!gemms) -> ()
}

// -----

// A commit that might not run is not counted.
// CHECK-LABEL: name = "branch"
// CHECK: tile.wait {{.*}} {pending = 0 : i32}
!gemms = !tile.token<gemms>
%c1 = tile.constant 1 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "branch", roles = [#tile.role<warps = 4>]} {
  %some = tile.compute less %c1, %n : (i32, i32) -> i1
  %first = tile.commit : () -> !gemms
  scf.if %some {
    %second = tile.commit : () -> !gemms
  }
  tile.wait %first : (!gemms) -> ()
}
