#include "server/physics/ode/points/constraints.h"

#include <utility>

#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// A point this near to a wall touches it, m.
double Margin(const Wall& wall) { return 1e-12 + 1e-13 * std::abs(wall.position); }

Vec3 Along(const Wall& wall, Vec3 vector) {
  vector[wall.axis] = 0;
  return vector;
}

}  // namespace

Constraints::Constraints(const PointMassesDef& def, double substep)
    : def_(def),
      drags_implicitly_(def.integrator.method->implicit && !def.integrator.tolerance),
      frozen_(drags_implicitly_ || def.rods.size() > kFewRods),
      substep_(substep),
      grip_time_(def.integrator.tolerance && !frozen_ ? 1e-4 * substep : substep),
      rods_(def),
      drags_(def.points.size()),
      targets_(def.rods.size()),
      multipliers_(def.rods.size()),
      has_parabolas_(def.points.size() > kFewPoints && def.gravitation == 0 && def.force_fields.empty()),
      is_linked_(def.points.size()) {
  Resize(resting_, def.points.size() * std::min<size_t>(def.walls.size(), 3));
  for (const PointDef& point : def.points) {
    YieldPoint(20);
    weights_.insert(weights_.end(), 3, point.weight());
  }
  held_weights_ = weights_;
  for (const auto* links : {&def.springs, &def.rods}) {
    for (const Link& link : *links) is_linked_[link.a] = is_linked_[link.b] = 1;
  }
}

double Constraints::Gap(const double* q, const Contact& contact) const {
  const Wall& wall = def_.walls[contact.wall];
  return wall.side * (At(q, contact.point)[wall.axis] - wall.position);
}

// Brings x to the contacts' targets as far as pushes and friction can, and to the rods' targets. It takes
// turns between the contacts, one by one, and all rods at once. The rods must be prepared.
void Constraints::Resolve(std::span<Contact> contacts, double friction_share, double* x, Executor& executor) {
  constexpr int kMaxSweeps = 500;
  const double precision = def_.rods.size() > kFewRods ? 1e-7 : 1e-13;
  std::ranges::fill(multipliers_, 0);
  for (const Contact& contact : contacts) Add(x, contact.point, contact.given);
  rods_.Enforce(targets_, x, multipliers_);
  for (int sweep = 0; sweep < kMaxSweeps && !contacts.empty(); ++sweep) {
    executor.Yield();
    double change = 0, size = 0;
    for (Contact& contact : contacts) {
      YieldPoint(50);
      const Wall& wall = def_.walls[contact.wall];
      const Vec3 unaided = At(x, contact.point) - contact.given, wanted = contact.target - unaided;
      const double push = std::max(wall.side * wanted[wall.axis], 0.0),
                   limit = friction_share * wall.friction * push;
      Vec3 given = Along(wall, wanted);
      const double drag = Norm(given);
      contact.sticks = drag <= limit && limit > 0 ? 1 : 0;
      if (drag > limit) given = limit / drag * given;
      given[wall.axis] = wall.side * push;
      Put(x, contact.point, unaided + given);
      change = std::max(change, Norm(given - contact.given));
      size = std::max(size, Norm(given));
      contact.given = given;
    }
    rods_.Enforce(targets_, x, multipliers_);
    if (!(change > precision * size) || (rods_.empty() && def_.walls.size() == 1)) break;
  }
}

void Constraints::AimAtAccelerations(const double* u) {
  for (size_t k = 0; k < targets_.size(); ++k) {
    const Vec3 parting = Across(u, def_.rods[k]);
    targets_[k] = -Dot(parting, parting);
  }
}

void Constraints::Press(std::span<Contact> contacts, const double* y, double* a, Executor& executor) {
  const double* const u = y + weights_.size();
  for (Contact& contact : contacts)
    contact.target =
        (contact.slides != 0 ? -1 / grip_time_ : 0) * Along(def_.walls[contact.wall], At(u, contact.point));
  AimAtAccelerations(u);
  rods_.Prepare(y, weights_);
  Resolve(contacts, 1, a, executor);
}

