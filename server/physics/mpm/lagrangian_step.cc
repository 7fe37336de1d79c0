#include "server/physics/mpm/lagrangian_step.h"

#include "server/physics/mpm/grains.h"
#include "server/physics/mpm/piece_contacts.h"
#include "server/physics/mpm/tuning.h"
#include "server/physics/mpm/walls.h"

namespace orrery::mpm {

absl::Status LagrangianStep::Lay(const ColliderSet& bodies, const Lookahead& lookahead, Executor& executor) {
  const Space& space = matter_.space;
  rows_.Clear(bodies.colliders());
  rows_.Add(FindBodyContacts(matter_, bodies, lookahead, executor));
  sheets_.Lay(lookahead, executor);
  ScatterMomenta(matter_, executor);
  matter_.grid.SumMomenta(static_cast<float>(space.cell_share), executor);
  for (int wall = 0; wall < kWalls; ++wall) rows_.Add(FindWallContacts(matter_, wall, executor));
  rows_.Add(FindPieceContacts(matter_, bodies, executor));
  if (!matter_.grid.FindVelocities(executor))
    return absl::AbortedError("a speed is no longer finite. Check the scene's units");
  matter_.grid.loaded.clear();
  if (loaded_time_ > 0) ScatterLoads(matter_, executor);
  rows_.AddCovers();
  rows_.Prepare(executor);

  const bool has_pieces = std::ranges::any_of(matter_.particles.bins, [&](const Bin& bin) {
    return PieceOf(bin.field) != PieceOf(matter_.particles.bins[0].field);
  });
  most_travel_ = has_pieces ? kTuning.max_travel / 2 : kTuning.max_travel;
  if (!bodies.colliders().empty() || sheets_.is_near())
    most_travel_ = std::min(most_travel_, lookahead.distance / space.shortest_side);
  elapsed_ = last_substep_ = lapse_ = uncalmed_ = 0;
  substeps_ = 0;
  is_laid_ = true;
  return absl::OkStatus();
}

// It first ends the kick before it, or stops what moves into a contact at the start.
void LagrangianStep::Drift(double h, Executor& executor) {
  sheets_.Prepare(last_substep_);
  rows_.Solve(last_substep_, h, executor);
  sheets_.Follow(last_substep_, h, executor);
  matter_.grid.Drift(h, executor);
  rows_.DriftBodies(h);
}

Survey LagrangianStep::Substep(double h, Executor& executor) {
  const double drift = (last_substep_ + h) / 2;
  Drift(drift, executor);
  survey_ = ScatterForces(matter_, {.lapse = drift, .substep = h}, executor);
  matter_.grid.Kick(h, matter_.space.gravity, executor);
  uncalmed_ += h;
  if (!matter_.grid.loaded.empty() && uncalmed_ > loaded_time_ / 32)
    CalmWetNodes(kTuning.wet_damping * std::exchange(uncalmed_, 0) / loaded_time_, matter_.grid);
  rows_.KickBodies(h);
  elapsed_ += h;
  last_substep_ = h;
  lapse_ = h / 2;
  ++substeps_;
  return survey_;
}

bool LagrangianStep::IsWorn(double body_speed) const {
  const double end = elapsed_ + last_substep_, growth = end / (elapsed_ - last_substep_ / 2);
  return growth * survey_.travel + end * body_speed / matter_.space.shortest_side > most_travel_ ||
         growth * survey_.distortion > kTuning.max_distortion || rows_.is_stale() ||
         substeps_ >= kTuning.max_substeps;
}

void LagrangianStep::NoteImplicitStep(double h, const Survey& survey) {
  sheets_.Pass(h);
  elapsed_ = lapse_ = h;
  last_substep_ = 0;
  survey_ = survey;
}

// The particles keep the part of their motion that the grid cannot hold (FLIP: Brackbill and Ruppel 1986). It
// fades as they travel, since it belongs to where they were. A liquid keeps none, since there it is noise
// that no stress would ever still.
Survey LagrangianStep::Finish(Executor& executor) {
  if (last_substep_ > 0) Drift(last_substep_ / 2, executor);
  const Space& space = matter_.space;
  const double falls = elapsed_ * std::sqrt(Norm(space.gravity) / space.shortest_side);
  const double travel = survey_.travel * elapsed_ / (elapsed_ - last_substep_ / 2);
  const double kept_share = math::Exp(-kTuning.fading * travel - kTuning.fading_at_rest * falls);
  matter_.grid.SubtractStart(kept_share, executor);
  is_laid_ = false;
  Survey survey = GatherMotion(matter_, lapse_, kept_share, executor);
  survey.Add({.reach = sheets_.KeepSides(executor)});
  return survey;
}

}  // namespace orrery::mpm
