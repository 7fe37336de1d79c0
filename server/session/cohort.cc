#include "server/session/cohort.h"

#include "server/session/errors.h"

namespace orrery {

Cohort::Entry Cohort::Enter(Session& session, const ChangeRequest& request,
                            const std::optional<uint64_t>& key) {
  const MutexLock lock(session.mutex_);
  const int64_t step = session.published_.step;
  if (session.worker_.is_busy || !session.lifecycle_.is_active() || !session.IsSmall() || session.replay_ ||
      !session.queue_.drivers.empty() || session.HasWork() || request.expected_step.value_or(step) != step ||
      (key && session.persistence_.receipts().StepsLeft(*key, request, step)))
    return Entry::kNeedsTask;
  if (!active_.empty() && !session.published_.steps_side_by_side) return Entry::kNeedsRoom;
  is_side_by_side_ = session.published_.steps_side_by_side;
  session.worker_.is_busy = session.worker_.is_in_task = session.queue_.is_batch_driving = true;
  session.cores_ = &cores_;
  if (request.steps > 0 || !request.commands.empty()) session.broadcast_.BeginChange();
  return Entry::kEntered;
}

bool Cohort::Join(Session& session, int index, const ChangeRequest& request) {
  const std::optional<uint64_t> key = request.Key();
  Entry entry = Enter(session, request, key);
  if (entry == Entry::kNeedsRoom) {
    Run();
    entry = Enter(session, request, key);
  }
  if (entry != Entry::kEntered) return false;

  Member& member = members_[active_.size()];
  member.session = &session;
  member.index = index;
  member.steps = member.steps_left = request.steps;
  member.request_id = request.request_id;
  member.key = key;
  member.has_failed = false;
  Begin(member, request);
  if (!member.status.ok() || request.steps == 0) {
    Conclude(member);
    return true;
  }
  active_.push_back(&member);
  if (!is_side_by_side_ || active_.size() == kMostMembers) Run();
  return true;
}

// Whatever it throws may have left the world half changed.
template <typename Work>
void Cohort::Change(Member& member, const Work& work) {
  const auto fail = [&](const absl::Status& cause) {
    const World& world = member.session->simulation_->world();
    member.status = FailureInStep(world.step() + 1, world.time(), cause);
    member.has_failed = true;
  };
  try {
    work();
  } catch (const WorkAbandoned&) {
    member.status = absl::CancelledError();
  } catch (const NoRoom& error) {
    fail(Prefixed("the contacts that its commands have made need ", error.refusal()));
  } catch (const std::exception& error) {
    fail(StatusOf(error));
  }
}

void Cohort::Begin(Member& member, const ChangeRequest& request) {
  Session& session = *member.session;
  member.has_receipt = !request.commands.empty() || (!request.request_id.empty() && request.steps > 0);
  Change(member, [&] {
    member.status = owner_.Admit(member.index, BetweenSteps(session));
    if (!member.status.ok() || (!member.has_receipt && request.steps == 0)) return;
    if (context_.journal.is_open()) member.body = member.has_receipt ? request.Serialize() : "";
    auto slot =
        session.Reserve(member.has_receipt ? journal::Kind::kRequest : journal::Kind::kSteps, member.body);
    member.status = slot.status();
    if (slot.ok() && !request.commands.empty())
      member.status = session.simulation_->world().Apply(request.commands, session.executor_);
    if (member.status.ok()) member.slot.emplace(*std::move(slot));
  });
}

void Cohort::Continue(Member& member) {
  Change(member, [&] {
    auto slot = member.session->Reserve(journal::Kind::kSteps, "");
    if (slot.ok()) return static_cast<void>(member.slot.emplace(*std::move(slot)));
    member.status = StoppedAt(member.session->simulation_->world().step(), slot.status());
  });
}

// The members share the time equally.
void Cohort::TakeSteps() {
  Executor executor(cores_);
  executor.Yield();
  const Clock::duration before = cores_.busy_time();
  if (active_.size() > 1) {
    absl::InlinedVector<World*, kMostMembers> worlds;
    for (const Member* const member : active_) {
      if (member->status.ok()) worlds.push_back(&member->session->simulation_->world());
    }
    try {
      World::StartStepsTogether(worlds, executor);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): each that is left tries for itself.
    }
  }
  for (Member* const member : active_) {
    if (!member->status.ok()) continue;
    Change(*member, [&] {
      member->status = member->session->simulation_->world().Step(member->session->executor_);
      member->has_failed = !member->status.ok();
    });
    --member->steps_left;
  }
  now_ = Clock::now();
  const std::chrono::nanoseconds spent = cores_.busy_time(now_) - before;
  const double share = std::chrono::duration<double>(spent).count() / static_cast<double>(active_.size());
  for (const Member* const member : active_) member->session->simulation_->compute_seconds += share;
  unreported_steps_ += std::ssize(active_);
  unreported_time_ += spent;
  if (unreported_time_ > std::chrono::milliseconds(10)) Report();
}

