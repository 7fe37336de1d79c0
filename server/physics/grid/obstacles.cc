#include "server/physics/grid/obstacles.h"

#include <algorithm>

#include "server/physics/grid/tuning.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/shown_bodies.h"

namespace orrery::grid {
namespace {

bool IsMoving(const Collider& collider) { return collider.motion.IsMoving(); }

bool IsSame(const Collider& a, const Collider& b, double slack) {
  const ColliderMotion &m = a.motion, &n = b.motion;
  const double turn = 2 * Norm((m.pose.rotation * n.pose.rotation.Inverse()).v);
  return a.id == b.id && (a.is_steered || Square(m.velocity - n.velocity) + Square(m.spin - n.spin) == 0) &&
         Norm(m.pose.position - n.pose.position) + turn * a.reach < slack;
}

// Half the sides of a box about its centre that holds it, along its own axes.
Vec3 HalfSides(const Solid& solid) {
  Vec3 half;
  for (size_t index = 0; index < solid.pieces(); ++index) {
    YieldPoint(50);
    const Solid::Piece piece = solid.PieceAt(index);
    half = Max(half, Abs(piece.pose.position) + BoxReach(piece.pose.rotation.Matrix(), piece.half));
  }
  return half;
}

}  // namespace

bool Obstacles::SetColliders(std::span<Collider> colliders, Executor& executor) {
  const bool is_same =
      std::equal(colliders.begin(), colliders.end(), colliders_.begin(), colliders_.end(),
                 [&](const Collider& a, const Collider& b) { return IsSame(a, b, 1e-3 * space_.finest); });
  lent_ = colliders;
  colliders_.assign(colliders.begin(), colliders.end());
  if (is_same) return false;

  FindFootprints(executor);
  inertias_.clear();
  for (const Collider& body : colliders_) inertias_.push_back({body.motion.velocity, body.motion.spin});
  ClearImpulses();
  ClearCounts();
  deferred_ = counts_;
  return true;
}

bool Obstacles::FindFootprints(Executor& executor) {
  printed_ = MotionsOf(colliders_);
  return footprints_.Find(colliders_, executor);
}

double Obstacles::Pace(double duration) const {
  const Vec3 low = space_.Place({0, 0, 0}, kCenters), high = space_.Place(space_.n, kCenters);
  double most = 0;
  for (const Collider& collider : colliders_) {
    const auto& [pose, velocity, spin] = collider.motion;
    const double gap = Norm(pose.position - Max(low, Min(pose.position, high)));
    if (gap > collider.reach + duration * Norm(velocity) + Norm(space_.cell)) continue;
    most = std::max(most, (Norm(velocity) + Norm(spin) * collider.reach) / space_.finest);
  }
  return most;
}

void Obstacles::ForMovingCells(absl::FunctionRef<void(const Index3&)> visit) const {
  for (const ClosedRun& run : footprints_.runs[0]) {
    YieldPoint(50 + 50 * run.count);
    if (!IsMoving(colliders_[run.body])) continue;
    Index3 cell = space_.IndexOf(run.at);
    for (const int end = std::min(cell[0] + run.count, space_.n[0]); cell[0] < end; ++cell[0]) {
      if (footprints_.IsSolid(cell)) visit(cell);
    }
  }
}

// So a cell that a body uncovers starts with about the value of its neighbours.
void Obstacles::Extend(float* field) const {
  ForMovingCells([&](const Index3& cell) {
    float sum = 0, count = 0;
    for (int way = 0; way < 6; ++way) {
      Index3 next = cell;
      const int index = next[way / 2] += way % 2 == 0 ? -1 : 1;
      if (index < 0 || index >= space_.n[way / 2] || footprints_.IsSolid(next)) continue;
      sum += field[space_.At(next)];
      ++count;
    }
    if (count > 0) field[space_.At(cell)] = sum / count;
  });
}

void Obstacles::Empty(float* field) const {
  ForMovingCells([&](const Index3& cell) { field[space_.At(cell)] = 0; });
}

void Obstacles::CoverInflows(const Fields& velocity) const {
  for (int wall = 0; wall < 6; ++wall) {
    const int across = wall / 2, side = wall % 2;
    if (!space_.Moves(across) || space_.Wall(across, side) != WallKind::kInflow) continue;
    const ptrdiff_t outwards = (2 * side - 1) * space_.stride[across];
    for (int axis = 0; axis < 3; ++axis) {
      const Extent faces = space_.Faces(axis);
      const int edge = side == 0 ? faces.begin[across] : faces.end[across] - 1,
                layers = kGhosts + (axis == across ? 1 : 0);
      for (const ClosedRun& run : footprints_.runs[axis]) {
        YieldPoint(30 + run.count);
        Index3 face = space_.IndexOf(run.at);
        for (int i = 0; i < run.count; ++i, ++face[0]) {
          float* const own = velocity[axis] + run.at + i;
          for (int layer = 1; face[across] == edge && layer <= layers; ++layer) own[layer * outwards] = *own;
        }
      }
    }
  }
}

bool Obstacles::Move(double h, float* pressure, absl::FunctionRef<void()> refit, Executor& executor) {
  bool has_changed = false;
  for (size_t i = 0; i < colliders_.size(); ++i)
    has_changed |= IsMoving(colliders_[i]) || Square(inertias_[i].velocity) + Square(inertias_[i].spin) > 0;
  if (!has_changed) return false;

  Extend(pressure);
  for (Collider& collider : colliders_) collider.Drift(h);
  if (const std::vector<ColliderMotion> before = printed_; FindFootprints(executor)) {
    footprints_.SetSpeeds(before);
    counts_.swap(deferred_);
    refit();
    counts_.swap(deferred_);
    footprints_.SetSpeeds(printed_);
  }
  CountCargo(h);
  for (size_t i = 0; i < colliders_.size(); ++i) {
    inertias_[i].velocity = colliders_[i].motion.velocity;
    inertias_[i].spin = colliders_[i].motion.spin;
  }
  return true;
}

// The fluid answers to a body's acceleration a substep late, which would shake a light body to pieces. So the
// body is given more than the mass that it drags along, and is paid for that mass at its last acceleration
// (Schwarz, Kempe and Froehlich 2015, J. Comput. Phys. 281:591). The two cancel over time.
void Obstacles::Respond(size_t index, double h, const Vec3& gravity) {
  Collider& body = lent_[index];
  Inertia& last = inertias_[index];
  const Vec3 half = HalfSides(*body.solid) + space_.finest / 2 * Vec3{1, 1, 1};
  const double longest = std::max({half.x, half.y, half.z}),
               middle = half.x + half.y + half.z - longest - std::min({half.x, half.y, half.z});
  const double added = 3 * std::numbers::pi * density_ * longest * middle * middle;

  Impulse impulse = counts_[index];
  const Aabb domain = {space_.ToWorld(space_.origin), space_.Place(space_.n, kCenters)};
  if (Contains(domain, body.motion.pose.position)) impulse.linear -= h * density_ * body.volume * gravity;

  // The share of a change that the added mass holds back.
  const auto held = [](double ratio) { return ratio / (1 + ratio); };
  const Vec3 free = gravity + body.inverse_mass / h * impulse.linear;
  const Vec3 change = held(added * body.inverse_mass) * (last.acceleration - free);
  impulse.linear += h / body.inverse_mass * change;
  last.acceleration = free + change;

  const Quat& rotation = body.motion.pose.rotation;
  const Vec3 free_spin = body.SpinFrom(impulse.angular) / h;
  Vec3 own = rotation.Inverse() * (last.spin_acceleration - free_spin), moment;
  for (int axis = 0; axis < 3; ++axis) {
    own[axis] *= held(added * (Square(half) - half[axis] * half[axis]) / 3 * body.inverse_inertia[axis]);
    moment[axis] = h * own[axis] / body.inverse_inertia[axis];
  }
  impulse.angular += rotation * moment;
  last.spin_acceleration = free_spin + rotation * own;

  body.Push(impulse);
}

void Obstacles::Settle(double h, const Vec3& gravity) {
  YieldPoint(30 * colliders_.size());
  for (size_t i = 0; i < colliders_.size(); ++i) {
    lent_[i].motion = colliders_[i].motion;
    lent_[i].Kick(h);
  }
  for (size_t i = 0; i < colliders_.size(); ++i) {
    YieldPoint(200);
    const double crossed = h * colliders_[i].FastestSpeed() / space_.finest;
    const Impulse due = std::clamp(crossed, kTuning.least_deferred_share, 1.0) * deferred_[i];
    counts_[i] += due;
    deferred_[i] += -1 * due;
    impulses_[i] += counts_[i];
    colliders_[i].is_dynamic() ? Respond(i, h, gravity) : lent_[i].Push(counts_[i]);
  }
  ReviseConstraints(lent_);
  for (size_t i = 0; i < colliders_.size(); ++i) colliders_[i].motion = lent_[i].motion;
  ClearCounts();
}

// The fluid that a body holds goes round and speeds up with it. That is no force of the flow, and is given
// back.
void Obstacles::CountCargo(double h) {
  for (int axis = 0; axis < 3; ++axis) {
    for (const ClosedRun& run : footprints_.runs[axis]) {
      YieldPoint(50 + 5 * run.count);
      const ColliderMotion& motion = colliders_[run.body].motion;
      const Inertia& last = inertias_[run.body];
      const auto inward = [&](const Vec3& arm) {
        return space_.ToOwn(h * Cross(motion.spin, Cross(motion.spin, arm)) +
                            Cross(motion.spin - last.spin, arm))[axis];
      };
      const double first = space_.ToOwn(motion.velocity - last.velocity)[axis] +
                           inward(space_.Place(space_.IndexOf(run.at), axis) - motion.pose.position);
      const double slope = inward(space_.ToWorld({space_.cell.x, 0, 0})), n = run.count,
                   places = n * (n - 1) / 2;
      Count(run.body, axis, run.at, -(n * first + places * slope),
            -places * (first + slope * (2 * n - 1) / 3));
    }
  }
}

void Obstacles::Count(uint32_t body, int axis, ptrdiff_t at, double sum, double moment) {
  Vec3 own;
  own[axis] = -density_ * space_.cell_volume;
  const Vec3 unit = space_.ToWorld(own),
             arm = space_.Place(space_.IndexOf(at), axis) - colliders_[body].motion.pose.position;
  counts_[body].linear += sum * unit;
  counts_[body].angular += Cross(sum * arm + space_.ToWorld({moment * space_.cell.x, 0, 0}), unit);
}

void Obstacles::Hold(const Fields& velocity, bool counts) {
  for (int axis = 0; axis < 3; ++axis) {
    for (const ClosedRun& run : footprints_.runs[axis]) {
      YieldPoint(50 + 5 * run.count);
      float* const faces = velocity[axis] + run.at;
      double sum = 0, moment = 0;
      for (int i = 0; i < run.count; ++i) {
        const float speed = run.speed + run.slope * static_cast<float>(i);
        sum += speed - faces[i];
        moment += static_cast<double>(speed - faces[i]) * i;
        faces[i] = speed;
      }
      if (counts) Count(run.body, axis, run.at, sum, moment);
    }
  }
}

void Obstacles::FindDrag(const Fields& velocity, double viscosity) {
  for (int axis = 0; axis < 3; ++axis) {
    drag_[axis].clear();
    for (const ImmersedFace& immersed : footprints_.immersed_faces[axis]) {
      YieldPoint(30);
      const float* const face = velocity[axis] + immersed.at;
      float slip = std::abs(*face - immersed.speed);
      for (const ptrdiff_t step : space_.stride)
        slip =
            std::max({slip, std::abs(face[step] - immersed.speed), std::abs(face[-step] - immersed.speed)});
      const double rate =
          std::max(viscosity / space_.finest, slip / kTuning.max_cell_reynolds) / space_.finest;
      drag_[axis].push_back(static_cast<float>(immersed.grip * rate));
    }
  }
}

void Obstacles::Drag(const Fields& velocity, double h, bool counts) {
  for (int axis = 0; axis < 3; ++axis) {
    for (size_t i = 0; i < drag_[axis].size(); ++i) {
      YieldPoint(30);
      const ImmersedFace& immersed = footprints_.immersed_faces[axis][i];
      float& speed = velocity[axis][immersed.at];
      const double gain = (immersed.speed - speed) * (1 - 1 / (1 + h * drag_[axis][i]));
      speed += static_cast<float>(gain);
      if (counts) Count(immersed.body, axis, immersed.at, gain, 0);
    }
  }
}

void Obstacles::AddDrag(const Fields& velocity, double viscosity, double h, const Fields& change) const {
  const auto rate = static_cast<float>(h * viscosity / (space_.finest * space_.finest));
  for (int axis = 0; axis < 3; ++axis) {
    for (const ImmersedFace& immersed : footprints_.immersed_faces[axis]) {
      YieldPoint(30);
      change[axis][immersed.at] += rate * immersed.grip * (immersed.speed - velocity[axis][immersed.at]);
    }
  }
}

void Obstacles::CountSteady(const Fields& velocity, const Fields& free, double viscosity, double h) {
  Hold(free, true);
  const double rate = h * viscosity / (space_.finest * space_.finest);
  for (int axis = 0; axis < 3; ++axis) {
    for (const ImmersedFace& immersed : footprints_.immersed_faces[axis]) {
      YieldPoint(30);
      Count(immersed.body, axis, immersed.at,
            rate * immersed.grip * (immersed.speed - velocity[axis][immersed.at]), 0);
    }
  }
}

// The last SetColliders has given it the bodies as they are.
void Obstacles::HashState(StateHasher& hasher) const {
  hasher.Add(inertias_);
  hasher.Add(impulses_);
  hasher.Add(counts_);
  hasher.Add(deferred_);
  hasher.Add(printed_);
}

// Without caches, the footprints and the inertias stay as SetColliders has made them.
void Obstacles::VisitState(Archive& archive, bool has_caches) {
  const size_t count = colliders_.size();
  archive.Rows("body_impulse", "N s", count, [&](size_t i) -> Vec3& { return impulses_[i].linear; });
  archive.Rows("body_angular_impulse", "N m s", count,
               [&](size_t i) -> Vec3& { return impulses_[i].angular; });
  archive.Rows("body_seen_velocity", "m/s", count, [&](size_t i) -> Vec3& { return inertias_[i].velocity; });
  archive.Rows("body_seen_angular_velocity", "rad/s", count,
               [&](size_t i) -> Vec3& { return inertias_[i].spin; });
  archive.Rows("body_acceleration", "m/s^2", count,
               [&](size_t i) -> Vec3& { return inertias_[i].acceleration; });
  archive.Rows("body_angular_acceleration", "rad/s^2", count,
               [&](size_t i) -> Vec3& { return inertias_[i].spin_acceleration; });
  archive.RequireEach(inertias_, "body_acceleration", [](const Inertia& own) {
    return AreSane(own.velocity, own.spin, own.acceleration, own.spin_acceleration);
  });
  if (!has_caches) return ClearCounts();
  archive.Array("counts", kCache, std::span(counts_));
  archive.Array("deferred", kCache, std::span(deferred_));
  archive.RequireEach(deferred_, "~deferred", [](const Impulse& own) { return IsSane(own); });
  archive.Array("footprint_motions", kCache, std::span(printed_));

  archive.RequireEach(counts_, "~counts", [](const Impulse& own) { return IsSane(own); });
  archive.RequireEach(printed_, "~footprint_motions", [](const ColliderMotion& own) { return IsSane(own); });
  if (!archive.is_loading() || colliders_.empty()) return;

  std::vector<Collider> then = colliders_;
  for (size_t i = 0; i < then.size(); ++i) then[i].motion = printed_[i];
  footprints_.Find(then, archive.executor());
}

}  // namespace orrery::grid
