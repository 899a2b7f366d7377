// A launch plan as JSON, for the compile cache and for an export's manifest. Enumerators are stored by name.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "lowering/launch_plan.h"

namespace tw::runtime {

nlohmann::ordered_json plan_to_json(const plan::Plan& plan);

/// Throws `Error` of kind `BadInput` unless the plan is whole and every index in it is in range.
plan::Plan plan_from_json(const nlohmann::ordered_json& json);

}  // namespace tw::runtime
