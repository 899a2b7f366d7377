// CASE form-rings sm_90a: a pipelined copy fills a ring, whose slot is released after its last use
scf.for %k = %c0 to %n step %c1 : i32 {
  tile.copy %xv, %av : (!in, !shared) -> ()
  %d = tile.gemm %av, %av : (!shared, !shared) -> !sum
  %again = tile.load %av : (!shared) -> !half
} {stages = 3 : i32}
// HAS producer_threads = 128
// HAS depth = 3
// HAS tile.ring_wait
// HAS tile.copy
// HAS tile.ring_commit
// HAS tile.load
// HAS tile.ring_release

// CASE form-rings sm_90a: a buffer that is read before it is filled must keep its contents
scf.for %k = %c0 to %n step %c1 : i32 {
  %before = tile.load %av : (!shared) -> !half
  tile.copy %xv, %av : (!in, !shared) -> ()
} {stages = 3 : i32}
// HAS tile.copy
// LACKS tile.ring

// CASE form-rings,share-rings sm_90a: loads that are never in use together take turns in one ring
scf.for %k = %c0 to %n step %c1 : i32 {
  %first = tile.load %xv : (!in) -> !half
} {stages = 3 : i32}
scf.for %k = %c0 to %n step %c1 : i32 {
  %second = tile.load %xv : (!in) -> !half
} {stages = 2 : i32}
// HAS depth = 3
// HAS site = 1
// LACKS depth = 2

// CASE form-rings,arrange-buffers,choose-copies,schedule-grid,split-roles sm_90a: the producer copies, by TMA
scf.for %k = %c0 to %n step %c1 : i32 {
  tile.copy %xv, %av : (!in, !shared) -> ()
  %e = tile.read %a, %c0, %c0 : (!shared, i32, i32) -> f16
  %wide = tile.compute cast %e : (f16) -> f32
  tile.print %wide {label = "e"} : (f32) -> ()
} {stages = 2 : i32}
// HAS tile.ring_wait
// HAS tile.print
// HAS } {
// HAS scf.for
// HAS tile.ring_wait
// HAS tma}
// HAS tile.ring_commit

// CASE form-rings,arrange-buffers,choose-copies,schedule-grid,allocate-shared,split-roles sm_80: without TMA, cp.async fills the same ring
scf.for %k = %c0 to %n step %c1 : i32 {
  tile.copy %xv, %av : (!in, !shared) -> ()
} {stages = 2 : i32}
// HAS by_async_copy
// HAS by_lanes
// HAS {cp_async}
// LACKS tma
