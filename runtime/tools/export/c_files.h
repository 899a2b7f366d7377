// A bundle as C: the patterns in templates/, filled in.
#pragma once

#include <string>

#include "runtime/tools/export/bundle.h"

namespace tw::exporting {

std::string c_header(const Bundle& bundle);
std::string c_source(const Bundle& bundle);

/// The parts of the source that describe the bundle to the launcher.
std::string c_limits(const Bundle& bundle);
std::string c_tables(const Bundle& bundle);

}  // namespace tw::exporting
