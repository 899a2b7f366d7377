// Writes thread code by hand, so that the simulator can be tested without the compiler.
#pragma once

#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <vector>

#include "runtime/sim/simulator.h"

namespace tw::testing {

class Assembler;

/// An I32 or Pred register, or an integer that becomes one when used.
struct Value {
  Value(int number) : number(number) {}
  Value(Assembler& owner, code::Reg reg) : owner(&owner), reg(reg) {}

  Assembler* owner = nullptr;
  code::Reg reg = code::none;
  int number = 0;
};

Value operator+(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator%(Value a, Value b);
Value operator==(Value a, Value b);
Value operator<(Value a, Value b);

/// Some bytes into a tensor or a shared buffer.
struct Place {
  code::Space space;
  int memory;
  code::Address address;
};

class Assembler {
 public:
  using Operation = decltype(code::Instruction::what);
  using Where = std::source_location;

  explicit Assembler(int threads, int blocks = 1, int cluster = 1);

  /// Filled with zeros. `gap` elements lie unused after each row.
  int tensor(const std::string& name, Access access, DType type, const Shape& shape, int gap = 0);
  /// Returns the index of its parameter.
  int tensor_map(int tensor, const std::vector<int>& box, int swizzle_bytes);
  int buffer(const std::string& name, int offset, int bytes);

  code::Regs fresh(code::Type type, int count);
  code::Reg reg(Value value);
  code::Reg constant(code::Type type, std::uint64_t bits);
  code::Reg alu(code::AluOp op, code::Type result, const code::Regs& operands);
  Value thread() { return special(code::SpecialKind::ThreadIndex); }
  Value block() { return special(code::SpecialKind::BlockIndex); }
  Value lane() { return thread() % 32; }
  Value warp() { return thread() / 32; }

  Place global(int tensor, Value bytes);
  Place shared(int buffer, Value bytes);
  /// For wgmma. `swizzle` is in bytes.
  code::Reg descriptor(int buffer, Value bytes, int leading, int stride, int swizzle);

  void emit(Operation operation, int memory = code::none, Where where = Where::current());
  void signal(code::SignalKind kind, Where where = Where::current()) { emit(code::Signal{kind}, code::none, where); }
  void sync(Where where = Where::current());
  code::Regs load(Place from, int bytes = 4, Where where = Where::current());
  void store(Place to, const code::Regs& words, Where where = Where::current());
  /// A wgmma with its fence, commit and wait left to the caller.
  code::Regs wgmma(code::Wgmma op, int columns, Where where = Where::current());

  /// Puts a predicate on the memory and synchronising instructions of `body`.
  void only_if(Value predicate, const std::function<void()>& body);
  void branch(Value condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});
  void loop(Value trips, const std::function<void(Value)>& body);

  /// With the tensors at these addresses.
  [[nodiscard]] runtime::BoundPlan bind(const std::vector<std::uint64_t>& addresses) const;
  sim::Statistics simulate(const sim::Options& options = {});
  /// The checker's report, or nothing.
  std::string fault(const sim::Options& options = {});

  lowering::Lowered lowered;
  std::vector<HostTensor> storage;  ///< For each tensor, with its gaps.

 private:
  Value special(code::SpecialKind kind);
  code::Block nested(const std::function<void()>& body);
  code::Function& function() { return lowered.functions[0]; }
  plan::Launch& launch() { return lowered.plan.launches[0]; }

  int blocks_;
  code::Reg predicate_ = code::none;
  std::vector<Shape> shapes_;
};

}  // namespace tw::testing
