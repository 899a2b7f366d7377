// Happens-before, by vector clocks.
//
// Warps run one after another and asynchronous work is done when it is issued, so the order of the simulation says
// nothing. What counts is what a thread *knows* to be over. Each source of work has an entry in a clock, and each
// piece of work a time on its entry: it is known to whoever holds a clock that has reached that time. Barriers
// pass clocks on; waits advance them.
//
// A thread has five entries, because its work finishes in different ways. After `st.shared` and `bar.sync`, all
// threads know the store on the `Plain` track, which lets them load it. Only `fence.proxy.async`, run by someone
// in that block who knows the store, copies it to `FencedPlain`, where wgmma and TMA look; so too for a load
// that TMA is to overwrite. A `cp.async` stays unknown even to its
// own thread until that waits for it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/sim/lanes.h"

namespace tw::sim {

using Time = std::uint32_t;

/// When work was done: at `time` on `entry + lane`, for each of `lanes`.
struct Stamp {
  int entry = 0;
  Time time = 0;
  LaneMask lanes = 1;
};

class Clock {
 public:
  [[nodiscard]] Time at(int entry) const { return entry < std::ssize(times_) ? times_[entry] : 0; }
  [[nodiscard]] bool covers(const Stamp& work) const;
  /// Whether all 32 entries from `first` on have reached the time.
  [[nodiscard]] bool covers_warp(int first, Time time) const {
    if (first + warp_size > std::ssize(times_)) return false;
    Time behind = 0;
    for (int lane = 0; lane < warp_size; ++lane) behind |= times_[first + lane] < time ? 1 : 0;
    return behind == 0;
  }
  void raise(int entry, Time time);
  /// Raises the 32 entries from `first` on.
  void raise(int first, const Lanes<Time>& times);
  void join(const Clock& other);
  /// Raises the `count` entries from `to` on to those from `from` on, which come earlier.
  void mirror(int from, int to, int count);
  void clear() { times_.clear(); }

 private:
  void reach(std::size_t size);

  std::vector<Time> times_;
};

enum class Track : std::uint8_t { Plain, AsyncCopy, FencedPlain, FencedAsyncCopy, TensorStore };
inline constexpr int track_count = 5;

/// Numbers the entries of one cluster's clocks. Warps are counted across the cluster.
struct Entries {
  int warps = 0;
  int warps_in_block = 0;

  /// Lane 0's; the other lanes follow.
  [[nodiscard]] int thread(Track track, int warp) const { return (static_cast<int>(track) * warps + warp) * warp_size; }
  /// From an entry of the first two tracks to its fenced twin.
  [[nodiscard]] int fence_distance() const { return thread(Track::FencedPlain, 0); }
  /// Counts the warp's wgmma instructions.
  [[nodiscard]] int wgmma(int warp) const { return track_count * warps * warp_size + warp; }
  /// How far any lane of the warp has come, whether or not its writes can be seen.
  [[nodiscard]] int progress(int warp) const { return wgmma(warps) + warp; }
  /// 1 once the previous launch is over.
  [[nodiscard]] int previous_launch() const { return progress(warps); }
  /// Counts the finished phases of the `index`th barrier that the cluster came to use.
  [[nodiscard]] int barrier(int index) const { return previous_launch() + 1 + index; }
};

/// What the lanes of one warp know.
class Knowledge {
 public:
  Knowledge(Entries entries, int warp) : entries_(entries), warp_(warp) { reset(); }
  void reset();

  [[nodiscard]] Stamp stamp(Track track, LaneMask lanes) const { return {entries_.thread(track, warp_), now_, lanes}; }
  [[nodiscard]] Stamp progress() const { return {entries_.progress(warp_), now_}; }
  /// Ends the present moment and returns it.
  Time tick() { return now_++; }

  /// Whether each of `lanes` knows the work.
  [[nodiscard]] bool knows(const Stamp& work, LaneMask lanes) const {
    if (work.lanes == all_lanes && common_.covers_warp(work.entry, work.time)) return true;
    for (const int worker : LanesOf(work.lanes)) {
      const int entry = work.entry + worker;
      if (common_.at(entry) < work.time && !knows_privately(entry, work.time, lanes)) return false;
    }
    return true;
  }
  /// Whether each of `lanes` knows a proxy fence that came after the work.
  [[nodiscard]] bool knows_fenced(const Stamp& work, LaneMask lanes) const {
    return knows({work.entry + entries_.fence_distance(), work.time, work.lanes}, lanes);
  }
  /// The latest time on an entry that all of `lanes` know. Not for a thread's own entries.
  [[nodiscard]] Time latest(int entry, LaneMask lanes) const;

  /// Hands on all that `lanes` know.
  void release(LaneMask lanes, Clock& to);
  /// The same without their own work since the warp last synchronised: a signal from a copy engine publishes none.
  void relay(LaneMask lanes, Clock& to);
  /// Adds the `cp.async` copies that `lanes` have issued, for a signal that follows them.
  void add_async_copies(LaneMask lanes, Clock& to);
  void acquire(LaneMask lanes, const Clock& from);
  /// For all lanes.
  void learn(int entry, Time time) { common_.raise(entry, time); }
  /// One lane has waited for its own work on a track.
  void finish(Track track, int lane, Time time) { own_[static_cast<int>(track)][lane] = time; }
  void fence_proxy(LaneMask lanes);
  void sync_warp();

 private:
  [[nodiscard]] bool knows_privately(int entry, Time time, LaneMask lanes) const;
  void publish_own(LaneMask lanes, Clock& to) const;
  Clock& clock_of(LaneMask lanes);
  void mark_fenced(Clock& clock) const;

  Entries entries_;
  int warp_;
  Time now_ = 1;
  Clock common_;                                     ///< Known to every lane.
  std::array<Lanes<Time>, track_count> own_{};       ///< What each lane knows of its own entries.
  std::vector<std::pair<LaneMask, Clock>> partial_;  ///< From waits and fences that only some lanes ran.
};

}  // namespace tw::sim
