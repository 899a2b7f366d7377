// A small kernel that has all that the C launcher must handle, under names that C, JSON and PTX cannot take as they
// are.
#pragma once

#include "tilewright/kernel.h"

/// Two launches around a workspace, an optional tensor, both kinds of scalar, and a condition on the length.
tw::Kernel awkward_kernel();
