// Rigid bodies with contacts and joints: what the rest of the server sees of them.
#pragma once

#include "absl/status/statusor.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/wall.h"
#include "server/physics/parallel/scratch_pool.h"
#include "server/physics/rigid/broad_phase.h"
#include "server/physics/rigid/direct/posing.h"
#include "server/physics/rigid/direct/stepper.h"
#include "server/physics/rigid/failures.h"
#include "server/physics/rigid/properties.h"
#include "server/physics/rigid/readout.h"
#include "server/physics/rigid/solver/workspace.h"
#include "server/physics/solver/boundary_solver.h"
#include "server/physics/solver/solver.h"
#include "server/physics/solver/substep_driver.h"

namespace orrery::rigid {

// How far a body has come at a time, and by what it has turned about its shape's origin. Any thread may call
// it.
using Path = std::function<Pose(double time)>;

struct BodyDef {
  std::shared_ptr<const Shape> shape;
  uint32_t shape_number = 0;  // for viewers
  Pose pose;                  // of the frame in which the shape was given
  Vec3 velocity, spin;
  double mass = 0;
  double friction = 0, restitution = 0, rolling_resistance = 0;
  Motion motion = Motion::kDynamic;
  uint32_t group = 1, mask = kNone;
  Path path;                           // of a kinematic one, from `pose`
  std::shared_ptr<const Track> track;  // in the place of that
};

// As other matter sees it at the start, unless it touches nothing.
std::optional<Collider> ColliderOf(const BodyDef& def, uint32_t id);

// Holds `body` to `base`. Places are in the world.
struct JointDef {
  JointKind kind = JointKind::kBall;
  uint32_t body = 0, base = kNone;  // ids; kNone is the world
  Vec3 anchor, base_anchor, axis{0, 0, 1};
  double length = 0;
  double start = 0;  // a hinge's angle or a slider's offset
  std::array<Drive, 4> drives;
  Motor motor;
  bool wants_motor = false;  // of the default strength, unless it has one
  double armature = 0;
  uint32_t leader = kNone;  // the id of the joint that it mimics
  double multiplier = 1, offset = 0;
  bool is_hidden = false;
};

struct RigidDef {
  Vec3 gravity;
  double dt = 1.0 / 60;
  std::vector<Wall> walls;
  IslandRules rules;
  std::vector<BodyDef> bodies;  // their ids are their places here, and likewise the joints'
  std::vector<JointDef> joints;
  std::vector<Tendon> tendons;
  Medium medium;
  std::shared_ptr<const ContactRules> contact_rules;
  bool has_ground = false;  // whether that is the first wall
};

// The memory of a body with so many pieces, of a joint, and of two pieces that are near each other.
constexpr double BodyBytes(size_t pieces) { return 800 + 400 * static_cast<double>(pieces); }
inline constexpr double kJointBytes = 2400, kPairBytes = 460;
// The parts of a body's and a joint's memory that are claimed as the solver takes them. All of a pair's is.
inline constexpr double kMeteredBodyBytes = 128, kMeteredJointBytes = 800;

// The subject of a refusal of memory.
inline constexpr const char* kLackOfMemory = "bodies: they and their contacts need ";

// That of a motor with a target, unless it is told: rad/s, or m/s.
constexpr double DefaultMotorSpeed(JointKind kind) { return kind == JointKind::kHinge ? 10 : 2; }

struct RayHit {
  uint32_t body = kNone;  // its id; kNone for a wall or the ground
  double distance = 0;
  Vec3 normal;
};

class RigidSolver final : public BoundarySolver {
 public:
  RigidSolver(const RigidDef& def, Executor& executor);

  // A copy of one that is between steps. It shares the shapes.
  RigidSolver(const RigidSolver& other);

  absl::Status Advance(double duration, Executor& executor) override;
  double LargestStableSubstep() const override { return stride_; }
  const std::vector<GroupInfo>& Groups() const override { return groups_; }
  size_t Rows(size_t group, size_t array) const override;
  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override;
  std::vector<double> Diagnostics(size_t group, Executor& executor) const override;
  void HashState(StateHasher& hasher) const override;

