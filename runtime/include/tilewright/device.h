// Where kernels run.
#pragma once

#include <cstdint>
#include <optional>

#include "tilewright/types.h"

namespace tw {

enum class DeviceKind : std::uint8_t { Sim, Gpu };

struct DeviceOptions {
  std::optional<DeviceKind> kind;  ///< Left out: the GPU where there is one, else the simulator.
  std::optional<Arch> arch;        ///< Left out: the GPU's, else sm_90a.
  int ordinal = 0;                 ///< Which GPU, as CUDA numbers them.
};

/// 0 where there is no CUDA driver. Never throws.
int gpu_count();

}  // namespace tw