void Constraints::Accelerate(const double* y, double* a, bool with_rods, Executor& executor) {
  const double* const u = y + weights_.size();
  if (resting_count_ == 0 && (rods_.empty() || !with_rods)) return;
  if (frozen_) {
    for (const Contact& contact : resting()) {
      YieldPoint(30);
      if (drags_implicitly_) break;
      // It fades if the point turns back within the step.
      const Vec3 grip = Along(def_.walls[contact.wall], contact.given);
      const double back = Dot(grip, At(u, contact.point));
      Add(a, contact.point,
          (back > 0 ? std::max(1 - 2 * back / (substep_ * Dot(grip, grip)), 0.0) : 1) * grip);
    }
    for (size_t i = 0; i < weights_.size() && resting_count_ > 0; ++i)
      a[i] = held_weights_[i] == 0 ? 0 : a[i] - weights_[i] * drags_[i / 3] * u[i];
    AimAtAccelerations(u);
    std::ranges::fill(multipliers_, 0);
    rods_.Prepare(y, held_weights_);
    rods_.Enforce(targets_, a, multipliers_);
    return;
  }
  // Each evaluation starts from the forces at the start of the step, so that it depends on no other.
  std::vector<Contact> contacts(resting().begin(), resting().end());
  Press(contacts, y, a, executor);
}

// Points that are held give way only if they must.
bool Constraints::ProjectPositions(double* q, const double* anchor, Executor& executor) {
  if (rods_.empty()) return true;
  const std::vector<double> start(q, q + weights_.size());
  if (rods_.Project(q, anchor, held_weights_, executor) && AllFinite(q, start.size())) return true;
  std::ranges::copy(start, q);
  return rods_.Project(q, anchor, weights_, executor);
}

void Constraints::ProjectVelocities(double* y) {
  std::vector<double> unused(targets_.size());
  std::ranges::fill(targets_, 0);
  rods_.Prepare(y, held_weights_);
  rods_.Enforce(targets_, y + weights_.size(), unused);
}

void Constraints::Guards(const double* y, double* out) const {
  const size_t count = def_.points.size() * def_.walls.size();
  for (size_t i = 0, guard = 0; i < def_.points.size(); ++i) {
    YieldPoint(30);
    for (const Wall& wall : def_.walls) {
      const size_t row = 3 * i + wall.axis;
      const bool is_free = held_weights_[row] > 0 && !(has_parabolas_ && is_linked_[i] == 0);
      out[guard] = is_free ? wall.side * (y[row] - wall.position) + Margin(wall) : 1;
      out[count + guard++] = is_free ? wall.side * y[weights_.size() + row] : 0;
    }
  }
}

// Adds those that are missing from `contacts`, which is in order of point and wall.
void Constraints::Touch(const double* q, std::vector<Contact>& contacts, bool keep_resting) const {
  std::vector<Contact> all;
  auto known = contacts.begin();
  for (uint32_t i = 0; i < def_.points.size(); ++i) {
    YieldPoint(50);
    for (uint32_t w = 0; w < def_.walls.size() && !def_.points[i].fixed; ++w) {
      const bool is_known = known != contacts.end() && known->point == i && known->wall == w;
      const Contact contact = is_known ? *known++ : Contact{i, w};
      const double reach = !is_known ? 1 : keep_resting ? 1000 : HUGE_VAL;
      MakeRoom(all);
      if (Gap(q, contact) <= reach * Margin(def_.walls[w])) all.push_back(contact);
    }
  }
  contacts = std::move(all);
}

