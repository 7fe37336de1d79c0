// The equation of motion of a skeleton (Featherstone 2008): bias forces by the recursive Newton-Euler
// algorithm, the mass matrix by composite rigid bodies, and its factors L^T D L, which have no fill-in.
//
// Spatial vectors are in the world's axes, about the position of the first real link of their tree. So no
// matrix is ever moved, and no digits are lost far from the world's origin.
#if defined(ORRERY_ROBOT_TREE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ROBOT_TREE_INL_H
#undef ORRERY_ROBOT_TREE_INL_H
#else
#define ORRERY_ROBOT_TREE_INL_H
#endif

#include "server/physics/rigid/robot/lane_model.h"
#include "server/physics/rigid/robot/lanes/numbers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {

// A motion, or a torque and a force.
template <typename R>
struct Spatial {
  static HWY_INLINE Spatial Zero() { return {Vector<R>::Zero(), Vector<R>::Zero()}; }
  HWY_INLINE Spatial operator+(const Spatial& b) const { return {angular + b.angular, linear + b.linear}; }
  HWY_INLINE Spatial Plus(R s, const Spatial& b) const {
    return {MulAdd(s, b.angular, angular), MulAdd(s, b.linear, linear)};
  }
  HWY_INLINE R Times(const Spatial& b) const { return Dot(angular, b.angular) + Dot(linear, b.linear); }

  // For a motion, that of the point at `arm`.
  HWY_INLINE Vector<R> At(const Vector<R>& arm) const { return CrossAdd(angular, arm, linear); }

  Vector<R> angular, linear;
};

template <typename R>
struct SpatialInertia {
  HWY_INLINE Spatial<R> operator*(const Spatial<R>& motion) const {
    return {CrossAdd(moment, motion.linear, rotational * motion.angular),
            CrossAdd(motion.angular, moment, mass * motion.linear)};
  }

  R mass;
  Vector<R> moment;
  Symmetric<R> rotational;
};

template <typename R>
class TreeLanes {
 public:
  using V = Vector<R>;

  struct Link {
    Matrix<R> axes;
    V position;
    Spatial<R> velocity;
    Spatial<R> bias;  // Its acceleration if all joints kept their speeds.
  };

  TreeLanes(const Skeleton& skeleton, std::span<const LinkRest> rests, LaneScratch& scratch)
      : skeleton(skeleton),
        count(static_cast<uint32_t>(skeleton.dofs.size())),
        masses(scratch.TakeZeros<LinkMass<R>>(rests.size())),
        links(scratch.Take<Link>(rests.size())),
        motions(scratch.Take<Spatial<R>>(count)),
        loads(scratch.Take<Spatial<R>>(rests.size())),
        matrix(scratch.Take<R>(skeleton.entries.size())),
        inverse_pivots(scratch.Take<R>(count)),
        rests_(rests),
        inertias_(scratch.Take<SpatialInertia<R>>(rests.size())) {}

  HWY_INLINE const V& OriginOf(uint32_t link) const { return links[skeleton.links[link].origin].position; }
  HWY_INLINE R& Diagonal(uint32_t dof) {
    return matrix[skeleton.dofs[dof].first_entry + skeleton.dofs[dof].depth];
  }

  // The sines come first, since those do not have to wait for each other. They are kept in the positions
  // meanwhile.
  HWY_NOINLINE void FindPoses(const R* q) {
    for (size_t i = 0; i < rests_.size(); ++i) {
      if (skeleton.links[i].type == JointType::kHinge)
        std::tie(links[i].position.x, links[i].position.y) =
            CosineAndSine(q[skeleton.links[i].first_position]);
    }
    for (size_t i = 0; i < rests_.size(); ++i) {
      const Skeleton::Link& joint = skeleton.links[i];
      const R* const own = q + joint.first_position;
      Link& link = links[i];
      if (joint.type == JointType::kFree) {
        link.position = VectorFrom(own);
        link.axes = Rotation<R>{own[3], VectorFrom(own + 4)}.Axes();
        continue;
      }
      const LinkRest& rest = rests_[i];
      V position = Broadcast<R>(rest.position);
      Matrix<R> axes = {Broadcast<R>(rest.axes[0]), Broadcast<R>(rest.axes[1]), Broadcast<R>(rest.axes[2])};
      if (joint.parent != kNone) {
        const Link& parent = links[joint.parent];
        position = parent.position + parent.axes * position;
        axes = Product(parent.axes, rest.axes);
      }
      if (joint.type == JointType::kHinge) {
        const R cosine = link.position.x, sine = link.position.y;
        axes = {MulAdd(cosine, axes.x, sine * axes.y), NegMulAdd(sine, axes.x, cosine * axes.y), axes.z};
      } else if (joint.type == JointType::kSlider) {
        position = MulAdd(own[0], axes.z, position);
      } else if (joint.type == JointType::kBall) {
        const Matrix<R> turn = Rotation<R>{own[0], VectorFrom(own + 1)}.Axes();
        axes = {axes * turn.x, axes * turn.y, axes * turn.z};
      }
      link.position = position;
      link.axes = axes;
    }
  }

