// What one warp-wide access costs the memory system beyond the least that it could.
#pragma once

#include "runtime/sim/lanes.h"

namespace tw::sim {

/// Extra passes over the 32 banks. Each pass serves 128 bytes: all lanes at up to 4 bytes each, 16 lanes at 8 and
/// 8 lanes at 16. Lanes that name the same word share it.
int bank_conflicts(const Words& addresses, LaneMask lanes, int bytes);

/// Extra 32-byte sectors.
int uncoalesced_sectors(const Longs& offsets, LaneMask lanes, int bytes);

}  // namespace tw::sim
