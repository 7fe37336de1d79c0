#include "server/session/scheduler.h"

#include <algorithm>

namespace orrery {
namespace {

// Long enough that refilling the caches hardly counts.
constexpr std::chrono::milliseconds kTurn{10};

constexpr auto kNever = Scheduler::Clock::time_point::max();

}  // namespace

int Scheduler::Claim::Acquire(int wanted) {
  wanted = std::min(wanted, scheduler_.cores_);
  const bool can_grow = held_ < std::min(wanted, allowed_.load()) && scheduler_.free_ > 0;
  if (held_ == 0 || wanted > wanted_ || can_grow || ShouldYield()) return scheduler_.Renew(*this, wanted);
  return std::min(wanted, held_);
}

bool Scheduler::Claim::ShouldYield() const {
  const Clock::time_point end = turn_ends_.load(std::memory_order_relaxed);
  return held_ > allowed_.load(std::memory_order_relaxed) || (end != kNever && Clock::now() >= end);
}

void Scheduler::Claim::Release() {
  if (held_ == 0) return;
  const std::lock_guard lock(scheduler_.mutex_);
  scheduler_.EndTurn(*this);
  wanted_ = 1;
  scheduler_.Rebalance();
}

Scheduler::Clock::duration Scheduler::Claim::busy_time() const {
  return held_ == 0 ? busy_ : busy_ + (Clock::now() - since_);
}

int Scheduler::Renew(Claim& claim, int wanted) {
  std::unique_lock lock(mutex_);
  claim.wanted_ = std::max(claim.wanted_, wanted);
  if (claim.held_ == 0) {
    Join(claim);
  } else if (Clock::now() >= claim.turn_ends_.load()) {
    EndTurn(claim);
    waiting_.emplace(claim.charge_, &claim);
  }
  Rebalance();
  claim.admitted_.wait(lock, [&] { return claim.held_ > 0; });

  const int held = std::min(claim.allowed_.load(), claim.held_ + free_);
  if (held != claim.held_) {
    free_ += claim.held_ - held;
    claim.held_ = held;
    Rebalance();
  }
  return std::min(wanted, held);
}

// Time spent idle earns at most one turn's head start.
void Scheduler::Join(Claim& claim) {
  const Clock::time_point now = Clock::now();
  const auto charge_now = [now](const Claim* other) { return other->charge_ + (now - other->since_); };
  if (!running_.empty()) {
    Clock::duration least = charge_now(std::ranges::min(running_, {}, charge_now));
    if (!waiting_.empty()) least = std::min(least, waiting_.begin()->first);
    least_charge_ = std::max(least_charge_, least);
  }
  claim.charge_ = std::clamp<Clock::duration>(claim.charge_, least_charge_ - kTurn, least_charge_ + kTurn);
  waiting_.emplace(claim.charge_, &claim);

  if (running_.empty() || std::ssize(running_) + std::ssize(waiting_) <= cores_) return;
  Claim* const greediest = std::ranges::max(running_, {}, charge_now);
  if (charge_now(greediest) > claim.charge_) greediest->turn_ends_ = now;
}

void Scheduler::EndTurn(Claim& claim) {
  const Clock::duration turn = Clock::now() - claim.since_;
  claim.busy_ += turn;
  claim.charge_ += turn;
  claim.turn_ends_ = kNever;
  free_ += claim.held_;
  claim.held_ = 0;
  std::erase(running_, &claim);
}

// Gives free cores to those who wait, then tells those who run what they may keep, and for how long.
void Scheduler::Rebalance() {
  for (; free_ > 0 && !waiting_.empty(); --free_) {
    Claim& next = *waiting_.extract(waiting_.begin()).mapped();
    next.held_ = 1;
    next.since_ = Clock::now();
    running_.push_back(&next);
    next.admitted_.notify_one();
  }
  const auto spare = static_cast<int>(cores_ - std::ssize(running_) - std::ssize(waiting_));
  std::ranges::sort(running_, {}, &Claim::wanted_);
  int left = std::max(spare, 0);
  auto sharers = static_cast<int>(running_.size());
  for (Claim* claim : running_) {
    const int extra = std::min(claim->wanted_ - 1, left / sharers--);
    left -= extra;
    claim->allowed_ = 1 + extra;
    claim->turn_ends_ = spare >= 0 ? kNever : std::min(claim->turn_ends_.load(), claim->since_ + kTurn);
  }
}

}  // namespace orrery
