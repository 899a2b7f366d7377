// CASE schedule-grid sm_90a: a kernel with no ring gets a block for each point
tile.store %zeros, %yv : (!sum, !out) -> ()
// HAS persistent = 0
// HAS tile.block
// HAS tile.grid_index
// LACKS scf.for

// CASE form-rings,schedule-grid sm_90a: a gemm fed by a ring is persistent, and the ring outlives each point
tile.copy %xv, %av : (!in, !shared) -> ()
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
// HAS persistent = 1
// HAS tile.ring
// HAS tile.block
// HAS scf.for
// HAS tile.ring_wait

// CASE infer-layouts,schedule-grid,lower-to-threads sm_80: a store becomes 16-byte stores under the edge's predicate
tile.store %zeros, %yv : (!sum, !out) -> ()
// HAS thread.kernel
// HAS thread.alu less_unsigned
// HAS bytes = 16
// LACKS tile.launch
