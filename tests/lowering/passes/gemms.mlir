// CASE choose-gemms sm_90a: wgmma takes swizzled operands, and B from shared memory
%b = tile.load %xv : (!in) -> !half
%d = tile.gemm %av, %b : (!shared, !half) -> !sum
// HAS layout = "c64 r64 ^3,4,3", name = "a"
// HAS name = "gemm operand"
// HAS tile.store
// HAS {async

// CASE choose-gemms sm_80: mma.sync spreads the warps over rows and columns
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
// HAS warp_columns = 2 : i32, warp_rows = 2 : i32
// LACKS async

// CASE choose-gemms,infer-layouts,insert-waits sm_90a: two products into one sum share a wait, before its first use
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
%e = tile.gemm %av, %av, %d : (!shared, !shared, !sum) -> !sum
tile.store %e, %yv : (!sum, !out) -> ()
// HAS chained
// HAS tile.gemm_wait
// HAS pending = 0
// HAS tile.store

// CASE form-rings,choose-gemms,infer-layouts,insert-waits sm_90a: each trip waits for, and releases, the one before
%d = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zeros) -> (!sum) : i32 {
  tile.copy %xv, %av : (!in, !shared) -> ()
  %next = tile.gemm %av, %av, %sum : (!shared, !shared, !sum) -> !sum
  scf.yield %next : !sum
} {stages = 3 : i32}
tile.store %d, %yv : (!sum, !out) -> ()
// HAS pending = 1
// HAS previous
// HAS scf.yield
// HAS pending = 0
// HAS tile.ring_release
