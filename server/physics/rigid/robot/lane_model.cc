#include "server/physics/rigid/robot/lane_model.h"

#include "server/physics/geometry/distance.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/direct/contacts.h"
#include "server/physics/rigid/robot/lanes/stepper.h"
#include "server/physics/rigid/robot/tuning.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

// The longest step, and the shortest kick that is worth taking, s.
constexpr double kLongestLaneStep = 1, kShortestKick = 2e-4;

// An actuator with at least this limit has none.
constexpr double kNoEffortLimit = 1e17;

void AddInertia(double mass, const Vec3& r, std::array<double, 6>& inertia) {
  const std::array<double, 6> own = {r.y * r.y + r.z * r.z,
                                     r.x * r.x + r.z * r.z,
                                     r.x * r.x + r.y * r.y,
                                     -r.x * r.y,
                                     -r.x * r.z,
                                     -r.y * r.z};
  for (size_t i = 0; i < own.size(); ++i) inertia[i] += mass * own[i];
}

// An inertia is xx, yy, zz, xy, xz, yz. Rounding may have left a thin rod's not quite positive.
std::array<double, 6> RootOf(const std::array<double, 6>& inertia) {
  const auto& [xx, yy, zz, xy, xz, yz] = inertia;
  const double least = 1e-15 * (xx + yy + zz);
  const double first = std::sqrt(std::max(xx, least)), yx = xy / first, zx = xz / first;
  const double second = std::sqrt(std::max(yy - yx * yx, least)), zy = (yz - yx * zx) / second;
  return {first, yx, zx, second, zy, std::sqrt(std::max(zz - zx * zx - zy * zy, least))};
}

AxisGains<double> GainsOf(const Properties::OfJoint& joint) {
  return {joint.armature, joint.stiffness,          joint.damping,
          joint.friction, joint.actuator_stiffness, joint.actuator_damping};
}

bool FitsLanes(const Joint& joint) {
  const Drive& drive = joint.drives[0];
  if (joint.kind == JointKind::kDrivenBall)
    return drive.stiffness + drive.friction == 0 && drive.upper >= kUnlimited &&
           joint.drives[3].upper >= kUnlimited;
  return joint.motor.is_actuator != 0 || joint.motor.has_force == 0;
}

bool FitsLanes(const Body& body) {
  return body.motion != Motion::kKinematic && body.restitution == 0 && body.rolling == 0;
}

LaneModel::Axis AxisOf(const Joint& joint, std::vector<LaneModel::Term> terms, double size) {
  const Drive& drive = joint.drives[0];
  const bool has_actuator = joint.motor.is_actuator != 0;
  return {.terms = std::move(terms),
          .lower = drive.lower,
          .upper = drive.upper,
          .rest = drive.rest,
          .max_effort = has_actuator ? joint.motor.force : 0,
          .has_actuator_row = has_actuator && joint.motor.force < kNoEffortLimit,
          .size = size};
}

LaneModel::Piece PieceOf(const Convex& convex, uint32_t body, uint32_t link, const Pose& pose) {
  const Vec3& half = convex.half;
  const int longest = convex.kind != ConvexKind::kBox && convex.kind != ConvexKind::kHull ? 2
                      : half.x > std::max(half.y, half.z)                                 ? 0
                      : half.y > half.z                                                   ? 1
                                                                                          : 2;
  Vec3 across = half;
  across[longest] = 0;
  const Mat3 axes = pose.rotation.Normalized().Matrix();
  return {.convex = &convex,
          .body = body,
          .link = link,
          .position = pose.position,
          .axes = axes,
          .direction = axes[longest],
          .half_length = half[longest],
          .radius = convex.radius + (convex.kind == ConvexKind::kCylinder ? half.x : Norm(across)),
          .reach = convex.core_reach + convex.radius,
          .core_reach = convex.core_reach};
}

class LaneModelBuilder {
 public:
  LaneModelBuilder(const RigidSolver& bodies, LaneModel& lanes)
      : bodies_(bodies), model_(bodies.model()), skeleton_(lanes.skeleton), lanes_(lanes) {}

