include "lowering/dialect/common.td"

def Thread_Dialect : Dialect {
  let name = "thread";
  let cppNamespace = "::tw::thread";
  let summary = "What one thread does, an op to a PTX instruction";
  let description = [{
    lowering/thread_code.h holds the same instructions as plain data, and gives the meaning of each in full. An
    address is a `base` and a constant `offset`. Lanes whose `predicate` is false skip an op. `memory` is the index of
    the tensor or `thread.buffer` that an access means to touch.
  }];
}

class Thread_Op<string mnemonic, string text, list<Trait> traits = []>
    : PlainOp<Thread_Dialect, mnemonic, text, traits>;

def Register : AnyTypeOf<[I1, I32, I64, F32]>;
def Pointer : AnyTypeOf<[I32, I64], "a shared (i32) or global (i64) address">;

def Thread_KernelOp : Thread_Op<"kernel", "One launch of `blocks` blocks", [NoTerminator, SingleBlock]> {
  let arguments = (ins I32:$blocks, StrAttr:$name, Int:$threads, Int:$shared_bytes, Int:$cluster, Int:$occupancy,
                       UnitAttr:$overlaps_previous);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$blocks attr-dict-with-keyword $region";
}

def Thread_BufferOp : Thread_Op<"buffer", "Names a range of shared memory"> {
  let arguments = (ins StrAttr:$name, Int:$offset, Int:$bytes);
}

def Thread_ConstantOp : Thread_Op<"constant", "A bit pattern", [Pure]> {
  let arguments = (ins I64Attr:$bits);
  let results = (outs Register:$result);
}

def Thread_AluOp : Thread_Op<"alu", "Arithmetic", [Pure]> {
  let arguments = (ins IntegerAs<"::tw::code::AluOp">:$kind, Variadic<Register>:$inputs);
  let results = (outs Register:$result);
  let assemblyFormat = KeywordFormat<"alu_names">.text;
  let hasVerifier = 1;
}

def Thread_SpecialOp : Thread_Op<"special", "A special register", [Pure]> {
  let arguments = (ins IntegerAs<"::tw::code::SpecialKind">:$kind);
  let results = (outs I32:$result);
  let assemblyFormat = KeywordFormat<"special_names">.text;
}

def Thread_ParameterOp : Thread_Op<"parameter", "A host scalar, or a tensor's pointer or stride along `axis`", [Pure]> {
  let arguments = (ins AnyType:$host, IntOr<-1>:$axis);
  let results = (outs Register:$result);
}

def Thread_PinOp : Thread_Op<"pin", "Copies registers at exactly this place"> {
  let arguments = (ins Variadic<Register>:$inputs);
  let results = (outs Variadic<Register>:$outputs);
  let hasVerifier = 1;
}

def Thread_LoadOp : Thread_Op<"load", "ld.global or ld.shared"> {
  let arguments = (ins I1:$predicate, Pointer:$base, Int:$offset, Int:$memory, Int:$bytes, IntOr<0>:$fill);
  let results = (outs Variadic<I32>:$words);
  let hasVerifier = 1;
}

def Thread_StoreOp : Thread_Op<"store", "st.global or st.shared"> {
  let arguments = (ins I1:$predicate, Pointer:$base, Variadic<I32>:$words, Int:$offset, Int:$memory, Int:$bytes);
  let hasVerifier = 1;
}

def Thread_AtomicAddOp : Thread_Op<"atomic_add", "red.global.add"> {
  let arguments = (ins I1:$predicate, I64:$base, I32:$word, Int:$offset, Int:$memory, IntegerAs<"::tw::DType">:$element);
}

def Thread_ShuffleOp : Thread_Op<"shuffle", "shfl.sync", [AllTypesMatch<["value", "result"]>]> {
  let arguments = (ins IntegerAs<"::tw::code::ShuffleMode">:$kind, AnyTypeOf<[I32, F32]>:$value, I32:$lane);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
  let assemblyFormat = KeywordFormat<"shuffle_names">.text;
}

def Thread_LoadMatrixOp : Thread_Op<"load_matrix", "ldmatrix"> {
  let arguments = (ins I32:$base, Int:$offset, Int:$memory, UnitAttr:$transposed);
  let results = (outs Variadic<I32>:$words);
  let hasVerifier = 1;
}

def Thread_StoreMatrixOp : Thread_Op<"store_matrix", "stmatrix"> {
  let arguments = (ins I32:$base, Variadic<I32>:$words, Int:$offset, Int:$memory, UnitAttr:$transposed);
  let hasVerifier = 1;
}

