// Writes valid tile programs from a seed. Every value in them is an integer that f32 holds exactly, so any order
// of summation gives the same result, and two executions can be compared with no tolerance.
#pragma once

#include <memory>

#include "dsl/ir/op_list.h"
#include "tests/random/choices.h"
#include "tilewright/request.h"

namespace tw::random_programs {

struct Case {
  Kernel kernel;  ///< Its signature alone.
  Problem problem;
  Target target;
  std::shared_ptr<const ir::Program> program;
  Tensors tensors;  ///< Outputs too, which are all `InOut`.
  std::vector<Key> shrinkable;
  bool steered_by_shared = false;  ///< If not, no value in shared memory can make it hang or fault.
  bool assembles = false;          ///< Whether to go on to PTX and machine code too, which takes several times as long.
};

Case generate(const Recipe& recipe);

}  // namespace tw::random_programs
