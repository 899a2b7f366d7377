// The cases that each operator keeps in its own folder.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "operators/shipped.h"
#include "runtime/cli/tuning_commands.h"

/// The lines of every operator's file of that name. Each shipped kernel must have one.
inline std::vector<tw::cli::Selected> cases_of_operators(const std::string& name) {
  static const std::vector<tw::Kernel> shipped = kernels::shipped();
  const std::set<std::filesystem::path> folders(std::filesystem::directory_iterator("examples/operators"), {});
  std::vector<tw::cli::Selected> cases;
  for (const std::filesystem::path& folder : folders) {
    if (!exists(folder / name)) continue;
    std::ranges::move(tw::cli::select_cases(shipped, {.cases = folder / name}, {}), std::back_inserter(cases));
  }
  for (const tw::Kernel& kernel : shipped) {
    CHECK_MESSAGE(std::ranges::count(cases, &kernel, &tw::cli::Selected::kernel) > 0, kernel.name, " has no ", name);
  }
  return cases;
}