  // Before a load, edits with no FinishEdits must have given it the bodies that it had.
  void VisitState(Archive& archive, const StepTime& now) override;

  const Model& model() const { return model_; }

  // Sets what failures call the bodies. A copy does not keep it.
  void NameBodies(BodyNamer name_of) { name_of_ = std::move(name_of); }

  // These are in coupling.cc.
  std::vector<Collider> Colliders() override;
  std::vector<Collider> DynamicBodies() const override;
  bool has_paths() const override { return !travellers_.empty(); }
  std::shared_ptr<const Track> TrackOf(uint32_t id) const override;

  // For a body that has a track already.
  void SetTrack(uint32_t id, std::shared_ptr<const Track> track);
  double time() const { return progress_.time; }
  void StartStep() override;
  absl::StatusOr<double> Steer(double time, Executor& executor) override;
  absl::Status Proceed(double duration, std::span<const BodyLoad> loads, Executor& executor) override;
  void FinishStep() override;

  // This is in constraints.cc.
  Constraints ListConstraints(double h, bool with_impacts) const override;

  // The place in the model of one that exists.
  uint32_t BodyIndex(uint32_t id) const;
  uint32_t JointIndex(uint32_t id) const;

  // These return null if it has been removed.
  const Body* FindBody(uint32_t id) const;
  const Joint* FindJoint(uint32_t id) const;

  // For two of the model's pieces.
  bool CanCollide(uint32_t a, uint32_t b) const {
    return broad_phase_.CanCollide(model_.pieces[a], model_.pieces[b]);
  }

  // The pose of the frame in which a body's shape was given.
  Pose GivenPose(const Body& body) const {
    return body.pose * shapes_[&body - model_.bodies.data()]->frame.Inverse();
  }

  const Loads& loads() const { return loads_; }
  uint32_t next_id() const { return progress_.next_id; }
  int64_t substeps() const { return progress_.substeps; }

  // The nearest hit within `reach` on a body whose group is in `mask`. One that the ray starts in is not hit.
  // A sensor's ray also passes through the body with the id `skipped`, and through those that touch nothing.
  std::optional<RayHit> CastRay(const Vec3& from, const Vec3& direction, double reach, uint32_t mask,
                                uint32_t skipped = kNone) const;

  // What another method has made of the scene since the start.
  struct Handover {
    double time = 0;
    int64_t substeps = 0;
    const Properties* properties = nullptr;  // It is null if they are those of the start.

    // At the end of the last step, and throughout it. They have the force in the place of the impulse.
    std::vector<ContactReport> contacts, mean_contacts;
  };

  // For a solver that has taken no step. `move` sets the state of the bodies, the joints and the tendons. It
  // is in state.cc.
  void TakeOver(const Handover& handover, absl::FunctionRef<void(Model&)> move, Executor& executor);

  // These are in properties.cc. The properties that are set must be for the bodies and joints that exist, and
  // FinishEdits must follow.
  Properties GetProperties() const;
  void SetProperties(const Properties& all);
  bool has_own_properties() const { return has_own_properties_; }

  // If the bodies with these ids were placed so, returns the id of one that its joints would keep from its
  // place. A mechanism that loses one of the `removed` bodies is not tried.
  std::optional<Poser::Miss> TryPlacements(std::span<const uint32_t> removed,
                                           std::span<const std::pair<uint32_t, Placement>> placements);

  // The centre of mass of a body, once the placements so far have taken effect.
  const Vec3& CenterOf(uint32_t id);

  // These change the model between steps, and FinishEdits must follow. They are in edits.cc.
  void Add(const BodyDef& def);
  void SkipToId(uint32_t id) { progress_.next_id = id; }
  void Remove(uint32_t id);  // and its joints
  // Sets what the placement has, whose `origin` and `order` are its own to fill. Placements in a row take
  // effect together.
  void Place(uint32_t id, const Placement& placement);
  void Push(uint32_t id, const Impulse& load, const Impulse& impulse);  // about the centre of mass
  Motor& WakeJoint(uint32_t id);
  Motor& WakeTendon(uint32_t index);
  void GiveMotor(uint32_t joint_id);  // of the default strength, unless it has one

