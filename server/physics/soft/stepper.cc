#include "server/physics/soft/stepper.h"

#include "absl/strings/str_cat.h"
#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/soft/air.h"
#include "server/physics/soft/boundary.h"
#include "server/physics/soft/elements.h"
#include "server/physics/soft/soft.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {
Stepper::Stepper(Model& model, Executor& executor)
    : model_(model),
      schedule_(model, executor),
      body_contacts_(model),
      static_contacts_(model, body_contacts_),
      pairs_(model, executor),
      loads_(model),
      guests_(model),
      tears_(model, schedule_),
      landings_(model.patches.size()),
      falling_(model.objects.size()),
      contacts_(model.objects.size()) {
  for (uint32_t index = 0; index < model.objects.size(); ++index) {
    const ObjectDef& def = model.objects[index].def;
    longest_ =
        std::min(longest_, EstimateObject(def, model.gravity).substep / model.objects[index].rest_mesh.haste);
    is_damped_ |= def.damping > 0 || def.air || tears_.can_tear();
    if (std::holds_alternative<RopeDef>(def.kind)) chains_.emplace_back(model, index);
  }
  for (const Object& object : model.objects) {
    const double resolved = EstimateObject(object.def, model.gravity).resolved;
    load_substepping_.emplace_back(object, longest_, resolved > 0 ? resolved : longest_);
  }
  if (tears_.can_tear()) DescribeSheets(model_, sheets_);
  Disturb(false);
}

void Stepper::SetColliders(std::span<Collider> colliders, Executor& executor) {
  body_contacts_.SetColliders(colliders);
  static_contacts_.SetColliders(colliders);
  if (std::exchange(has_met_, true)) return;
  static_contacts_.Free(executor);
  are_sheets_placed_ = false;
  CountContacts();
}

const Sheets& Stepper::sheets() {
  if (!std::exchange(has_sheets_, true)) DescribeSheets(model_, sheets_);
  if (!std::exchange(are_sheets_placed_, true))
    PlaceSheets(model_, left_ > 1e-6 * step_ ? left_ : 0, sheets_);
  return sheets_;
}

void Stepper::AddVelocity(uint32_t point, const Vec3& change) {
  const Vec3 velocity = model_.velocity[point].xyz() + change;
  model_.velocity[point] = ToFloat4(velocity);
  model_.Touch(point);
  progress_.speed = std::max(progress_.speed, Norm(velocity));
  are_sheets_placed_ = false;
}

void Stepper::NoteTears() {
  pairs_.DropTornTriangles();
  has_sheets_ = false;
  has_torn_ = true;
}

void Stepper::CountContacts() {
  for (uint32_t object = 0; object < contacts_.size(); ++object)
    contacts_[object] =
        static_cast<int64_t>(static_contacts_.Contacts(object) + body_contacts_.Contacts(object));
}

void Stepper::Disturb(bool has_jumped) {
  progress_.life = 0;
  for (const Float4& velocity : model_.velocity) {
    YieldPoint(5);
    progress_.speed = std::max(progress_.speed, Norm(velocity.xyz()));
  }
  if (has_jumped) pairs_.Forget();
}

double Stepper::LongestSubstep() const {
  const double for_speed =
      std::min(kTuning.cfl * model_.size, pairs_.MostTravel()) / (progress_.speed + static_contacts_.speed());
  const double for_guests = kTuning.cfl * model_.size / (progress_.speed + guests_.speed());
  const double own = std::min({for_speed, for_guests, progress_.for_tension, progress_.for_load});
  return std::min(std::clamp(own, longest_ / kTuning.max_refinement, longest_), loads_.longest_substep());
}

void Stepper::Weigh(double duration) {
  std::vector<Load> loads = body_contacts_.TakeLoads();
  loads_.Finish(duration, loads);
  guests_.Finish(loads);
  guest_room_ = 0;
  progress_.for_load = HUGE_VAL;
  for (uint32_t index = 0; index < loads.size(); ++index) {
    Object& object = model_.objects[index];
    load_substepping_[index].Bear(
        loads[index], duration, [&] { return ElasticEnergy(index); }, object);
    if (object.pace > 0) progress_.for_load = std::min(progress_.for_load, object.pace);
  }
}

// A few small patches are not worth a second thread.
void Stepper::ForPatches(Executor& executor, absl::FunctionRef<void(size_t)> visit) const {
  const size_t patches = model_.patches.size();
  executor.ForRanges(patches, std::max<size_t>(512 * patches / model_.place.size(), 1),
                     [&](size_t begin, size_t end) {
                       const FlushDenormals flush;
                       for (size_t patch = begin; patch < end; ++patch) visit(patch);
                     });
}