void Cohort::Report() {
  context_.metrics.steps += std::exchange(unreported_steps_, 0);
  context_.metrics.compute_nanoseconds += std::exchange(unreported_time_, {}).count();
}

void Cohort::Run() {
  while (!active_.empty()) {
    TakeSteps();
    size_t kept = 0;
    for (Member* const member : active_) {
      if (!Conclude(*member)) continue;
      active_[kept++] = member;
      Continue(*member);
    }
    active_.resize(kept);
  }
}

// Tasks and watchers get their turn between two steps.
bool Cohort::MayGoOn(Member& member, Session& session) {
  try {
    if (session.lifecycle_.is_active() && !is_cancelled_ && session.HasWork()) session.ServeBystanders();
  } catch (const WorkAbandoned&) {
    return false;
  } catch (const std::exception& error) {
    member.status = session.FailInNextStep(StatusOf(error));
  }
  if (is_cancelled_) member.status.Update(absl::CancelledError());
  if (!member.status.ok() || !session.lifecycle_.is_active()) return false;
  session.broadcast_.BeginChange();
  return true;
}

void Cohort::Commit(Member& member, Session& session) {
  static const Commands kNoCommands;
  try {
    if (std::exchange(member.has_receipt, false)) {
      session.persistence_.receipts().Note(member.key, {kNoCommands, member.steps, {}, member.request_id},
                                           session.published_.step);
    }
    if (member.slot) session.Commit(*std::move(member.slot), now_);
  } catch (const std::bad_alloc& error) {
    member.status = session.FailInNextStep(StatusOf(error));
  }
}

bool Cohort::Conclude(Member& member) {
  Session& session = *member.session;
  const bool has_changed = member.slot && member.status.ok();
  if (member.status.ok() && member.steps_left == 0) {
    try {
      member.status = owner_.Read(member.index, BetweenSteps(session));
    } catch (const WorkAbandoned&) {
      member.status = absl::CancelledError();
    } catch (const std::exception& error) {
      member.status = StatusOf(error);
    }
  }
  BetweenSteps::Advanced advanced{};
  {
    const MutexLock lock(session.mutex_);
    if (has_changed) Commit(member, session);
    member.slot.reset();
    if (member.has_failed && !session.lifecycle_.is_closed()) session.Fail(member.status).IgnoreError();
    if (member.status.ok() && member.steps_left > 0 && MayGoOn(member, session)) return true;
    if (!session.lifecycle_.is_active() &&
        (member.steps_left > 0 || session.lifecycle_.is_closed() || member.has_failed))
      member.status = session.lifecycle_.refusal();
    advanced.has_recovery_warning = !session.persistence_.record().recovery_warning().empty();
    session.used_ = now_;
    session.worker_.is_in_task = session.queue_.is_batch_driving = false;
    if (!session.queue_.contenders.empty()) session.driver_left_.NotifyAll();
    session.EndWorkHere();
  }
  owner_.Release(member.index, std::exchange(member.status, absl::OkStatus()), advanced);
  return false;
}

}  // namespace orrery
