// A session's watchers, and the frames of its present state that its readers share.
#pragma once

#include "server/session/clock.h"
#include "server/session/order.h"

namespace orrery {

// The session's mutex guards it.
class Broadcast {
 public:
  void Add(std::shared_ptr<Subscription> watcher) { watchers_.push_back(std::move(watcher)); }
  void RemoveEnded();
  const Subscriptions& watchers() const { return watchers_; }

  // The state is about to change, so a caller must not be answered from the cache alone.
  void BeginChange() { summary_.reset(); }

  // The state has changed, so all frames are outdated.
  void EndChange();

  // Whether a watcher waits for a frame that it has not had.
  bool HasWaitingWatcher() const;

  // The watchers that are to be shown the state now. If others must wait, it lowers `next` to their time.
  Subscriptions DueWatchers(Clock::time_point& next) const;

  bool HasShown(const Subscription& watcher) const { return watcher.shown_revision == revision_; }
  void Show(Subscription& watcher, Delivery delivery);

  // Puts the next showing off, by what this one took to compute and will take to send on so many cores.
  void Pace(Clock::duration computing, int cores);

  // A frame of the present state, if it has been made and a reader still has it. One with no arrays is kept.
  std::shared_ptr<const v1::Frame> FindFrame(const Selection& selection);
  void KeepFrame(const Selection& selection, const std::shared_ptr<const v1::Frame>& frame);

 private:
  bool IsWaiting(const Subscription& watcher) const { return watcher.is_waiting && !HasShown(watcher); }

  Subscriptions watchers_;
  int64_t revision_ = 0;  // It counts the changes of the state.
  std::shared_ptr<const v1::Frame> summary_;
  std::vector<std::pair<Selection, std::weak_ptr<const v1::Frame>>> frames_;
  Clock::time_point next_showing_;
  double sending_seconds_ = 0;  // Of the showing under way.
};

}  // namespace orrery
