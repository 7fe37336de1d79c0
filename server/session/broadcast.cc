#include "server/session/broadcast.h"

#include <algorithm>
#include <utility>

namespace orrery {
namespace {

// Watchers get frames at such a rate that making and sending those takes this share of the time.
constexpr double kWatchersShare = 0.05;

// What sending costs on other threads, s.
constexpr double kSendingAFrame = 50e-6, kSendingAByte = 1e-9;

}  // namespace

void Broadcast::RemoveEnded() {
  std::erase_if(watchers_, [](const auto& watcher) { return watcher->end.has_value(); });
}

void Broadcast::EndChange() {
  summary_.reset();
  frames_.clear();
  ++revision_;
}

bool Broadcast::HasWaitingWatcher() const {
  return std::ranges::any_of(watchers_, [this](const auto& watcher) { return IsWaiting(*watcher); });
}

Subscriptions Broadcast::DueWatchers(Clock::time_point& next) const {
  Subscriptions due;
  for (const auto& watcher : watchers_) {
    if (!IsWaiting(*watcher)) continue;
    const bool is_new = watcher->shown_revision < 0;
    if (is_new || Clock::now() >= next_showing_) {
      due.push_back(watcher);
    } else {
      next = std::min(next, next_showing_);
    }
  }
  return due;
}

void Broadcast::Show(Subscription& watcher, Delivery delivery) {
  watcher.frames.clear();
  watcher.frames.push_back(std::move(delivery));
  watcher.shown_revision = revision_;
  sending_seconds_ +=
      kSendingAFrame + kSendingAByte * static_cast<double>(watcher.order.selection.frame_bytes);
}

void Broadcast::Pace(Clock::duration computing, int cores) {
  const double cost =
      std::chrono::duration<double>(computing).count() + std::exchange(sending_seconds_, 0) / cores;
  next_showing_ = std::max(next_showing_, Clock::now() + Lasting(cost / kWatchersShare));
}

std::shared_ptr<const v1::Frame> Broadcast::FindFrame(const Selection& selection) {
  if (selection.picks.empty()) return summary_;
  std::erase_if(frames_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [picked, frame] : frames_) {
    if (auto shared = frame.lock(); shared && picked == selection) return shared;
  }
  return nullptr;
}

void Broadcast::KeepFrame(const Selection& selection, const std::shared_ptr<const v1::Frame>& frame) {
  if (selection.picks.empty()) {
    summary_ = frame;
  } else {
    frames_.emplace_back(selection, frame);
  }
}

}  // namespace orrery