  void AddLinks() {
    lanes_.rests = RestsOf(skeleton_, nullptr);
    lanes_.lengths.assign(skeleton_.links.size(), 0);
    const auto extend = [&](uint32_t link, double length) {
      lanes_.lengths[link] = std::max(lanes_.lengths[link], length);
    };
    for (const Skeleton::Member& member : skeleton_.members) {
      const Body& body = *bodies_.FindBody(member.body);
      if (body.mass <= kLeastMass) continue;
      extend(member.link, Norm(member.pose.position) + body.reach);
      if (model_.medium.Drags())
        lanes_.dragged.push_back({skeleton_.MemberOf(member.body), member.link, member.pose.position,
                                  member.pose.rotation.Matrix(), Drag(model_.medium, member.moments)});
    }
    lanes_.wind = model_.medium.wind;
    for (const Skeleton::Link& link : skeleton_.links) {
      if (link.parent != kNone) extend(link.parent, Norm(link.rest.position));
      const uint64_t own = ((uint64_t{1} << DegreesOfFreedom(link.type)) - 1) << link.first_dof % 64;
      lanes_.chains.push_back(own | (link.parent != kNone ? lanes_.chains[link.parent] : 0));
    }
  }

  void AddAxes() {
    lanes_.axes.resize(skeleton_.dofs.size());
    for (const Skeleton::Link& link : skeleton_.links) {
      if (DegreesOfFreedom(link.type) != 1) continue;
      const Joint& joint = model_.joints[skeleton_.members[link.member].joint];
      lanes_.axes[link.first_dof] = AxisOf(joint, {TermOf(joint.id, 1)}, SizeOf(joint));
      if (joint.leader != kNone)
        lanes_.mimics.push_back(
            {{TermOf(joint.id, 1), TermOf(joint.leader, -joint.multiplier)}, joint.offset, SizeOf(joint)});
    }
    for (const Tendon& tendon : model_.tendons) {
      std::vector<LaneModel::Term> terms;
      double size = 0;
      for (const auto& [joint, coefficient] : tendon.terms) {
        terms.push_back(TermOf(joint, coefficient));
        size = std::max(size, std::abs(coefficient) * SizeOf(model_.joints[joint]));
      }
      const Joint& own = tendon.axis;
      lanes_.axes.push_back(AxisOf(own, std::move(terms), size > 0 ? size : 1));
      lanes_.axes.back().has_actuator_row = own.motor.is_actuator != 0;
    }
    for (uint32_t axis = 0; axis < lanes_.axes.size(); ++axis) {
      if (lanes_.axes[axis].lower > -kUnlimited || lanes_.axes[axis].upper < kUnlimited)
        lanes_.limited.push_back(axis);
    }
  }

  // Returns false if the lanes cannot find their contacts.
  bool AddPairs() {
    std::vector<uint32_t> places(model_.pieces.size(), kNone), fixed, loose;
    for (uint32_t first = 0; first < places.size(); ++first) {
      for (uint32_t second = 0; second < first; ++second) {
        YieldPoint(50);
        if (!bodies_.CanCollide(first, second)) continue;
        const bool leads = ConvexOf(first).kind > ConvexOf(second).kind;
        const uint32_t a = leads ? first : second, b = leads ? second : first;
        if (ConvexOf(a).kind == ConvexKind::kTriangle || lanes_.pairs.size() == kMostLanePairs) return false;
        double size = HUGE_VAL;
        for (const uint32_t piece : {a, b}) {
          if (BodyOf(piece).is_dynamic()) size = std::min(size, BodyOf(piece).size);
          if (places[piece] != kNone) continue;
          places[piece] = AddPiece(piece);
          if (!BodyOf(piece).is_dynamic()) {
            fixed.push_back(piece);
            continue;
          }
          lanes_.least_reach = std::min(lanes_.least_reach, BodyOf(piece).reach);
          if (model_.mechanisms->TreeOf(model_.pieces[piece].body) == nullptr) loose.push_back(piece);
        }
        if (lanes_.pieces[places[a]].link != lanes_.pieces[places[b]].link)
          lanes_.pairs.push_back(
              {places[a], places[b], size, model_.FrictionLawOf(model_.pieces[a], model_.pieces[b])});
      }
    }
    for (const LaneModel::Pair& pair : lanes_.pairs) {
      for (const uint32_t piece : {pair.a, pair.b})
        lanes_.pieces[piece].size = std::max(lanes_.pieces[piece].size, pair.size / 2);
    }
    const auto others = std::ranges::stable_partition(lanes_.pairs, [&](const LaneModel::Pair& pair) {
      return lanes_.pieces[pair.a].convex->kind == ConvexKind::kWall;
    });
    lanes_.wall_pairs = static_cast<uint32_t>(lanes_.pairs.size() - others.size());
    return !HasSeams(fixed) && !HasSeams(loose);
  }