bool Constraints::Separate(double* q, std::vector<Contact>& contacts, Executor& executor) {
  constexpr int kMaxPasses = 50;
  const auto is_sunk = [&](const Contact& c) { return Gap(q, c) < -1000 * Margin(def_.walls[c.wall]); };
  std::vector<Contact> pushed = CopyOf(contacts);
  for (int pass = 0; !rods_.empty() && std::ranges::any_of(pushed, is_sunk); ++pass) {
    if (pass == kMaxPasses) break;
    for (Contact& contact : pushed) {
      const Wall& wall = def_.walls[contact.wall];
      contact.given = contact.target = {};
      contact.target[wall.axis] = -wall.side * Gap(q, contact);
    }
    std::vector<double> move(weights_.size());
    std::ranges::fill(targets_, 0);
    rods_.Prepare(q, weights_);
    Resolve(pushed, 0, move.data(), executor);
    for (size_t i = 0; i < move.size(); ++i) q[i] += move[i];
    if (!rods_.Project(q, nullptr, weights_, executor)) return false;
    Touch(q, pushed, false);
  }
  if (!rods_.empty()) Touch(q, contacts, false);
  held_weights_ = weights_;
  for (const Contact& contact : contacts) {
    const Wall& wall = def_.walls[contact.wall];
    if (Gap(q, contact) > 1000 * Margin(wall)) continue;
    q[3 * contact.point + wall.axis] = wall.position;
    held_weights_[3 * contact.point + wall.axis] = 0;
  }
  return ProjectPositions(q, nullptr, executor);
}

// Takes a point that is on its own through the `time` since it hit a wall, with any further bounces. Its
// place and velocity along the wall are those that it would have now without friction, which has since given
// it a `kick`.
void Constraints::FlyOn(double* y, const Contact& impact, Vec3 acceleration, Vec3 kick, double time) const {
  constexpr int kMostBounces = 1000;
  const Wall& wall = def_.walls[impact.wall];
  double* const u = y + weights_.size();
  const size_t row = 3 * impact.point + wall.axis;
  const double pull = -wall.side * acceleration[wall.axis];
  // The shift could take it through another wall.
  const double shifts = def_.walls.size() == 1 ? 1 : 0;
  Add(y, impact.point, shifts * time * kick);
  const auto sliding = [&] { return Along(wall, At(u, impact.point)); };
  double speed = wall.side * u[row];
  for (int bounce = 0; bounce < kMostBounces && pull * time > 2 * speed && speed > 0; ++bounce) {
    time -= 2 * speed / pull;
    const Vec3 before = sliding() - time * Along(wall, acceleration);
    kick = -std::min(wall.friction * (1 + wall.restitution) * speed / (Norm(before) + 1e-300), 1.0) * before;
    Add(u, impact.point, kick);
    Add(y, impact.point, shifts * time * kick);
    speed *= wall.restitution;
  }
  if (pull * time <= 2 * speed) {
    y[row] += wall.side * (speed - pull * time / 2) * time;
    u[row] = wall.side * (speed - pull * time);
    return;
  }
  u[row] = wall.side * speed;
  if (wall.friction == 0) return;
  const double slip = Norm(sliding()), rubbing = std::min(time, slip / (wall.friction * pull));
  kick = -wall.friction * pull * rubbing / (slip + 1e-300) * sliding();
  Add(u, impact.point, kick);
  Add(y, impact.point, shifts * (time - rubbing / 2) * kick);
}

