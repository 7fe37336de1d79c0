// The velocity and the pressure, and their substep.
#pragma once

#include "server/physics/grid/anchors.h"
#include "server/physics/grid/field_forces.h"
#include "server/physics/grid/momentum.h"
#include "server/physics/grid/projection.h"
#include "server/physics/grid/sources.h"
#include "server/physics/grid/viscosity.h"

namespace orrery::grid {

class Flow {
 public:
  // The scalars may be null. Both they and the definition must outlive it.
  Flow(const GridDef& def, const Space& space, float* smoke, float* temperature, Executor& executor);

  // Sets the first velocity, around these bodies. The smoke and the temperature may be set after it.
  void Start(std::span<Collider> colliders, Executor& executor);

  // The pressure of that velocity, once they are.
  void FindFirstPressure(Executor& executor);

  // At an exchange. True if a body has jumped or changed its speed, which the flow then follows at
  // once.
  bool SetColliders(std::span<Collider> colliders, Executor& executor);

  void StartStep() { obstacles_.ClearImpulses(); }

  // The most cells a second that the flow, a wall or a body crosses, now or in the next h seconds.
  // It is raised so that substeps follow an inflow that changes much, down to `shortest` seconds.
  double Pace(double time, double h, double shortest, Executor& executor);

  void Substep(double time, double h, bool is_implicit, Executor& executor);

  // Why it cannot go on.
  std::optional<std::string> Failure() const;

  // What it holds for its obstacles.
  size_t ExtraBytes() const;

  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive, bool has_caches, double time);

  const Fields& velocity() const { return velocity_; }
  const float* pressure() const { return pressure_; }
  const Scratch& scratch() const { return scratch_; }
  const Obstacles& obstacles() const { return obstacles_; }
  Anchors& anchors() { return anchors_; }
  const Sources& sources() const { return sources_; }
  const Survey& survey() const { return survey_; }
  int64_t cycles() const { return cycles_; }

 private:
  void Refit(Executor& executor);
  void Enclose(const Fields& velocity, double time, Executor& executor);
  void Project(const Projection::Update& update, Executor& executor);
  Forces PrepareForces(Executor& executor);
  void AddOuterForces(double h, const Fields& out, Executor& executor) const;
  void Explicit(double time, double h, const Forces& forces, Executor& executor);
  void Implicit(double time, double h, const Forces& forces, Executor& executor);
  void Mix(const Fields& out, float of_a, const Fields& a, float of_b, const Fields& b,
           Executor& executor) const;

  const GridDef& def_;
  const Space& space_;
  float *const smoke_, *const temperature_;
  std::array<Field, 9> vectors_;
  Field pressure_;   // over density, and half a substep old
  Fields velocity_;  // null along a flat axis
  Scratch scratch_ = {};
  Boundary boundary_;
  Obstacles obstacles_;
  Anchors anchors_;
  FieldForces field_forces_;
  Sources sources_;
  linear::Multigrid multigrid_;
  Projection projection_;
  Viscosity viscosity_;
  Survey survey_;
  int64_t cycles_ = 0;
  std::optional<std::string> error_;
};

}  // namespace orrery::grid