 private:
  const Convex& ConvexOf(uint32_t piece) const { return *model_.pieces[piece].placed.convex; }
  const Body& BodyOf(uint32_t piece) const { return model_.bodies[model_.pieces[piece].body]; }

  LaneModel::Term TermOf(uint32_t joint, double coefficient) const {
    const Skeleton::Link& link = skeleton_.LinkOf({false, joint});
    return {link.first_dof, link.first_position, coefficient};
  }

  double SizeOf(const Joint& joint) const {
    if (joint.kind == JointKind::kHinge) return 1;
    const uint32_t link = skeleton_.members[skeleton_.MemberAt(joint.id)].link;
    return lanes_.lengths[lanes_.lengths[link] > 0 ? link : skeleton_.links[link].origin] + 1e-3;
  }

  uint32_t AddPiece(uint32_t piece) {
    const Body& body = BodyOf(piece);
    const Skeleton::Member* const member =
        body.is_dynamic() ? &skeleton_.members[skeleton_.MemberOf(body.id)] : nullptr;
    lanes_.pieces.push_back(PieceOf(ConvexOf(piece), body.id, member != nullptr ? member->link : kNone,
                                    (member != nullptr ? member->pose : body.pose) * ConvexOf(piece).pose));
    return static_cast<uint32_t>(lanes_.pieces.size() - 1);
  }

  // Whether some of these pieces meet with flat faces, so that an edge may lie between two flush surfaces.
  // Only the general solver drops such edges. A piece that stands out of a wall has none with it.
  bool HasSeams(std::span<const uint32_t> pieces) const {
    for (const uint32_t first : pieces) {
      for (const uint32_t second : pieces) {
        YieldPoint(1000);
        const PlacedConvex &a = model_.pieces[first].placed, &b = model_.pieces[second].placed;
        if (std::pair(a.convex->kind, first) <= std::pair(b.convex->kind, second) || b.convex->radius > 0 ||
            b.convex->kind == ConvexKind::kWall)
          continue;
        const double gap = a.convex->kind == ConvexKind::kWall
                               ? std::abs(Dot(b.Support(a.axes[2]) - a.position, a.axes[2]))
                               : SeparationOf(a, b).distance;
        if (gap < kLaneTuning.slop * b.convex->inner) return true;
      }
    }
    return false;
  }

  const RigidSolver& bodies_;
  const Model& model_;
  const Skeleton& skeleton_;
  LaneModel& lanes_;
};

