// A launch plan as JSON, for the compile cache and for an export's manifest. Enumerators are stored by name.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "lowering/launch_plan.h"

namespace tw::runtime {

nlohmann::ordered_json plan_to_json(const plan::Plan& plan);

/// Throws `Error` of kind `BadInput` unless the plan is whole and every index in it is in range.
plan::Plan plan_from_json(const nlohmann::ordered_json& json);

/// The same JSON as one line of text.
std::string plan_to_text(const plan::Plan& plan);
plan::Plan plan_from_text(const std::string& text);

}  // namespace tw::runtime