void Stepper::ForSeams(Executor& executor, absl::FunctionRef<void(const Task&)> visit) const {
  for (const std::vector<Task>& phase : schedule_.seams) {
    executor.ForEach(phase.size(), [&](size_t task) {
      const FlushDenormals flush;
      visit(phase[task]);
    });
  }
}

void Stepper::UpdatePatch(size_t patch) {
  static_contacts_.SolvePlanes(patch, progress_.h);
  landings_[patch] = UpdateVelocities(model_.patches[patch], progress_.h, courses_, progress_.age, model_);
}

void Stepper::Gather() {
  Landing all;
  for (const Landing& landing : landings_) all.Add(landing);
  progress_.speed = all.speed;
  progress_.stray = all.stray;
}

// Lands all points, and lets air and damping act if they are due.
void Stepper::Settle(Executor& executor) {
  const double h = is_damped_ && progress_.undamped >= kTuning.damping_period * longest_
                       ? std::exchange(progress_.undamped, 0)
                       : 0;
  ForPatches(executor, [&](size_t patch) {
    UpdatePatch(patch);
    if (h > 0) Damp(schedule_.insides[patch], model_, h);
  });
  Gather();
  if (h == 0) return;
  if (tears_.can_tear() && tears_.Check(progress_.h)) {
    NoteTears();
    progress_.life = room_ = guest_room_ = 0;
  }
  ForSeams(executor, [&](const Task& task) { Damp(task, model_, h); });
  executor.ForEach(model_.objects.size(), [&](size_t index) {
    const Object& object = model_.objects[index];
    if (object.def.air) Blow(object, *object.def.air, progress_.time, h, model_);
  });
}

void Stepper::SolveBetweenPatches(double h, Executor& executor) {
  ForSeams(executor, [&](const Task& task) { Solve(task, model_, h); });
  body_contacts_.WarmStart(h);
  std::vector<double> longest(chains_.size());
  executor.ForRanges(chains_.size(), 8, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      longest[i] = chains_[i].Solve(model_, body_contacts_.rests(), h, progress_.h);
  });
  // Tension comes in jerks, so substeps grow back slowly.
  progress_.for_tension *= 1.002;
  for (const double bound : longest) progress_.for_tension = std::min(progress_.for_tension, bound);
  pairs_.Solve(h, progress_.speed, executor);
  guests_.Solve(h, progress_.speed);
  static_contacts_.SolveRidges(h);
  body_contacts_.Finish(h);
}

// Pairs last as long as the fastest point takes for a few sizes, and at rest a tenth of a second.
bool Stepper::FindPairs(Executor& executor) {
  progress_.life = std::min(4 * model_.size / progress_.speed, 0.1);
  progress_.age = progress_.stray = 0;
  courses_ = {CopyOf(model_.place), CopyOf(model_.velocity)};
  return pairs_.Find(progress_.life, kTuning.pair_margin * model_.size, executor);
}

std::vector<Vec3> Stepper::MeanVelocities() const {
  std::vector<Vec3> means;
  for (const Object& object : model_.objects) {
    Vec3 momentum;
    double mass = 1e-300;
    for (const uint32_t point : object.places) {
      YieldPoint(5);
      momentum += model_.rest[point].w * model_.velocity[point].xyz();
      mass += model_.rest[point].w;
    }
    means.push_back(momentum / mass);
  }
  return means;
}

void Stepper::StartStep(double duration) {
  for (const Pin& pin : model_.pins)
    progress_.speed = std::max(
        progress_.speed, Norm(pin.target - model_.Position(static_cast<uint32_t>(pin.point))) / duration);
  step_ = left_ = duration;
  room_ = 0;
  are_sheets_placed_ = false;
  keeper_.emplace(model_);
}

absl::Status Stepper::Advance(double duration, int64_t max_substeps, Executor& executor) {
  loads_.Prepare();
  advanced_ += duration;
  const SubstepDriver driver{.step = step_, .max_substeps = max_substeps, .slack = 1e-9};
  const auto limit = [&](const Substep& /*next*/) { return SubstepLimit{LongestSubstep(), "their speed"}; };
  absl::Status status = CheckSpeed();
  if (status.ok())
    status =
        driver.Run(duration, limit, [&](const Substep& substep) { return TakeSubstep(substep, executor); });
  if (!status.ok()) return status;
  Settle(executor);
  are_sheets_placed_ = false;
  return CheckSpeed();
}

