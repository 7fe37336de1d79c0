#include "server/session/scheduler.h"

#include <algorithm>
#include <utility>

#include "server/physics/parallel/call_owner.h"

namespace orrery {
namespace {

// Long enough that refilling the caches hardly counts.
constexpr std::chrono::milliseconds kTurn{10};

constexpr auto kNever = Clock::time_point::max();

}  // namespace

int Scheduler::Claim::Acquire(int wanted) {
  call_owner = &party_;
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
  party_.demand_ -= std::exchange(wanted_, 1);
  if (--party_.claims_ == 0) std::erase(scheduler_.parties_, &party_);
  scheduler_.Rebalance();
}

Clock::duration Scheduler::Claim::busy_time(Clock::time_point now) const {
  return held_ == 0 ? busy_ : busy_ + (now - since_);
}

int Scheduler::Renew(Claim& claim, int wanted) {
  std::unique_lock lock(mutex_);
  Party& party = claim.party_;
  if (claim.held_ == 0 && party.claims_++ == 0) parties_.push_back(&party);
  party.demand_ -= claim.held_ == 0 ? 0 : claim.wanted_;
  claim.wanted_ = std::max(claim.wanted_, wanted);
  party.demand_ += claim.wanted_;
  ShareAmongParties();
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
  const auto charge_now = [now](const Claim* other) {
    return other->charge_ + other->Charge(now - other->since_);
  };
  if (!running_.empty()) {
    Clock::duration least = charge_now(std::ranges::min(running_, {}, charge_now));
    if (!waiting_.empty()) least = std::min(least, waiting_.begin()->first);
    least_charge_ = std::max(least_charge_, least);
  }
  claim.charge_ =
      std::clamp<Clock::duration>(claim.charge_, least_charge_ - kTurn, least_charge_ + claim.Charge(kTurn));
  // One whose party keeps within its share goes first.
  waiting_.emplace(claim.party_.IsOverShare() ? claim.charge_ : least_charge_ - 2 * kTurn, &claim);

  if (running_.empty() || std::ssize(running_) + std::ssize(waiting_) <= DealTeams()) return;
  Claim* const greediest = std::ranges::max(running_, {}, [&](const Claim* other) {
    return std::pair(other->party_.IsOverShare(), charge_now(other));
  });
  if (charge_now(greediest) > claim.charge_ || !claim.party_.IsOverShare()) greediest->turn_ends_ = now;
}

void Scheduler::EndTurn(Claim& claim) {
  const Clock::duration turn = Clock::now() - claim.since_;
  claim.busy_ += turn;
  claim.charge_ += claim.Charge(turn);
  claim.turn_ends_ = kNever;
  free_ += claim.held_;
  claim.held_ = 0;
  std::erase(running_, &claim);
}

// Those that can use the least go first, and leave the rest to the others.
void Scheduler::ShareAmongParties() {
  std::ranges::sort(parties_, {}, &Party::demand_);
  double left = cores_, sharers = static_cast<double>(parties_.size());
  for (Party* party : parties_) left -= party->share_ = std::min<double>(party->demand_, left / sharers--);
}

// Tells those who run how many cores they may have, and returns how many are left for taking turns on.
int Scheduler::DealTeams() {
  for (Party* party : parties_) {
    party->spare_ = std::max(static_cast<int>(party->share_ + 1e-9) - party->claims_, 0);
    party->running_ = 0;
  }
  for (const Claim* claim : running_) ++claim->party_.running_;
  std::ranges::sort(running_, {}, &Claim::wanted_);
  int single = cores_;
  std::vector<int> teams(running_.size());
  for (size_t i = 0; i < teams.size(); ++i) {
    Party& party = running_[i]->party_;
    teams[i] = std::min(running_[i]->wanted_ - 1, party.spare_ / party.running_--);
    party.spare_ -= teams[i];
    single -= teams[i];
  }
  // What rounding has left over.
  int left = std::max(single - static_cast<int>(running_.size() + waiting_.size()), 0);
  for (size_t i = 0; i < teams.size(); ++i) {
    const int more = std::min(running_[i]->wanted_ - 1 - teams[i], left / static_cast<int>(teams.size() - i));
    left -= more;
    running_[i]->allowed_ = 1 + teams[i] + more;
  }
  return single;
}

// Gives free cores to those who wait, and tells those who run what they may keep, and for how long.
void Scheduler::Rebalance() {
  ShareAmongParties();
  int single = DealTeams();
  for (; free_ > 0 && !waiting_.empty() && std::ssize(running_) < single; single = DealTeams()) {
    Claim& next = *waiting_.extract(waiting_.begin()).mapped();
    next.held_ = 1;
    --free_;
    next.since_ = Clock::now();
    running_.push_back(&next);
    next.admitted_.notify_one();
  }
  const bool is_crowded = std::ssize(running_) + std::ssize(waiting_) > single;
  for (Claim* claim : running_) {
    // A party that keeps within its share need not take turns.
    const bool takes_turns = is_crowded && claim->party_.IsOverShare();
    claim->turn_ends_ = takes_turns ? std::min(claim->turn_ends_.load(), claim->since_ + kTurn) : kNever;
  }
}

}  // namespace orrery