// Newton's law of impact, for all contacts at once. A point that was found inside a wall hit it more slowly
// than it moves now, and if it is on its own, it has been flying away since.
void Constraints::Bounce(double* y, std::vector<Contact>& contacts, const std::vector<double>& depths,
                         const std::vector<double>& applied, Executor& executor) {
  double* const u = y + weights_.size();
  std::vector<Contact> impacts = CopyOf(contacts);
  std::vector<double> delays(impacts.size());
  bool collides = false;
  for (size_t k = 0; k < impacts.size(); ++k) {
    YieldPoint(50);
    const Wall& wall = def_.walls[impacts[k].wall];
    const double speed = std::max(-wall.side * At(u, impacts[k].point)[wall.axis], 0.0);
    const bool is_lone = is_linked_[impacts[k].point] == 0;
    const double pull =
                     -wall.side * (is_lone ? At(applied.data(), impacts[k].point) : def_.gravity)[wall.axis],
                 depth = depths[3 * impacts[k].point + wall.axis];
    const double arrival = speed > 0 ? std::sqrt(std::max(speed * speed - 2 * pull * depth, 0.0)) : 0;
    impacts[k].given = impacts[k].target = {};
    impacts[k].target[wall.axis] = wall.side * wall.restitution * arrival;
    if (speed > 0 && is_lone) {
      delays[k] = std::min(2 * depth / (speed + arrival), substep_);
      u[3 * impacts[k].point + wall.axis] = -wall.side * arrival;
    }
    collides = collides || speed > 0;
  }
  if (!collides) return;
  const std::vector<double> before(u, u + weights_.size());
  std::ranges::fill(targets_, 0);
  rods_.Prepare(y, weights_);
  Resolve(impacts, 1, u, executor);
  for (size_t k = 0; k < impacts.size(); ++k) {
    YieldPoint(50);
    const size_t point = impacts[k].point;
    const Vec3 kick = Along(def_.walls[impacts[k].wall], At(u, point) - At(before.data(), point));
    if (delays[k] > 0) FlyOn(y, impacts[k], At(applied.data(), point), kick, delays[k]);
  }
}

// `a` has the accelerations under the resting contacts.
void Constraints::Hold(double* u, const std::vector<double>& a) {
  for (Contact& contact : resting()) {
    YieldPoint(50);
    const Wall& wall = def_.walls[contact.wall];
    for (int axis = 0; axis < 3; ++axis) {
      if (axis == wall.axis || contact.sticks != 0)
        u[3 * contact.point + axis] = held_weights_[3 * contact.point + axis] = 0;
    }
    const Vec3 sliding = Along(wall, At(u, contact.point));
    contact.slides = Norm(sliding) > 1e-9 * substep_ * Norm(contact.given) ? 1 : 0;
    const double grip = wall.friction * std::abs(contact.given[wall.axis]);
    if (!drags_implicitly_ || contact.sticks != 0 || grip == 0) continue;
    // At the speed that the method's stages will see, if the forces stay as they are.
    const double ahead = def_.integrator.method == &kImplicitEuler ? substep_ : substep_ / 2;
    const double speed = Norm(sliding + ahead * Along(wall, At(a.data(), contact.point)));
    drags_[contact.point] += def_.points[contact.point].mass * grip / std::max(speed, 1e-6 * substep_ * grip);
  }
}

void Constraints::Anticipate(double h, double* y) {
  double* const u = y + weights_.size();
  for (const auto& [row, velocity] : std::exchange(slowed_, {})) {  // by an attempt that failed
    u[row] = velocity;
    held_weights_[row] = weights_[row];
  }
  for (size_t i = 0; i < def_.points.size() && drags_implicitly_; ++i) {
    for (const Wall& wall : def_.walls) {
      const size_t row = 3 * i + wall.axis;
      const double arriving = (wall.position - y[row]) / h, falling = u[row] + h * def_.gravity[wall.axis];
      if (is_linked_[i] == 0 || held_weights_[row] == 0 || wall.side * u[row] >= 0 ||
          wall.side * (falling - arriving) >= 0)
        continue;
      slowed_.emplace_back(row, std::exchange(u[row], arriving));
      held_weights_[row] = 0;
    }
  }
  if (!slowed_.empty()) ProjectVelocities(y);
}