absl::Status Stepper::Proceed(double duration, int64_t max_substeps, Executor& executor) {
  if (const double rest = duration - advanced_; rest > 1e-9 * duration) {
    if (absl::Status status = Advance(rest, max_substeps, executor); !status.ok()) return status;
  }
  advanced_ = 0;
  static_contacts_.Report();
  Weigh(duration);
  return absl::OkStatus();
}

absl::Status Stepper::CheckSpeed() const {
  if (progress_.speed < 1e9) return absl::OkStatus();
  return absl::AbortedError(
      "a speed has grown without bound. Look for a pin or a body that tears them apart");
}

// A substep leaves its velocity update to the next one, which does it in the same pass over a patch as its
// own prediction, unless a stage in between needs all points updated.
absl::Status Stepper::TakeSubstep(const Substep& substep, Executor& executor) {
  const double h = substep.length;
  const bool is_last = substep.is_last() && left_ - h < 1e-3 * h;
  bool owes_update = substep.previous > 0;
  const double travel = h * (progress_.speed + static_contacts_.speed() + h * Norm(model_.gravity));
  const double guest_travel = travel + h * guests_.speed();
  const auto needs_pairs = [&] {
    return pairs_.can_touch() &&
           (progress_.age + h > progress_.life || progress_.stray > kTuning.pair_margin * model_.size);
  };
  const bool needs_guests = !guests_.empty() && guest_room_ < guest_travel;
  const bool needs_damping = is_damped_ && progress_.undamped >= kTuning.damping_period * longest_;
  if (owes_update && (room_ < travel || needs_pairs() || needs_guests || needs_damping || is_last)) {
    Settle(executor);
    owes_update = false;
  }
  if (room_ < travel) {
    room_ = std::max(kTuning.contact_margin * model_.size, 3 * travel);
    static_contacts_.Find(room_, executor);
    room_ *= static_contacts_.has_sharp_ridges() ? 0.2 : 2.0 / 3;
  }
  if (needs_guests) {
    guest_room_ = std::max(kTuning.contact_margin * model_.size, 3 * guest_travel);
    are_sheets_placed_ = false;
    guests_.Find(sheets(), guest_room_, executor);
    guest_room_ *= 2.0 / 3;
  }
  if (needs_pairs() && !FindPairs(executor)) {
    return absl::AbortedError(
        "too many of their parts touch. Do they start in one place, or are they far thicker than their "
        "points are apart?");
  }
  if (is_last) before_ = MeanVelocities();
  body_contacts_.Start(h);

  ForPatches(executor, [&](size_t patch) {
    if (owes_update) UpdatePatch(patch);
    PredictPositions(model_.patches[patch], (progress_.h + h) / 2, h, is_last ? 1 : h / left_, model_);
    body_contacts_.PredictPositions(model_.patches[patch], h);
    loads_.Apply(patch, h);
    Solve(schedule_.insides[patch], model_, h);
    static_contacts_.WarmStart(patch, h);
  });
  if (owes_update) Gather();
  SolveBetweenPatches(h, executor);

  progress_.h = h;
  for (double* const clock : {&progress_.time, &progress_.age, &progress_.undamped}) *clock += h;
  ++progress_.substeps;
  room_ -= travel;
  guest_room_ -= guest_travel;
  left_ -= h;
  return CheckSpeed();
}

void Stepper::FinishStep() {
  CountContacts();
  body_contacts_.Clear();
  if (keeper_) keeper_->Restore(model_);
  const std::vector<Vec3> after = MeanVelocities();
  for (size_t i = 0; i < after.size() && Square(model_.gravity) > 0; ++i)
    falling_[i] = std::clamp(
        Dot(after[i] - before_[i], model_.gravity) / (progress_.h * Square(model_.gravity)), 0.0, 1.0);
}

Vec3 Stepper::VelocityGain(uint32_t object) const {
  return falling_[object] * progress_.h / 2 * model_.gravity;
}

double Stepper::ElasticEnergy(uint32_t object) const {
  const double pace = model_.objects[object].pace > 0 ? model_.objects[object].pace : longest_;
  double energy = 0;
  const auto add = [&](const Task& task) {
    YieldPoint(task.object == object ? 100'000 : 5);
    energy += task.object == object ? EnergyOf(task, model_, pace) : 0;
  };
  for (const Task& task : schedule_.insides) add(task);
  for (const std::vector<Task>& phase : schedule_.seams) std::for_each(phase.begin(), phase.end(), add);
  for (const Chain& chain : chains_) energy += chain.object() == object ? chain.Energy() : 0;
  return energy;
}

}  // namespace orrery::soft
