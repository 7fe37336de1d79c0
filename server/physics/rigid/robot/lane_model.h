// What the lanes know of a scene: what all of its copies share, what each may have its own way, and the
// state.
#pragma once

#include "server/physics/rigid/robot/kinematics.h"

namespace orrery::rigid {

inline constexpr size_t kMostLanePieces = 256, kMostLanePairs = 8192, kMostLaneTendons = 32;

// A link's pose at a coordinate of 0, in its parent or in the world.
struct LinkRest {
  Vec3 position;
  Mat3 axes;
};
std::vector<LinkRest> RestsOf(const Skeleton& skeleton, const RigidSolver* bodies);

// T is a number, or one for each lane.
template <typename T>
struct LinkMass {
  T mass;
  std::array<T, 3> center;  // In the link's frame.
  // Cholesky's factor of its inertia about the centre, in the link's axes: xx, yx, zx, yy, zy, zz.
  std::array<T, 6> root;
};

template <typename T>
struct AxisGains {
  T armature, stiffness, damping, friction, actuator_stiffness, actuator_damping;
  T swing;    // The square of the rate at which a unit force on its link makes that swing, 1/(kg m).
  T inertia;  // Along it at the start, with all else free to give way.

  // With k and d of its spring and its actuator together: inertia / d, inertia / k and d / k.
  T inertia_over_damping, inertia_over_stiffness, damping_over_stiffness;
};

// What drives an axis. The fields are as a Motor's.
template <typename T>
struct AxisInput {
  T effort, held_effort, target, speed;
};

// All that follows from a copy's properties.
struct Parameters {
  Properties properties;
  std::vector<LinkMass<double>> masses;
  std::vector<AxisGains<double>> gains;  // For each axis.
  std::vector<double> frictions;         // For each pair.
  double total_mass = 0;
  double largest_size = HUGE_VAL;  // That a contact's tolerance is a share of, m.
  double longest_kick = 0;         // s
  bool is_always_kicked = false;  // Whether it has friction, mimics or springs that free steps cannot follow.
};

// Sets the masses and the gains of the degrees of freedom, as far as the dynamics needs them.
Parameters ParametersOf(const Skeleton& skeleton, Properties properties);

struct LaneModel {
  struct Term {
    uint32_t dof, position;
    double coefficient;
  };

  // A degree of freedom or a tendon. Only those of hinges and sliders have a term.
  struct Axis {
    std::vector<Term> terms;
    double lower = -kUnlimited, upper = kUnlimited, rest = 0;
    double max_effort = 0;  // Of its actuator.
    bool has_actuator_row =
        false;        // Whether that is a constraint in kicks, and not a part of the mass matrix.
    double size = 1;  // What its tolerances are shares of: 1 rad, or a length.
  };

  // The sum of its terms is held at `offset`.
  struct Mimic {
    std::array<Term, 2> terms;
    double offset, size;
  };

  // A convex piece, in its link's frame, or in the world if it has none.
  struct Piece {
    const Convex* convex;
    uint32_t body, link;
    Vec3 position;
    Mat3 axes;

    // A capsule around it, with the same centre. For a sphere or a capsule, it is the piece itself.
    Vec3 direction;
    double half_length, radius;
    double reach, core_reach;  // The radius of a ball around it, and of one around its core.
    double size = 0;           // Half of the largest of its pairs'.
  };

  // The kind of piece a does not come before that of b.
  struct Pair {
    uint32_t a, b;
    double size;
    FrictionLaw friction;
  };

  struct Dragged {
    uint32_t member, link;
    Vec3 position;
    Mat3 axes;
    Drag drag;
  };

  // Returns null unless the lanes can step the scene. `bodies` is at the start, and must outlive the model.
  static std::unique_ptr<LaneModel> Make(const Skeleton& skeleton, const RigidSolver& bodies,
                                         const RigidDef& def);

  // Returns null if the lanes would need too many substeps with these properties.
  std::shared_ptr<const Parameters> Prepare(Properties properties) const;

  const Skeleton& skeleton;
  double dt = 0;
  int least_substeps = 1;
  std::vector<LinkRest> rests;
  std::vector<Axis> axes;
  std::vector<uint32_t> limited;  // The axes that have a limit.
  std::vector<Mimic> mimics;
  std::vector<Piece> pieces;
  std::vector<Pair> pairs;
  uint32_t wall_pairs = 0;  // Those come first.
  std::vector<Dragged> dragged;
  Vec3 wind;
  double least_reach = HUGE_VAL;  // Of the dynamic bodies that can touch anything, m.
  std::vector<double> lengths;    // For each link, how far from its joint it reaches, m.
  std::vector<uint64_t> chains;   // For each link, a bit for each degree of freedom that moves it.
};

// The most points that may be about to touch.
inline constexpr size_t kMostNearPoints = 48;

// A point of contact that has pushed.
struct Touch {
  size_t pair;
  Vec3 position, normal, force;  // The normal points from a to b, and the force is on b.
};

// The forces of an axis's constraints in the last kick.
struct AxisForces {
  double lower = 0, upper = 0, friction = 0, spring = 0, actuator = 0;
};

struct LaneState {
  struct Progress {
    double free_step = HUGE_VAL;  // The next one to try, s.
    int64_t substeps = 0;         // Since step 0.
    double calm_time = HUGE_VAL;  // Since a contact or a limit last pushed, s.
  };

  Coordinates coordinates;
  std::vector<double> accelerations;
  std::vector<AxisInput<double>> inputs;
  std::vector<AxisForces> forces;   // For each axis, and then for each mimic, whose force is in `spring`.
  std::vector<Touch> touches;       // At the end of the last step.
  std::vector<Touch> mean_touches;  // Throughout it, with their mean forces.
  std::vector<Impulse>
      pushes;  // By body, the force and the torque in the next step. It is empty if all are 0.
  std::vector<Impulse> last_pushes;  // Those of the last step.
  Progress progress;
};

}  // namespace orrery::rigid