// Sets the inertia along each axis, from the inverse of the mass matrix.
void FindInertias(const LaneModel& lanes, Parameters& parameters) {
  const size_t count = lanes.skeleton.dofs.size();
  const std::vector<double> inverse =
      FindInverseMassMatrix(lanes.skeleton, lanes.rests, parameters, lanes.skeleton.start);
  for (size_t axis = 0; axis < lanes.axes.size(); ++axis) {
    double mobility = axis < count ? inverse[axis * count + axis] : 0;
    for (size_t i = 0; axis >= count && i < lanes.axes[axis].terms.size(); ++i) {
      const LaneModel::Term& own = lanes.axes[axis].terms[i];
      for (const LaneModel::Term& other : lanes.axes[axis].terms)
        mobility += own.coefficient * other.coefficient * inverse[own.dof * count + other.dof];
    }
    AxisGains<double>& gains = parameters.gains[axis];
    const double stiffness = std::max(gains.stiffness + gains.actuator_stiffness, 1e-100),
                 damping = std::max(gains.damping + gains.actuator_damping, 1e-100);
    gains.inertia = 1 / std::max(mobility, 1e-100);
    gains.inertia_over_damping = gains.inertia / damping;
    gains.inertia_over_stiffness = gains.inertia / stiffness;
    gains.damping_over_stiffness = damping / stiffness;
  }
}

// A kick resolves the springs that ring, and the swinging of each link under the whole scene's weight.
void FindLongestKick(const LaneModel& lanes, Parameters& parameters) {
  const double weight = parameters.total_mass * Norm(parameters.properties.gravity);
  double square_rate = 0, decay_rate = 0;
  parameters.is_always_kicked = !lanes.mimics.empty();
  for (size_t axis = 0; axis < lanes.axes.size(); ++axis) {
    AxisGains<double>& gains = parameters.gains[axis];
    const double spring = 1 / gains.inertia_over_stiffness, decay = 1 / gains.inertia_over_damping;
    const bool is_followed = spring <= math::Squared(kTuning.max_spring_rate);
    if (is_followed && decay * decay < spring) square_rate = std::max(square_rate, spring);
    if (!is_followed || gains.friction > 0) parameters.is_always_kicked = true;
    decay_rate = std::max(decay_rate, decay);
    if (axis >= lanes.skeleton.dofs.size() || !lanes.skeleton.dofs[axis].turns) continue;
    gains.swing = lanes.lengths[lanes.skeleton.dofs[axis].link] / gains.inertia /
                  (1 + decay * kLaneTuning.longest_kick);
    square_rate = std::max(
        square_rate, math::Squared(kLaneTuning.max_phase / kLaneTuning.max_swing) * weight * gains.swing);
  }
  for (const LaneModel::Dragged& body : lanes.dragged) {
    const Skeleton::Member& member = lanes.skeleton.members[body.member];
    const double mass = parameters.properties.bodies[member.body].mass;
    square_rate = std::max(square_rate, math::Squared(body.drag.DecayRate(mass, member.moments, {}, {})));
  }
  parameters.longest_kick = std::min(
      {kLaneTuning.longest_kick, ReferenceSubstep(2 * lanes.least_reach, parameters.properties.gravity),
       kLaneTuning.max_phase / std::sqrt(square_rate), lanes.dt / lanes.least_substeps});
  // The classical Runge-Kutta method is stable for up to 2.78 decay times.
  if (decay_rate * parameters.longest_kick > 2 * 2.78) parameters.is_always_kicked = true;
}

}  // namespace

std::vector<LinkRest> RestsOf(const Skeleton& skeleton, const RigidSolver* bodies) {
  std::vector<LinkRest> rests;
  for (const Skeleton::Link& link : skeleton.links) {
    const Pose pose = link.parent != kNone ? link.rest : BaseOf(link, bodies).pose * link.rest;
    rests.push_back({pose.position, pose.rotation.Matrix()});
  }
  return rests;
}

