#include "server/physics/grid/obstacles.h"

#include <algorithm>

namespace orrery::grid {
namespace {

bool IsMoving(const Collider& collider) {
  return Square(collider.motion.velocity) + Square(collider.motion.spin) > 0;
}

bool IsSame(const Collider& a, const Collider& b, double slack) {
  const ColliderMotion &m = a.motion, &n = b.motion;
  const double turn = 2 * Norm((m.pose.rotation * n.pose.rotation.Inverse()).v);
  return a.id == b.id && Square(m.velocity - n.velocity) + Square(m.spin - n.spin) == 0 &&
         Norm(m.pose.position - n.pose.position) + turn * a.reach < slack;
}

}  // namespace

bool Obstacles::Meet(std::vector<Collider> colliders, Executor& executor) {
  const bool is_same =
      std::equal(colliders.begin(), colliders.end(), colliders_.begin(), colliders_.end(),
                 [&](const Collider& a, const Collider& b) { return IsSame(a, b, 1e-3 * space_.finest); });
  if (!is_same) {
    colliders_ = std::move(colliders);
    footprints_.Find(colliders_, executor);
  }
  ClearImpulses();
  return !is_same;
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

// A cell that a body uncovers should start with about the pressure of its neighbours.
void Obstacles::ExtendPressure(float* pressure) const {
  for (const ClosedRun& run : footprints_.runs[0]) {
    if (!IsMoving(colliders_[run.body])) continue;
    Index3 cell = space_.IndexOf(run.at);
    for (const int end = std::min(cell[0] + run.count, space_.n[0]); cell[0] < end; ++cell[0]) {
      if (!footprints_.IsSolid(cell)) continue;
      float sum = 0, count = 0;
      for (int way = 0; way < 6; ++way) {
        Index3 next = cell;
        const int index = next[way / 2] += way % 2 == 0 ? -1 : 1;
        if (index < 0 || index >= space_.n[way / 2] || footprints_.IsSolid(next)) continue;
        sum += pressure[space_.At(next)];
        ++count;
      }
      if (count > 0) pressure[space_.At(cell)] = sum / count;
    }
  }
}

bool Obstacles::Move(double h, float* pressure, Executor& executor) {
  if (std::none_of(colliders_.begin(), colliders_.end(), IsMoving)) return false;
  ExtendPressure(pressure);
  for (Collider& collider : colliders_) {
    if (IsMoving(collider)) collider.motion = collider.motion.After(h);
  }
  footprints_.Find(colliders_, executor);
  CountTurning(h);
  return true;
}

// The fluid that a spinning body holds goes round with it. That is no force of the flow, and is given back.
void Obstacles::CountTurning(double h) {
  for (int axis = 0; axis < 3; ++axis) {
    for (const ClosedRun& run : footprints_.runs[axis]) {
      const ColliderMotion& motion = colliders_[run.body].motion;
      const auto inward = [&](const Vec3& arm) {
        return h * space_.ToOwn(Cross(motion.spin, Cross(motion.spin, arm)))[axis];
      };
      const double first = inward(space_.Place(space_.IndexOf(run.at), axis) - motion.pose.position);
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
  impulses_[body].linear += sum * unit;
  impulses_[body].angular += Cross(sum * arm + space_.ToWorld({moment * space_.cell.x, 0, 0}), unit);
}

void Obstacles::Hold(const Fields& velocity, bool counts) {
  for (int axis = 0; axis < 3; ++axis) {
    for (const ClosedRun& run : footprints_.runs[axis]) {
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
  constexpr double kLargestReynolds = 16;  // of a cell at the surface
  for (int axis = 0; axis < 3; ++axis) {
    drag_[axis].clear();
    for (const Shore& shore : footprints_.shores[axis]) {
      const float* const face = velocity[axis] + shore.at;
      float slip = std::abs(*face - shore.speed);
      for (const ptrdiff_t step : space_.stride)
        slip = std::max({slip, std::abs(face[step] - shore.speed), std::abs(face[-step] - shore.speed)});
      const double rate = std::max(viscosity / space_.finest, slip / kLargestReynolds) / space_.finest;
      drag_[axis].push_back(static_cast<float>(shore.grip * rate));
    }
  }
}

void Obstacles::Drag(const Fields& velocity, double h, bool counts) {
  for (int axis = 0; axis < 3; ++axis) {
    for (size_t i = 0; i < drag_[axis].size(); ++i) {
      const Shore& shore = footprints_.shores[axis][i];
      float& speed = velocity[axis][shore.at];
      const double gain = (shore.speed - speed) * (1 - 1 / (1 + h * drag_[axis][i]));
      speed += static_cast<float>(gain);
      if (counts) Count(shore.body, axis, shore.at, gain, 0);
    }
  }
}

void Obstacles::AddDrag(const Fields& velocity, double viscosity, double h, const Fields& change) const {
  const auto rate = static_cast<float>(h * viscosity / (space_.finest * space_.finest));
  for (int axis = 0; axis < 3; ++axis) {
    for (const Shore& shore : footprints_.shores[axis])
      change[axis][shore.at] += rate * shore.grip * (shore.speed - velocity[axis][shore.at]);
  }
}

void Obstacles::CountSteady(const Fields& velocity, const Fields& free, double viscosity, double h) {
  Hold(free, true);
  const double rate = h * viscosity / (space_.finest * space_.finest);
  for (int axis = 0; axis < 3; ++axis) {
    for (const Shore& shore : footprints_.shores[axis])
      Count(shore.body, axis, shore.at, rate * shore.grip * (shore.speed - velocity[axis][shore.at]), 0);
  }
}

void Obstacles::VisitState(StateVisitor visit) {
  for (Collider& collider : colliders_)
    visit("obstacle", std::as_writable_bytes(std::span(&collider.motion, 1)));
  visit("impulses", std::as_writable_bytes(std::span(impulses_)));
}

}  // namespace orrery::grid
