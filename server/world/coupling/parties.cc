#include "server/world/coupling/parties.h"

#include <algorithm>
#include <numeric>

#include "server/physics/solver/sheets.h"

namespace orrery {

Parties::Parties(std::span<const Matter> matter, const ForceFields& fields, const Vec3& gravity)
    : gravity_(gravity), order_(matter.size()), couplers_of_(matter.size()) {
  for (const auto& [kind, solver] : matter) {
    kinds_.push_back(kind);
    parties_.push_back({solver});
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](size_t party) { return kinds_[party]; });
  for (size_t party = 0; party < parties_.size(); ++party) {
    // These two have the fields in their own equations.
    if (kinds_[party] == MatterKind::kGridFluid || kinds_[party] == MatterKind::kPoints) continue;
    const auto feels = [&](const GroupInfo& group) { return !FieldsOn(fields, group.name).empty(); };
    if (std::ranges::any_of(parties_[party].solver->Groups(), feels))
      couplers_.push_back(CoupleForceFields(parties_[party], fields));
  }
  for (const Meeting& meeting : Meetings()) {
    for (size_t first = 0; first < parties_.size(); ++first) {
      for (size_t second = 0; kinds_[first] == meeting.first && second < parties_.size(); ++second) {
        for (const auto couple : meeting.couplers) {
          if (couple == nullptr || kinds_[second] != meeting.second) continue;
          Coupler* const coupler = couplers_.emplace_back(couple(parties_[first], parties_[second])).get();
          couplers_of_[first].push_back(coupler);
          couplers_of_[second].push_back(coupler);
        }
      }
    }
  }
}

void Parties::StartStep(double dt, const BoundarySolver* bodies, Executor& executor) {
  for (const Party& party : parties_) {
    auto* const sheets = dynamic_cast<DeformableBoundary*>(party.solver);
    if (sheets != nullptr && bodies != nullptr) sheets->Follow(*bodies);
    party.solver->StartStep(dt, executor);
  }
}

void Parties::FinishStep(Executor& executor) {
  for (const Party& party : parties_) party.solver->FinishStep(executor);
}

double Parties::LongestStep(double time, double remaining, Executor& executor) {
  if (couplers_.empty()) return HUGE_VAL;
  for (Party& party : parties_) party.bounds = party.solver->Bounds(executor);
  double longest = HUGE_VAL;
  for (const auto& coupler : couplers_)
    longest = std::min(longest, coupler->LongestStep({time, remaining, gravity_}, executor));
  return longest;
}

absl::Status Parties::Proceed(double time, double h, const Turns& turns, Executor& executor) {
  now_ = {time, h, gravity_};
  for (const auto& coupler : couplers_) coupler->Begin(now_, executor);
  const auto prepare = [&](size_t index) {
    Party& party = parties_[index];
    party.guests.clear();
    party.immersed.clear();
    party.anchors.clear();
    for (Coupler* const coupler : couplers_of_[index]) coupler->Prepare(party, now_, executor);
    if (auto* const air = dynamic_cast<Air*>(party.solver)) air->SetAnchors(party.anchors);
    turns.before(index, party.guests);
  };
  for (size_t turn = 0, prepared = 0; turn < order_.size(); ++turn) {
    // The material point method takes the sheets along in its substeps, so they must be ready with it.
    const size_t index = order_[turn], end = kinds_[index] == MatterKind::kMpm ? order_.size() : turn + 1;
    while (prepared < end) prepare(order_[prepared++]);
    Party& party = parties_[index];
    if (absl::Status status = party.solver->Proceed(h, executor); !status.ok())
      return party.solver->WithGroupNames(status);
    turns.after(index, party.guests);
    for (Coupler* const coupler : couplers_of_[index]) coupler->Conclude(party, now_, executor);
  }
  return absl::OkStatus();
}

absl::Status Parties::Finish(Executor& executor) {
  for (const Party& party : parties_) {
    if (absl::Status status = party.solver->FollowBodies(executor); !status.ok())
      return party.solver->WithGroupNames(status);
  }
  for (const auto& coupler : couplers_) coupler->Finish(now_, executor);
  return absl::OkStatus();
}

void Parties::HashState(StateHasher& hasher) const {
  for (const auto& coupler : couplers_) coupler->HashState(hasher);
}

void Parties::VisitState(Archive& archive, bool has_caches) {
  for (size_t i = 0; i < couplers_.size(); ++i) {
    couplers_[i]->VisitState(archive);
    if (has_caches) couplers_[i]->VisitCaches(archive, "coupler" + std::to_string(i));
  }
}

}  // namespace orrery
