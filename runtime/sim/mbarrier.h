// An mbarrier: a count of arrivals and a count of bytes, which end a phase when both reach zero.
//
// The hardware tells phases apart by parity alone, so a protocol is right only if no timing can shift anything by a
// phase. Three rules make sure of it. Whoever arrives, or sends bytes, must know that the previous phase is over.
// Bytes must be announced before some arrival of their phase. And
// a phase may end only once everyone who waits for the one before is known to have seen it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/sim/fault.h"

namespace tw::sim {

class Mbarrier {
 public:
  /// `entry` is the clock entry that counts its phases.
  Mbarrier(const Reporter& reporter, std::string name, int entry, int count, const Access& init);

  /// The thread that set it up has run a fence, which TMA and other blocks need before they can use it.
  void note_fence(const Access& fence);

  /// Checks a use that counts toward the open phase. The caller then adds to `gathered` and calls one of the next
  /// three. `afar`: by TMA or from another block.
  void admit(const Access& user, bool afar) const;
  Clock& gathered() { return gathered_; }
  void arrive(const Party& party, int arrivals);
  void expect_bytes(const Access& user, int bytes);
  void deliver_bytes(const Party& party, int bytes);

  /// The end of the open phase.
  [[nodiscard]] Stamp completion() const { return {entry_, phases_ + 1}; }

  /// Null while the wait must go on; otherwise what the waiter learns.
  const Clock* try_wait(const Access& waiter, std::uint32_t parity);

  /// Its name, and what the open phase lacks.
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] bool has_wrong_byte_count() const { return pending_ == 0 && expected_ != delivered_; }

 private:
  /// What must be known before the open phase ends.
  struct Prerequisite {
    Party party;
    Stamp stamp;
  };

  void require_set_up(const Access& user, bool afar) const;
  void complete_if_due(const Party& party);

  const Reporter* reporter_;
  std::string name_;
  int entry_;
  int count_;
  Party initialiser_;
  Stamp initialised_;
  Stamp fenced_;  ///< Its time is 0 until the fence.

  Time phases_ = 0;  ///< Finished.
  int pending_;
  std::int64_t expected_ = 0;
  std::int64_t delivered_ = 0;
  Clock gathered_;                        ///< From the open phase's arrivals.
  Clock released_;                        ///< From the last finished phase.
  std::vector<Prerequisite> waiters_;     ///< Those that have passed since.
  std::vector<Prerequisite> announcers_;  ///< Those that expect the open phase's bytes.
};

}  // namespace tw::sim
