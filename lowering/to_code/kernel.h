// Turns a `thread.kernel` into plain data, op for op.
#pragma once

#include "lowering/to_code/host.h"

namespace tw::lowering {

std::pair<plan::Launch, code::Function> export_kernel(thread::KernelOp kernel, HostExporter& host);

}  // namespace tw::lowering
