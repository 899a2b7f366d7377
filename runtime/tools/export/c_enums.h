// The tables of elements, scalar ops and targets, and a plan's enumerations, as exported C names them.
#pragma once

#include <string>
#include <string_view>

#include "tilewright/types.h"

namespace tw::exporting {

/// "TW_SHIFT_LEFT" for "shift_left".
std::string c_enumerator(std::string_view name);

/// "TW_BF16"
std::string c_dtype(DType type);

/// The enumerators of the header's `tw_dtype`, with their values.
std::string c_dtypes();

/// The source's `tw_term_kind`, `tw_operation`, `tw_passed` and `tw_targets`.
std::string c_enums();

}  // namespace tw::exporting
