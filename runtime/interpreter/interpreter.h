// Runs an op list tile by tile, with no threads, layouts or pipelines: the second opinion on the compiler.
#pragma once

#include <map>
#include <string>

#include "dsl/op_list.h"

namespace tw::runtime {

/// `tensors` holds every argument of the program by name, and the outputs are written in place. Throws `Error`.
void interpret(const ir::Program& program, const Problem& problem, std::map<std::string, HostTensor>& tensors,
               int multiprocessors);

}  // namespace tw::runtime