  // Moves all that hangs on a hinge or a slider, which must not be part of a loop.
  void SetJoint(uint32_t id, double coordinate, const std::optional<double>& speed);
  bool IsInLoop(uint32_t joint_id) const;

  // These set a state as it is, for a caller that sees to it that the joints hold. The pose is that of the
  // body's principal axes.
  void PutBody(uint32_t id, const Pose& pose, const Twist& twist);
  void PutJoint(uint32_t id, double coordinate, double speed);

  void FinishEdits(Executor& executor);

 private:
  struct Progress {
    double time = 0;
    int64_t substeps = 0;
    uint32_t next_id = 0, first_shown = 0;  // the place of the first body that is not the world or a wall
  };

  struct Traveller {
    Pose At(double time) const;  // that of its shape's own frame

    uint32_t id;
    Pose start, frame;
    Path path;
    std::shared_ptr<const Track> track;
    bool is_streamed = false;  // Whether commands have changed its track.
  };

  void HashTracks(StateHasher& hasher) const;
  void VisitTracks(Archive& archive);

  // Of the bodies that have moved in a stride.
  struct Landings {
    void clear() {
      for (auto* list : {&lost, &thrown, &resting}) list->clear();
    }

    std::vector<uint32_t> lost, thrown, resting;
  };

  Collider ColliderAt(size_t index) const;  // It has no solid.
  void Launch(const BodyDef& def, Body& body);
  absl::Status Run(double duration, Executor& executor);
  Readout readout() const {
    return {model_, shapes_, progress_.first_shown, loads_,
            restored_contacts_ ? &*restored_contacts_ : nullptr};
  }
  static void SetMass(double mass, const Shape& shape, Body& body);
  void AddJoint(const JointDef& def);
  void TakeProperties(const Properties& all);
  void VisitProperties(Archive& archive);
  void WakeByLoads(double duration, std::span<const BodyLoad> loads);
  Body& Wake(uint32_t id);  // to change its velocities or forces
  void Displace(uint32_t index, const Pose& pose);
  void Merge(uint32_t id, const Placement& placement, Placements& placements) const;
  void ApplyPlacements();
  void SettleJoints();
  void MoveJoint(uint32_t index, double coordinate, const std::optional<double>& speed);
  void Compact();
  void TakeInParts();
  std::optional<std::vector<uint32_t>> SideOf(uint32_t joint, uint32_t body) const;
  void Land(uint32_t index, double h, Landings& landings);
  absl::Status Stride(double h, Executor& executor);
  void Solve(std::vector<Group> groups, double h, Executor& executor);
  int64_t SolveDirectly(double h, Executor& executor);

  // These are in state.cc.
  std::string LayoutTag() const;
  void VisitCaches(Archive& archive, double time);
  void VisitBodies(Archive& archive, bool has_caches);
  void VisitContacts(Archive& archive);
  void RebuildCaches(double time, Executor& executor);

  const double dt_;
  const IslandRules rules_;
  double stride_ = 0;  // the longest between two looks for contacts, s
  Progress progress_;
  int64_t substeps_before_ = 0;  // this step
  Model model_;
  std::vector<std::shared_ptr<const Shape>> shapes_;  // of each body
  std::map<const Shape*, std::shared_ptr<const Solid>> solids_;
  std::vector<Traveller> travellers_;  // in order of id
  Loads loads_;

  // After a load with no caches, frames report the snapshot's contacts until the bodies change.
  std::optional<MeteredVector<ContactReport>> restored_contacts_;
  BroadPhase broad_phase_{model_};
  Islands islands_;
  ChunkBuffers<Landings> landings_;
  bool may_be_pushed_ = true;  // some force or effort may not be 0
  bool has_own_properties_ = false;
  int pool_size_ = 1;
  std::vector<GroupInfo> groups_;
  std::vector<uint32_t> slots_;
  ScratchPool<Workspace> workspaces_;
  ScratchPool<StepperTeam> teams_;
  BodyNamer name_of_ = [](uint32_t id) { return "the one with id " + std::to_string(id); };

  // Since the last FinishEdits.
  std::vector<uint32_t> displaced_, removed_, islands_to_wake_, pushed_;
  Placements placements_;
  bool has_new_parts_ = true;
};

}  // namespace orrery::rigid
