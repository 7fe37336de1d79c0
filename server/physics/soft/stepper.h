// The substeps of a step.
#pragma once

#include "server/physics/soft/chain.h"
#include "server/physics/soft/guests.h"
#include "server/physics/soft/load_substepping.h"
#include "server/physics/soft/motion.h"
#include "server/physics/soft/pairs.h"
#include "server/physics/soft/point_loads.h"
#include "server/physics/soft/schedule.h"
#include "server/physics/soft/spin_keeper.h"
#include "server/physics/soft/static_contacts.h"
#include "server/physics/soft/tears.h"
#include "server/physics/solver/substep_driver.h"

namespace orrery::soft {

class Stepper {
 public:
  Stepper(Model& model, Executor& executor);

  // As a MatterSolver's. An error is only its cause. They may throw NoRoom.
  void SetColliders(std::span<Collider> colliders, Executor& executor);
  void StartStep(double duration);
  absl::Status Proceed(double duration, int64_t max_substeps, Executor& executor);
  void FinishStep();

  // Takes a part of a coupling step, which Proceed then leaves out.
  absl::Status Advance(double duration, int64_t max_substeps, Executor& executor);

  // How other matter meets it.
  const Sheets& sheets();
  PointLoads& loads() { return loads_; }
  const PointLoads& loads() const { return loads_; }
  Guests& guests() { return guests_; }
  void AddVelocity(uint32_t point, const Vec3& change);
  double speed() const { return progress_.speed; }
  double time() const { return progress_.time; }

  // Whether a cloth has lost triangles since the last call.
  bool TakeTorn() { return std::exchange(has_torn_, false); }

  // After points have been given other velocities or weights, or with `has_jumped` other places.
  void Disturb(bool has_jumped);

  double LongestSubstep() const;

  // Velocities are those of the last substep's middle. This is what an object in free fall has gained since.
  Vec3 VelocityGain(uint32_t object) const;

  double ElasticEnergy(uint32_t object) const;
  int64_t Contacts(uint32_t object) const { return contacts_[object]; }
  int64_t substeps() const { return progress_.substeps; }

  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive, bool has_caches, double time);

 private:
  struct Progress {
    double time = 0;
    double h = 0;                         // of the last substep
    double speed = 0;                     // the largest
    double for_tension = HUGE_VAL;        // the longest substep that the ropes bear
    double for_load = HUGE_VAL;           // and that the cloths do
    double undamped = 0;                  // s since air and damping last acted
    double age = 0, life = 0, stray = 0;  // of the pairs
    int64_t substeps = 0;
  };

  absl::Status TakeSubstep(const Substep& substep, Executor& executor);
  absl::Status CheckSpeed() const;
  void ForPatches(Executor& executor, absl::FunctionRef<void(size_t)> visit) const;
  void ForSeams(Executor& executor, absl::FunctionRef<void(const Task&)> visit) const;
  void UpdatePatch(size_t patch);
  void Gather();
  void NoteTears();
  void CountContacts();
  void Weigh(double duration);
  void Settle(Executor& executor);
  void SolveBetweenPatches(double h, Executor& executor);
  bool FindPairs(Executor& executor);
  std::vector<Vec3> MeanVelocities() const;

  Model& model_;
  Schedule schedule_;
  std::vector<Chain> chains_;
  std::vector<LoadSubstepping> load_substepping_;  // of each object
  BodyContacts body_contacts_;
  StaticContacts static_contacts_;
  Pairs pairs_;
  PointLoads loads_;
  Guests guests_;
  Tears tears_;
  Sheets sheets_;
  bool has_sheets_ = false, are_sheets_placed_ = false, has_torn_ = false;
  Courses courses_;
  std::vector<Landing> landings_;  // of each patch
  std::vector<double> falling_;    // for each object, the share of gravity that moved it in the last substep
  std::vector<int64_t> contacts_;  // of each object, at the end of the last step
  double longest_ = HUGE_VAL;
  bool is_damped_ = false, has_met_ = false;
  Progress progress_;

  // Of the step under way.
  double step_ = 0, left_ = 0;  // s
  double room_ = 0;             // that points may yet travel before planes are found anew
  double guest_room_ = 0;       // likewise for the guests' facets
  double advanced_ = 0;         // The part of the coupling step that has been taken, s.
  std::optional<SpinKeeper> keeper_;
  std::vector<Vec3> before_;  // each object's velocity before the last substep
};

}  // namespace orrery::soft