  // Sets the links' motions, and in `loads` the forces that those and gravity call for. Returns the square of
  // the fastest spin.
  HWY_NOINLINE R FindMotions(const R* v) {
    R fastest = R::Of(0);
    for (uint32_t i = 0; i < rests_.size(); ++i) {
      const Skeleton::Link& joint = skeleton.links[i];
      Link& link = links[i];
      const V anchor = link.position - OriginOf(i);
      Spatial<R> velocity = joint.parent != kNone ? links[joint.parent].velocity : Spatial<R>::Zero(),
                 bias = joint.parent != kNone ? links[joint.parent].bias : Spatial<R>::Zero();
      uint32_t dof = joint.first_dof;
      if (joint.type == JointType::kFree) {
        for (int axis = 0; axis < 3; ++axis) motions[dof + axis] = {V::Zero(), Broadcast<R>(Mat3()[axis])};
        velocity.linear = VectorFrom(v + dof);
        dof += 3;
      }
      if (joint.type == JointType::kSlider) {
        motions[dof] = {V::Zero(), link.axes.z};
        const V slide = v[dof] * link.axes.z;
        bias.linear = CrossAdd(velocity.angular, slide, bias.linear);
        velocity.linear = velocity.linear + slide;
      } else if (joint.type != JointType::kWeld) {
        const bool is_hinge = joint.type == JointType::kHinge;
        motions[is_hinge ? dof : dof + 2] = {link.axes.z, Cross(anchor, link.axes.z)};
        if (!is_hinge) {
          motions[dof] = {link.axes.x, Cross(anchor, link.axes.x)};
          motions[dof + 1] = {link.axes.y, Cross(anchor, link.axes.y)};
        }
        const V spin = is_hinge ? v[dof] * link.axes.z : link.axes * VectorFrom(v + dof),
                sweep = Cross(anchor, spin);
        bias = {CrossAdd(velocity.angular, spin, bias.angular),
                CrossAdd(velocity.angular, sweep, CrossAdd(velocity.linear, spin, bias.linear))};
        velocity = velocity + Spatial<R>{spin, sweep};
      }
      link.velocity = velocity;
      link.bias = bias;
      fastest = Max(fastest, Dot(velocity.angular, velocity.angular));

      if (!(masses[i].mass > R::Of(0)).Any()) {
        const R zero = R::Of(0);
        inertias_[i] = {zero, V::Zero(), {zero, zero, zero, zero, zero, zero}};
        loads[i] = Spatial<R>::Zero();
        continue;
      }
      FindLoad(i, anchor);
    }
    return fastest;
  }

  // Sums the loads and the inertias towards the roots. It sets the matrix, and the generalised forces that
  // the loads leave to accelerate the links.
  HWY_NOINLINE void FindEquation(R* forces) {
    for (size_t i = rests_.size(); i-- > 0;) {
      const Skeleton::Link& joint = skeleton.links[i];
      const SpatialInertia<R> inertia = inertias_[i];
      const Spatial<R> load = loads[i];
      for (uint32_t dof = joint.first_dof; dof < joint.first_dof + DegreesOfFreedom(joint.type); ++dof) {
        forces[dof] = -motions[dof].Times(load);
        const Spatial<R> unit = inertia * motions[dof];
        R* entry = matrix + skeleton.dofs[dof].first_entry;
        for (const uint32_t above : skeleton.ChainOf(dof)) *entry++ = motions[above].Times(unit);
      }
      if (joint.parent == kNone) continue;
      SpatialInertia<R>& sum = inertias_[joint.parent];
      sum = {sum.mass + inertia.mass, sum.moment + inertia.moment, sum.rotational + inertia.rotational};
      loads[joint.parent] = loads[joint.parent] + load;
    }
  }