bool Constraints::Meet(double* y, absl::FunctionRef<const std::vector<double>&()> applied, double resolution,
                       Executor& executor) {
  double* const u = y + weights_.size();
  for (const auto& [row, velocity] : std::exchange(slowed_, {})) u[row] = velocity;
  std::vector<Contact> contacts(resting().begin(), resting().end());
  Touch(y, contacts, true);
  Release();
  if (contacts.empty()) return true;
  const std::vector<double>& unaided = applied();
  std::vector<double> depths(weights_.size());
  for (const Contact& c : contacts) depths[3 * c.point + def_.walls[c.wall].axis] = std::max(-Gap(y, c), 0.0);
  if (!Separate(y, contacts, executor)) return false;
  Bounce(y, contacts, depths, unaided, executor);

  // The force that presses a contact may come through the others. Bounces shrink without end, so one that
  // would be too short to matter, or too low to resolve, is the last.
  const auto pull_of = [&](const Contact& c) { return std::abs(c.given[def_.walls[c.wall].axis]); };
  const auto leaves = [&](const Contact& c) {
    const Wall& wall = def_.walls[c.wall];
    const double speed = wall.side * At(u, c.point)[wall.axis];
    const bool still_falls = is_linked_[c.point] == 0 && speed < 0 && Gap(y, c) > 0;
    return Gap(y, c) > 1000 * Margin(wall) || still_falls ||
           speed > std::max(resolution * pull_of(c) / 2, std::sqrt(100 * Margin(wall) * pull_of(c)));
  };
  std::vector<double> a;
  do {
    for (Contact& contact : contacts) contact.slides = 1;
    a = unaided;
    Press(contacts, y, a.data(), executor);
  } while (std::erase_if(contacts, leaves) > 0 && !rods_.empty());
  std::erase_if(contacts, [&](const Contact& c) { return !(pull_of(c) > 0); });

  Release();
  resting_count_ = std::min(contacts.size(), resting_.size());
  std::copy_n(contacts.begin(), resting_count_, resting_.begin());
  Hold(u, a);
  ProjectVelocities(y);
  if (frozen_ && !drags_implicitly_) {
    // Friction is for the velocities that are left.
    for (Contact& contact : resting()) contact.given = {};
    a = unaided;
    Press(resting(), y, a.data(), executor);
  }
  return true;
}

void Constraints::Release() {
  std::ranges::fill(resting(), Contact());
  resting_count_ = 0;
  held_weights_ = weights_;
  std::ranges::fill(drags_, 0);
}

void Constraints::HashState(StateHasher& hasher) const {
  if (def_.walls.empty()) return;
  hasher.AddValue(resting_count_);
  hasher.Add(std::span(resting_).first(resting_count_));
  hasher.Add(held_weights_);
  hasher.Add(drags_);
}

// Where friction and rods share a load, statics does not say how, so the walls' forces belong to the state.
void Constraints::VisitState(Archive& archive, bool has_caches) {
  if (def_.walls.empty()) return;
  resting_count_ = archive.CountRows<uint32_t>("resting_point", "", resting_count_, resting_.size());
  const auto column = [&](const char* name, const auto& tier, auto member) {
    archive.Rows(
        name, tier, resting_count_, [&](size_t i) -> auto& { return resting_[i].*member; });
  };
  column("resting_point", Units(), &Contact::point);
  column("resting_wall", Units(), &Contact::wall);
  column("resting_acceleration", Units("m/s^2"), &Contact::given);
  archive.RequireEach(resting(), "resting_point", [&](const Contact& contact) {
    return contact.point < def_.points.size() && contact.wall < def_.walls.size() && IsSane(contact.given);
  });
  if (!has_caches) return;

  column("slides", kCache, &Contact::slides);
  column("sticks", kCache, &Contact::sticks);
  column("targets", kCache, &Contact::target);
  archive.Array("held_weights", kCache, std::span(held_weights_));
  archive.Array("drags", kCache, std::span(drags_));
  archive.RequireEach(resting(), "~targets", [](const Contact& contact) { return IsSane(contact.target); });
  archive.RequireEach(held_weights_, "~held_weights", [](double weight) { return IsSane(weight); });
  archive.RequireEach(drags_, "~drags", [](double drag) { return IsSane(drag); });
}

}  // namespace orrery::ode
