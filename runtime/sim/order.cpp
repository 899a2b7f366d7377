#include "runtime/sim/order.h"

#include <algorithm>
#include <limits>

namespace tw::sim {
namespace {

[[gnu::always_inline]] inline void raise_all(Time* __restrict times, const Time* __restrict others, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) times[i] = std::max(times[i], others[i]);
}

constexpr int index_of(Track track) { return static_cast<int>(track); }

}  // namespace

void Clock::reach(std::size_t size) {
  if (times_.size() < size) times_.resize(size);
}

bool Clock::covers(const Stamp& work) const {
  for (const int lane : LanesOf(work.lanes)) {
    if (at(work.entry + lane) < work.time) return false;
  }
  return true;
}

void Clock::raise(int entry, Time time) {
  reach(entry + 1);
  times_[entry] = std::max(times_[entry], time);
}

void Clock::raise(int first, const Lanes<Time>& times) {
  reach(first + times.size());
  call_vectorised<raise_all>(&times_[first], times.data(), times.size());
}

void Clock::join(const Clock& other) {
  reach(other.times_.size());
  call_vectorised<raise_all>(times_.data(), other.times_.data(), other.times_.size());
}

void Clock::mirror(int from, int to, int count) {
  reach(to + count);
  call_vectorised<raise_all>(&times_[to], &times_[from], count);
}

void Knowledge::reset() {
  now_ = 1;
  common_.clear();
  partial_.clear();
  own_ = {};
  // Program order: a thread knows all its plain accesses.
  own_[index_of(Track::Plain)].fill(std::numeric_limits<Time>::max());
}

bool Knowledge::knows_privately(int entry, Time time, LaneMask lanes) const {
  for (int track = 0; track < track_count; ++track) {
    const int lane = entry - entries_.thread(static_cast<Track>(track), warp_);
    if (lane >= 0 && lane < warp_size && own_[track][lane] >= time) lanes &= ~only(lane);
  }
  for (const auto& [holders, clock] : partial_) {
    if (clock.at(entry) >= time) lanes &= ~holders;
  }
  return lanes == 0;
}

Time Knowledge::latest(int entry, LaneMask lanes) const {
  Time time = common_.at(entry);
  for (const auto& [holders, clock] : partial_) {
    if (clock.at(entry) > time && knows_privately(entry, clock.at(entry), lanes)) time = clock.at(entry);
  }
  return time;
}

void Knowledge::publish_own(LaneMask lanes, Clock& to) const {
  for (int track = 0; track < track_count; ++track) {
    Lanes<Time> times;
    for (int lane = 0; lane < warp_size; ++lane) {
      times[lane] = (lanes & only(lane)) != 0 ? std::min(own_[track][lane], now_) : 0;
    }
    to.raise(entries_.thread(static_cast<Track>(track), warp_), times);
  }
}

void Knowledge::release(LaneMask lanes, Clock& to) {
  publish_own(lanes, to);
  relay(lanes, to);
}

void Knowledge::relay(LaneMask lanes, Clock& to) {
  to.join(common_);
  for (const auto& [holders, clock] : partial_) {
    if ((holders & lanes) != 0) to.join(clock);
  }
  to.raise(entries_.progress(warp_), tick());
}

void Knowledge::add_async_copies(LaneMask lanes, Clock& to) {
  const Time time = tick();
  for (const int lane : LanesOf(lanes)) to.raise(entries_.thread(Track::AsyncCopy, warp_) + lane, time);
}

Clock& Knowledge::clock_of(LaneMask lanes) {
  if (lanes == all_lanes) return common_;
  for (auto& [holders, clock] : partial_) {
    if (holders == lanes) return clock;
  }
  return partial_.emplace_back(lanes, Clock{}).second;
}

void Knowledge::acquire(LaneMask lanes, const Clock& from) { clock_of(lanes).join(from); }

/// The fence is for `shared::cta`, so it does nothing for the other blocks of a cluster.
void Knowledge::mark_fenced(Clock& clock) const {
  for (const Track track : {Track::Plain, Track::AsyncCopy}) {
    const int first = entries_.thread(track, warp_ - warp_ % entries_.warps_in_block);
    clock.mirror(first, first + entries_.fence_distance(), entries_.warps_in_block * warp_size);
  }
}

void Knowledge::fence_proxy(LaneMask lanes) {
  Clock& fenced = clock_of(lanes);
  if (lanes != all_lanes) fenced.join(common_);
  mark_fenced(fenced);
  for (auto& [holders, clock] : partial_) {
    if ((holders & ~lanes) == 0) mark_fenced(clock);
  }
  const Time time = tick();
  for (const int lane : LanesOf(lanes)) {
    finish(Track::FencedPlain, lane, time);
    finish(Track::FencedAsyncCopy, lane, own_[index_of(Track::AsyncCopy)][lane]);
  }
}

void Knowledge::sync_warp() {
  for (const auto& [holders, clock] : partial_) common_.join(clock);
  partial_.clear();
  publish_own(all_lanes, common_);
  tick();
}

}  // namespace tw::sim
