// CASE simplify sm_90a: a zero accumulator goes, and with it the map that made it
%d = tile.gemm %av, %av, %zeros : (!shared, !shared, !sum) -> !sum
tile.store %d, %yv : (!sum, !out) -> ()
// HAS : (memref<64x64xf16, 3>, memref<64x64xf16, 3>) -> tensor<64x64xf32>
// LACKS tile.map

// CASE simplify sm_90a: a loop whose results nothing needs goes
%d = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zeros) -> (!sum) : i32 {
  %next = tile.gemm %av, %av, %sum : (!shared, !shared, !sum) -> !sum
  scf.yield %next : !sum
}
tile.store %zeros, %yv : (!sum, !out) -> ()
// HAS tile.store
// LACKS scf.for
// LACKS tile.alloc

// CASE expand-scans sm_90a: a cumulative sum becomes steps through shared memory
%s = tile.scan %zeros {axis = 1 : i32} : (!sum) -> !sum
tile.store %s, %yv : (!sum, !out) -> ()
// HAS name = "cumsum"
// HAS tile.store
// HAS tile.read
// LACKS tile.scan
