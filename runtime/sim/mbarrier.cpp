#include "runtime/sim/mbarrier.h"

#include <utility>

#include "dsl/base/text.h"

namespace tw::sim {
namespace {

constexpr int largest_count = (1 << 20) - 1;

}  // namespace

Mbarrier::Mbarrier(const Reporter& reporter, std::string name, int entry, int count, const Access& init)
    : reporter_(&reporter),
      name_(std::move(name)),
      entry_(entry),
      count_(count),
      initialiser_(init.party),
      initialised_(init.stamp),
      pending_(count) {
  if (count < 1 || count > largest_count) {
    reporter.fail(init.party.line,
                  concat(name_, " is set up for ", count, " arrivals; the range is 1 to ", largest_count));
  }
}

void Mbarrier::note_fence(const Access& fence) {
  if (fenced_.time == 0 && fence.stamp.entry == initialised_.entry && (fence.stamp.lanes & initialised_.lanes) != 0) {
    fenced_ = {fence.stamp.entry, fence.stamp.time, initialised_.lanes};
  }
}

void Mbarrier::require_set_up(const Access& user, bool afar) const {
  if (!user.follows(initialised_)) {
    reporter_->fail(user.party.line, concat("race on ", name_, ": ", reporter_->describe(user.party), " follows ",
                                            reporter_->describe(initialiser_), ", with no barrier between them"));
  }
  if (afar && (fenced_.time == 0 || !user.follows(fenced_))) {
    reporter_->fail(user.party.line,
                    concat("missing fence on ", name_, ": ", reporter_->describe(user.party), " follows ",
                           reporter_->describe(initialiser_), ", with no fence.mbarrier_init between them"));
  }
}

void Mbarrier::admit(const Access& user, bool afar) const {
  require_set_up(user, afar);
  if (user.follows({entry_, phases_})) return;
  reporter_->fail(user.party.line,
                  concat("wrong mbarrier phase: ", reporter_->describe(user.party), " counts toward phase ", phases_,
                         " of ", name_, ", but nothing keeps it from coming before the end of phase ", phases_ - 1));
}

void Mbarrier::arrive(const Party& party, int arrivals) {
  if (arrivals > pending_) {
    reporter_->fail(party.line, concat(has_wrong_byte_count() ? "wrong mbarrier byte count: " : "too many arrivals: ",
                                       reporter_->describe(party), " makes ", arrivals, " on ", describe()));
  }
  pending_ -= arrivals;
  complete_if_due(party);
}

void Mbarrier::expect_bytes(const Access& user, int bytes) {
  const Party& party = user.party;
  announcers_.push_back({party, user.stamp});
  expected_ += bytes;
  if (bytes < 0 || expected_ > largest_count) {
    reporter_->fail(party.line, concat("wrong mbarrier byte count: ", reporter_->describe(party), " makes ", name_,
                                       " expect ", expected_, " bytes; the range is 0 to ", largest_count));
  }
  complete_if_due(party);
}

void Mbarrier::deliver_bytes(const Party& party, int bytes) {
  delivered_ += bytes;
  complete_if_due(party);
}

void Mbarrier::complete_if_due(const Party& party) {
  if (pending_ != 0 || expected_ != delivered_) return;
  for (const Prerequisite& announcer : announcers_) {
    if (gathered_.covers(announcer.stamp)) continue;
    reporter_->fail(announcer.party.line, concat("wrong mbarrier byte count: phase ", phases_, " of ", name_,
                                                 " can get all its arrivals before ",
                                                 reporter_->describe(announcer.party), " announces its bytes"));
  }
  for (const Prerequisite& waiter : waiters_) {
    if (gathered_.covers(waiter.stamp)) continue;
    reporter_->fail(waiter.party.line,
                    concat("wrong mbarrier phase: ", reporter_->describe(party), " ends phase ", phases_, " of ", name_,
                           ", but nothing shows that ", reporter_->describe(waiter.party),
                           " is past its wait for the phase before, which would then block"));
  }
  announcers_.clear();
  waiters_.clear();
  gathered_.raise(entry_, ++phases_);
  released_ = gathered_;
  pending_ = count_;
  expected_ = delivered_ = 0;
}

const Clock* Mbarrier::try_wait(const Access& waiter, std::uint32_t parity) {
  require_set_up(waiter, false);
  // The wait can pass as soon as the barrier shows its parity, counting from what the waiter knows.
  const Time known = waiter.knowledge->latest(entry_, waiter.party.lanes);
  const Time awaited = known % 2 == parity ? known + 1 : known;
  if (phases_ > awaited) {
    reporter_->fail(waiter.party.line, concat("wrong mbarrier phase: ", reporter_->describe(waiter.party),
                                              " waits for parity ", parity, " of ", name_, ", which passes after ",
                                              awaited, " phases, but ", phases_, " can be over by then"));
  }
  if (phases_ % 2 == parity) return nullptr;
  waiters_.push_back({waiter.party, waiter.knowledge->progress()});
  return &released_;
}

std::string Mbarrier::describe() const {
  std::string text = concat(name_, ", whose phase ", phases_, " has ", count_ - pending_, " of ", count_, " arrivals");
  if (expected_ != 0 || delivered_ != 0) text += concat(" and ", delivered_, " of ", expected_, " expected bytes");
  return text;
}

}  // namespace tw::sim
