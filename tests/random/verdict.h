// Compiles a random program, runs it, and compares the result with the tile interpreter's.
#pragma once

#include <cstdint>
#include <string>

#include "tests/random/generate.h"
#include "tilewright/device.h"

namespace tw::random_programs {

struct Verdict {
  enum class Kind : std::uint8_t { Passed, Refused, Failed };
  Kind kind = Kind::Passed;
  std::string message;

  /// The message without its numbers, which is the same for most faults of one kind.
  [[nodiscard]] std::string symptom() const;
};

enum class Fences : std::uint8_t {
  Kept,
  BeforeRefillsRemoved,  ///< The compiler with a known race put back, to show that the programs can find it.
};

/// A GPU runs it several times, under stress.
Verdict judge(const Case& tested, DeviceKind device, Fences fences = Fences::Kept);

/// In the simulator and in a child process, so that a crash or a hang of the compiler is a verdict too.
Verdict judge_apart(const Case& tested);

/// A simpler recipe that still ends in the same symptom.
Recipe shrink(Recipe recipe, const std::string& symptom, const std::function<Verdict(const Case&)>& judge);

}  // namespace tw::random_programs
