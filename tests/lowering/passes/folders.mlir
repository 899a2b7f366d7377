// RUN: tilewright-opt %s --split-input-file --canonicalize | FileCheck %s

// Integers fold.
// CHECK: %[[PRODUCT:.*]] = tile.constant 42 : i32
// CHECK-NEXT: tile.print %[[PRODUCT]] {label = "integers"}
%six = tile.constant 6 : i32
%seven = tile.constant 7 : i32
%product = tile.compute mul %six, %seven : (i32, i32) -> i32
tile.print %product {label = "integers"} : (i32) -> ()

// -----

// Floats do not, as the GPU's results may differ from the host's.
// CHECK: %[[SUM:.*]] = tile.compute add
// CHECK-NEXT: tile.print %[[SUM]] {label = "floats"}
%half = tile.constant 0.5 : f32
%sum = tile.compute add %half, %half : (f32, f32) -> f32
tile.print %sum {label = "floats"} : (f32) -> ()

// -----

// Adding 0 and scaling by 1 do nothing, but 0 - n is not n.
// CHECK: %[[ZERO:.*]] = tile.constant 0 : i32
// CHECK-NEXT: %[[N:.*]] = tile.argument
// CHECK-NEXT: %[[NEGATED:.*]] = tile.compute sub %[[ZERO]], %[[N]]
// CHECK-NEXT: tile.print %[[NEGATED]] {label = "identities"}
// CHECK-NEXT: tile.print %[[ZERO]] {label = "remainder"}
%zero = tile.constant 0 : i32
%one = tile.constant 1 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%sum = tile.compute add %zero, %n : (i32, i32) -> i32
%product = tile.compute mul %sum, %one : (i32, i32) -> i32
%quotient = tile.compute div %product, %one : (i32, i32) -> i32
%negated = tile.compute sub %zero, %quotient : (i32, i32) -> i32
tile.print %negated {label = "identities"} : (i32) -> ()
%remainder = tile.compute rem %n, %one : (i32, i32) -> i32
tile.print %remainder {label = "remainder"} : (i32) -> ()

// -----

// A thread's constants wrap at their type's width.
// CHECK: %[[WRAPPED:.*]] = thread.constant {bits = 1 : i64}
// CHECK-NEXT: thread.pin %[[WRAPPED]]
%most = thread.constant {bits = 4294967295} : () -> i32
%two = thread.constant {bits = 2} : () -> i32
%sum = thread.alu add %most, %two : (i32, i32) -> i32
%kept = thread.pin %sum : (i32) -> i32

// -----

// Adding 0, a known selection, and a bitcast there and back all leave the value as it was.
// CHECK: %[[THREAD:.*]] = thread.special thread_index
// CHECK-NEXT: thread.pin %[[THREAD]]
%zero = thread.constant {bits = 0} : () -> i32
%true = thread.constant {bits = 1} : () -> i1
%thread = thread.special thread_index : () -> i32
%sum = thread.alu add %thread, %zero : (i32, i32) -> i32
%chosen = thread.alu select %true, %sum, %zero : (i1, i32, i32) -> i32
%float = thread.alu bitcast %chosen : (i32) -> f32
%back = thread.alu bitcast %float : (f32) -> i32
%kept = thread.pin %back : (i32) -> i32
