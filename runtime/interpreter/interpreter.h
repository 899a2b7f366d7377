// Runs an op list tile by tile, with no threads, layouts or pipelines: the second opinion on the compiler.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "dsl/ir/op_list.h"

namespace tw::runtime {

/// `tensors` holds every argument of the program by name, and the outputs are written in place. Throws `Error`.
void interpret(const ir::Program& program, const Problem& problem, std::map<std::string, HostTensor>& tensors,
               int multiprocessors);

/// Tests the program's conditions on its data (`tw::require_each`), and throws `Error` of kind `BadInput` where one
/// fails. It asks `input` only for the tensors that they read.
void require_valid_data(const ir::Program& program, const Problem& problem, int multiprocessors,
                        const std::function<HostTensor(const std::string&)>& input);

}  // namespace tw::runtime
