#include "server/session/replay.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/quote.h"

namespace orrery {
namespace {

using journal::Kind;

std::string LossAfter(int64_t step, const char* cause) {
  return absl::StrCat("changes after step ", step, " may have been lost in a restart, because ", cause);
}

}  // namespace

Replay::Replay(const journal::History::Entries& own, const journal::History& history,
               const v1::SnapshotHeader& checkpoint, bool is_outdated, const journal::Folder& folder,
               v1::SessionRecord& record)
    : folder_(folder),
      cursor_{journal::KeyOf(record.id()), checkpoint.journal_entry(), checkpoint.journal_entry()},
      step_(checkpoint.step()) {
  const std::string present_origin = journal::PresentOrigin();
  int64_t step = step_;
  std::string warning;
  if (own.damages_before < history.damages) is_outdated = true;
  for (const journal::Entry& entry : own.entries) {
    const journal::EntryHeader& header = entry.header;
    if (header.number <= cursor_.last) continue;
    cursor_.highest = std::max(cursor_.highest, header.number);
    cursor_.bytes += static_cast<int64_t>(sizeof(header) + entry.body.size());
    // A record counts even beyond a gap, or a watch token that was ended would come back.
    if (v1::SessionRecord later; header.kind == Kind::kRecord && later.ParseFromString(entry.body))
      record = later;
    // A reset owes nothing to what came before it.
    if (header.kind == Kind::kReset) {
      last_reset_ = entries_.size();
      record.clear_playing();
      record.clear_recovery_warning();
      warning.clear();
    } else if (header.follows > cursor_.last) {
      warning = LossAfter(step, "a part of the journal is missing");
      continue;
    }
    cursor_.last = header.number;
    if (header.kind == Kind::kRecord) continue;

    const std::string& origin = history.origins[entry.segment];
    if (origin != present_origin && warning.empty()) {
      warning = absl::StrCat("its changes after step ", step, " were made by ", Printable(origin),
                             ", and after a restart were replayed by ", present_origin,
                             ", so its state may differ from what was shown");
    }
    step = header.milestone.step;
    if (header.milestone.hash != 0) last_hashed_ = entries_.size();
    entries_.push_back(entry);
  }
  if (is_outdated && warning.empty()) warning = LossAfter(step, "a file of the data directory was damaged");
  if (!warning.empty()) record.set_recovery_warning(warning);
  if (record.playing().has_until_step() && record.playing().until_step() <= step) record.clear_playing();
}

absl::Status Replay::Advance(Simulation& simulation, Receipts& receipts, Executor& executor) {
  journal::Entry& entry = entries_[next_];
  const journal::Milestone& milestone = entry.header.milestone;
  if (!is_applied_) {
    is_applied_ = true;
    return Apply(entry, simulation, receipts, executor);
  }
  if (next_ >= last_reset_) {
    World& world = simulation.world();
    if (world.step() < milestone.step) return world.Step(executor);
    simulation.compute_seconds = milestone.compute_seconds;
    if (next_ == last_hashed_ && milestone.hash != 0 &&
        world.Summary(executor).hash() != absl::StrFormat("%016x", milestone.hash)) {
      warning_ = absl::StrCat("after a restart its journal was replayed, and the state at step ",
                              milestone.step, " differs from the one that was shown");
    }
  }
  step_ = milestone.step;
  entry.body = {};
  is_applied_ = false;
  ++next_;
  return absl::OkStatus();
}

absl::Status Replay::Apply(const journal::Entry& entry, Simulation& simulation, Receipts& receipts,
                           Executor& executor) {
  const journal::EntryHeader& header = entry.header;
  const bool is_superseded = next_ < last_reset_;
  if (header.kind == Kind::kReset) receipts.Interrupt();
  if (header.kind == Kind::kSteps || (header.kind == Kind::kReset && is_superseded)) return absl::OkStatus();
  executor.Yield();
  const absl::StatusOr<std::string> body =
      header.is_attached != 0 ? folder_.ReadAttachment(entry.body) : entry.body;
  if (!body.ok()) return is_superseded ? absl::OkStatus() : body.status();

  if (header.kind == Kind::kReset) {
    return simulation.Reset(*body, int64_t{header.milestone.layout_version} - 1, executor);
  }
  v1::StepRequest request;
  if (header.kind != Kind::kRequest || !request.ParseFromString(*body))
    return absl::DataLossError("an entry of the journal cannot be read");
  const ChangeRequest change{request.commands(), request.steps(), ExpectedStep(request),
                             request.request_id()};
  receipts.Note(change.Key(), change, step_);
  if (is_superseded || request.commands().empty()) return absl::OkStatus();
  return simulation.world().Apply(request.commands(), executor);
}

}  // namespace orrery