Parameters ParametersOf(const Skeleton& skeleton, Properties properties) {
  Parameters own{.properties = std::move(properties)};
  const auto mass_of = [&](const Skeleton::Member& member) {
    const Properties::OfBody* const body = own.properties.FindBody(member.body);
    return body != nullptr ? body->mass : kLeastMass;
  };
  own.masses.resize(skeleton.links.size());
  std::vector<Vec3> moments(skeleton.links.size());
  std::vector<std::array<double, 6>> inertias(skeleton.links.size());
  for (const Skeleton::Member& member : skeleton.members) {
    YieldPoint(30);
    own.masses[member.link].mass += mass_of(member);
    own.total_mass += mass_of(member);
    moments[member.link] += mass_of(member) * member.pose.position;
  }
  for (const Skeleton::Member& member : skeleton.members) {
    YieldPoint(100);
    LinkMass<double>& link = own.masses[member.link];
    const Vec3 center = moments[member.link] / link.mass;
    Put(center, link.center, 0);
    std::array<double, 6>& inertia = inertias[member.link];
    AddInertia(mass_of(member), member.pose.position - center, inertia);
    const Mat3 axes = member.pose.rotation.Matrix();
    const Vec3& m = member.moments;
    for (int i = 0; i < 3; ++i)
      AddInertia(mass_of(member) * ((m.x + m.y + m.z) / 2 - m[i]), axes[i], inertia);
  }
  for (size_t i = 0; i < inertias.size(); ++i) own.masses[i].root = RootOf(inertias[i]);
  // A frame that carries a link needs no mass of its own, and costs less with none.
  for (const Skeleton::Link& link : skeleton.links) {
    if (link.parent != kNone && own.masses[link.parent].mass <= kLeastMass) own.masses[link.parent] = {};
  }
  own.gains.resize(skeleton.dofs.size());
  for (size_t dof = 0; dof < skeleton.dofs.size(); ++dof) {
    const uint32_t id = skeleton.members[skeleton.links[skeleton.dofs[dof].link].member].joint;
    if (const Properties::OfJoint* const joint = own.properties.FindJoint(id); joint != nullptr)
      own.gains[dof] = GainsOf(*joint);
  }
  return own;
}

std::unique_ptr<LaneModel> LaneModel::Make(const Skeleton& skeleton, const RigidSolver& bodies,
                                           const RigidDef& def) {
  const Model& model = bodies.model();
  const auto fits = [](const auto& part) { return FitsLanes(part); };
  if (!skeleton.is_whole || skeleton.dofs.empty() || skeleton.dofs.size() > kMostLaneDofs ||
      def.bodies.size() > kMostLaneBodies || model.pieces.size() > kMostLanePieces ||
      model.tendons.size() > kMostLaneTendons || def.dt > kLongestLaneStep ||
      !std::ranges::all_of(model.bodies, fits) || !std::ranges::all_of(model.joints, fits))
    return nullptr;
  auto lanes = std::make_unique<LaneModel>(LaneModel{skeleton, def.dt, std::max(def.rules.substeps, 1)});
  LaneModelBuilder builder(bodies, *lanes);
  builder.AddLinks();
  builder.AddAxes();
  return builder.AddPairs() ? std::move(lanes) : nullptr;
}

std::shared_ptr<const Parameters> LaneModel::Prepare(Properties properties) const {
  auto own = std::make_shared<Parameters>(ParametersOf(skeleton, std::move(properties)));
  for (const Properties::OfJoint& tendon :
       std::span(own->properties.joints).last(axes.size() - skeleton.dofs.size()))
    own->gains.push_back(GainsOf(tendon));
  own->frictions.reserve(pairs.size());
  for (const Pair& pair : pairs) {
    const auto friction_of = [&](uint32_t piece, double first) {
      return pieces[piece].body == kNone ? first : own->properties.bodies[pieces[piece].body].friction;
    };
    own->frictions.push_back(own->properties.friction_scale *
                             pair.friction.For(friction_of(pair.a, pair.friction.first_a),
                                               friction_of(pair.b, pair.friction.first_b)));
  }
  FindInertias(*this, *own);
  FindLongestKick(*this, *own);
  if (const double gravity = Norm(own->properties.gravity); gravity > 0)
    own->largest_size = std::max(
        kLaneTuning.fall_tolerance * gravity * kLaneTuning.longest_kick / kLaneTuning.rate_tolerance, 0.1);
  return own->longest_kick >= std::min(kShortestKick, dt / least_substeps) ? own : nullptr;
}

}  // namespace orrery::rigid