  // Where the axes of a gimbal line up, a pivot is only rounding. It is kept above that.
  HWY_NOINLINE void Factor() {
    for (uint32_t dof = count; dof-- > 0;) least_pivots_[dof] = R::Of(1e-10) * Diagonal(dof);
    for (uint32_t dof = count; dof-- > 0;) {
      const uint32_t first = skeleton.dofs[dof].first_entry, depth = skeleton.dofs[dof].depth;
      R* const row = matrix + first;
      const R inverse = R::Of(1) / Max(row[depth], least_pivots_[dof]);
      inverse_pivots[dof] = inverse;
      for (uint32_t place = depth; place-- > 0;) {
        R* const above = matrix + skeleton.dofs[skeleton.entries[first + place]].first_entry;
        const R factor = row[place] * inverse;
        for (uint32_t i = 0; i <= place; ++i) above[i] = NegMulAdd(factor, row[i], above[i]);
        row[place] = factor;
      }
    }
  }

  // x = L^-T x. The bits of `support` are the entries that may not be 0, with all that are above them.
  // It does so for kVectors that follow each other.
  template <size_t kVectors = 1>
  HWY_INLINE void SolveInward(R* HWY_RESTRICT x, uint64_t support) const {
    const size_t stride = count;
    const Skeleton::Dof* const dofs = skeleton.dofs.data();
    const uint32_t* const columns = skeleton.entries.data();
    const R* const HWY_RESTRICT factors = matrix;
    while (support != 0) {
      const auto dof = static_cast<uint32_t>(std::bit_width(support) - 1);
      support ^= uint64_t{1} << dof;
      const size_t first = dofs[dof].first_entry;
      std::array<R, kVectors> own;
#pragma GCC unroll 3
      for (size_t i = 0; i < kVectors; ++i) own[i] = x[i * stride + dof];
      for (size_t entry = first + dofs[dof].depth; entry-- > first;) {
        R* const above = x + columns[entry];
        const R factor = factors[entry];
#pragma GCC unroll 3
        for (size_t i = 0; i < kVectors; ++i)
          above[i * stride] = NegMulAdd(factor, own[i], above[i * stride]);
      }
    }
  }

  // x = L^-1 D^-1 x.
  HWY_NOINLINE void SolveOutward(R* x) const {
    for (uint32_t dof = 0; dof < count; ++dof) {
      const uint32_t first = skeleton.dofs[dof].first_entry;
      R own = x[dof] * inverse_pivots[dof];
      for (uint32_t entry = first; entry < first + skeleton.dofs[dof].depth; ++entry)
        own = NegMulAdd(matrix[entry], x[skeleton.entries[entry]], own);
      x[dof] = own;
    }
  }

  // x = M^-1 x.
  HWY_NOINLINE void Solve(R* x) const {
    SolveInward(x, ~uint64_t{0} >> (64 - count));
    SolveOutward(x);
  }

  const Skeleton& skeleton;
  const uint32_t count;  // Of the degrees of freedom. Only up to kMostLaneDofs can be solved for.
  V gravity = V::Zero();
  LinkMass<R>* const masses;
  Link* const links;
  Spatial<R>* const motions;  // For each degree of freedom, at unit speed.
  Spatial<R>* const loads;
  R* const matrix;  // In the order of the skeleton's entries.
  R* const inverse_pivots;

 private:
  // By Newton's and Euler's laws at the link's centre of mass.
  HWY_INLINE void FindLoad(uint32_t index, const V& anchor) {
    const Link& link = links[index];
    const LinkMass<R>& own = masses[index];
    const Matrix<R>& axes = link.axes;
    const auto& [xx, yx, zx, yy, zy, zz] = own.root;
    const V first = axes * V{xx, yx, zx}, second = MulAdd(yy, axes.y, zy * axes.z), third = zz * axes.z;
    const Symmetric<R> central = Symmetric<R>{third.x * third.x, third.y * third.y, third.z * third.z,
                                              third.x * third.y, third.x * third.z, third.y * third.z}
                                     .PlusOuter(second, second)
                                     .PlusOuter(first, first);
    const V& spin = link.velocity.angular;
    const V torque = CrossAdd(spin, central * spin, central * link.bias.angular);
    const V center =
        MulAdd(own.center[0], axes.x, MulAdd(own.center[1], axes.y, MulAdd(own.center[2], axes.z, anchor)));
    const V moment = own.mass * center;
    const R diagonal = Dot(moment, center);
    inertias_[index] = {own.mass, moment,
                        Symmetric<R>{central.xx + diagonal, central.yy + diagonal, central.zz + diagonal,
                                     central.xy, central.xz, central.yz}
                            .PlusOuter(-moment, center)};
    const V force = own.mass * (CrossAdd(spin, link.velocity.At(center), link.bias.At(center)) - gravity);
    loads[index] = {CrossAdd(center, force, torque), force};
  }

  const std::span<const LinkRest> rests_;
  SpatialInertia<R>* const inertias_;
  std::array<R, kMostLaneDofs> least_pivots_;
};

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
