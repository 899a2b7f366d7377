// Assertions that many tests make.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tilewright/check.h"
#include "tilewright/error.h"

namespace support {

void expect_contains(const std::string& text, std::string_view part);

/// `action` must throw an error of that kind, with `part` in its message.
void expect_error(tw::Error::Kind kind, std::string_view part, const std::function<void()>& action);
void expect_bad_input(std::string_view part, const std::function<void()>& action);

/// `tw::check` must pass. Each configuration that fails is reported with its problem and its reason.
void expect_passes(const tw::Kernel& kernel, const tw::CheckOptions& options);

/// "T=1 D=24 dtype=f16 +gate", as `--set` and `--with` would give it.
tw::Request request_of(const std::string& words);

/// The shipped kernel of that name.
const tw::Kernel& shipped(const std::string& name);

}  // namespace support