def Thread_MmaOp : Thread_Op<"mma", "mma.sync.m16n8k16, on 4 words of a, 2 of b and 4 floats of c"> {
  let arguments = (ins Variadic<Register>:$inputs, IntegerAs<"::tw::DType">:$element);
  let results = (outs Variadic<F32>:$d);
  let hasVerifier = 1;
}

def Thread_WgmmaOp : Thread_Op<"wgmma", "wgmma.mma_async", [AttrSizedOperandSegments]> {
  let arguments = (ins Variadic<Register>:$a, I64:$b, Variadic<F32>:$c, IntegerAs<"::tw::DType">:$element,
                       UnitAttr:$transpose_a, UnitAttr:$transpose_b);
  let results = (outs Variadic<F32>:$d);
  let hasVerifier = 1;
}

def Thread_SignalOp : Thread_Op<"signal", "A fence, commit or wait with no operands"> {
  let arguments = (ins IntegerAs<"::tw::code::SignalKind">:$kind, I1:$predicate);
  let assemblyFormat = KeywordFormat<"signal_names">.text;
}

def Thread_WgmmaWaitOp : Thread_Op<"wgmma_wait", "wgmma.wait_group"> {
  let arguments = (ins Int:$pending);
}

def Thread_BulkWaitOp : Thread_Op<"bulk_wait", "cp.async.bulk.wait_group.read"> {
  let arguments = (ins Int:$pending);
}

def Thread_BarrierOp : Thread_Op<"barrier", "bar.sync"> {
  let arguments = (ins Int:$id, Int:$threads);
}

def Thread_MbarrierInitOp : Thread_Op<"mbarrier_init", "mbarrier.init"> {
  let arguments = (ins I1:$predicate, I32:$base, Int:$offset, Int:$count);
}

def Thread_MbarrierArriveOp : Thread_Op<"mbarrier_arrive", "mbarrier.arrive, here or in the cluster's block `rank`"> {
  let arguments = (ins I1:$predicate, I32:$base, Optional<I32>:$rank, Int:$offset);
}

def Thread_MbarrierExpectOp : Thread_Op<"mbarrier_expect", "mbarrier.expect_tx"> {
  let arguments = (ins I1:$predicate, I32:$base, Int:$offset, Int:$bytes);
}

def Thread_MbarrierWaitOp : Thread_Op<"mbarrier_wait", "Spins on mbarrier.try_wait.parity"> {
  let arguments = (ins I32:$base, I32:$parity, Int:$offset);
}

def Thread_AsyncCopyOp : Thread_Op<"async_copy", "cp.async"> {
  let arguments = (ins I1:$predicate, I32:$base, I64:$source, I1:$inside, Int:$offset, Int:$source_offset,
                       Int:$memory, Int:$tensor, Int:$bytes);
}

def Thread_AsyncCopyArriveOp : Thread_Op<"async_copy_arrive", "cp.async.mbarrier.arrive.noinc"> {
  let arguments = (ins I32:$base, Int:$offset);
}

def Thread_TensorLoadOp : Thread_Op<"tensor_load", "cp.async.bulk.tensor into shared memory"> {
  let arguments = (ins I1:$predicate, I32:$base, I32:$barrier, Variadic<I32>:$coordinates, Int:$offset,
                       Int:$barrier_offset, Int:$memory, Int:$tensor, DenseI32ArrayAttr:$box, Int:$swizzle_bytes,
                       IntOr<0>:$multicast_mask);
  let hasVerifier = 1;
}

def Thread_TensorStoreOp : Thread_Op<"tensor_store", "cp.async.bulk.tensor out of shared memory"> {
  let arguments = (ins I1:$predicate, I32:$base, Variadic<I32>:$coordinates, Int:$offset, Int:$memory, Int:$tensor,
                       DenseI32ArrayAttr:$box, Int:$swizzle_bytes);
  let hasVerifier = 1;
}

def Thread_SetRegistersOp : Thread_Op<"set_registers", "setmaxnreg"> {
  let arguments = (ins Int:$count, UnitAttr:$increase);
  let hasVerifier = 1;
}

def Thread_PrintOp : Thread_Op<"print", "vprintf"> {
  let arguments = (ins I1:$predicate, Variadic<AnyTypeOf<[I32, F32]>>:$values, StrAttr:$format);
}
