#include "server/physics/solver/boundaries.h"

#include <algorithm>
#include <map>

#include "server/physics/linear/sparse_system.h"
#include "server/physics/parallel/union_find.h"

namespace orrery {
namespace {

constexpr uint32_t kNoBody = Constraint::kWorld;

// The damping of a rigid constraint, over the mass that it moves. Doubles keep eight more digits.
constexpr double kRigid = 1e8;

// The active set method may cycle. What it has after this many tries is as good as any of the cycle.
constexpr int kMostRevisions = 8;

// With more rows than this between dynamic bodies, a pile's factors would fill in. Its contacts then keep
// their last forces.
constexpr size_t kMostPileRows = 3000;

double& Part(Impulse& impulse, int i) { return i < 3 ? impulse.linear[i] : impulse.angular[i - 3]; }
double Part(const Impulse& impulse, int i) { return i < 3 ? impulse.linear[i] : impulse.angular[i - 3]; }

Impulse MomentumOf(const Collider& body, const Twist& twist) {
  const Quat& rotation = body.motion.pose.rotation;
  const Vec3 own = rotation.Inverse() * twist.spin, &inverse = body.inverse_inertia;
  return {twist.velocity / body.inverse_mass,
          rotation * Vec3{own.x / inverse.x, own.y / inverse.y, own.z / inverse.z}};
}

Twist FreeResponse(const Collider& body, const Impulse& impulse) {
  return {body.inverse_mass * impulse.linear, body.SpinFrom(impulse.angular)};
}

Twist AccelerationOf(const Collider& body) { return {body.acceleration, body.spin_acceleration}; }

// The fastest that a twist moves any point of a body.
double SurfaceSpeed(const Collider& body, const Twist& twist) {
  return Norm(twist.velocity) + body.reach * Norm(twist.spin);
}

// The momentum that a body would have in the middle of the substep, if it were free and matter did nothing.
Impulse UnpushedMomentum(const Collider& body, const Impulse& lead, double h) {
  Impulse momentum = MomentumOf(body, body.motion.twist() + h / 2 * AccelerationOf(body));
  return momentum += -1 * lead;
}

// A hidden body gets none.
Impulse ImpulseOn(uint32_t body, std::span<const Impulse> impulses) {
  return body < impulses.size() ? impulses[body] : Impulse();
}

}  // namespace

// The bodies whose velocities are solved for together. Each has six unknowns.
class Boundaries::Linked {
 public:
  using Vector = SparseSystem<double>::Vector;

  Linked(const Boundaries& all, std::vector<uint32_t> members)
      : all_(all), members_(std::move(members)), places_(all.count(), kNoBody), drags_(members_.size()) {
    for (uint32_t place = 0; place < members_.size(); ++place) places_[members_[place]] = place;
    const auto is_in_pile = [](const Constraint& row) {
      return row.is_contact && row.a != kNoBody && row.b != kNoBody;
    };
    size_t pile_rows = 0;
    for (const Constraint& row : all.constraints_.rows) {
      YieldPoint(50);
      if (places_[row.a != kNoBody ? row.a : row.b] == kNoBody) continue;
      double inverse_mass = 0;
      ForEnds(row, [&](uint32_t body, const Impulse& jacobian) {
        inverse_mass += Dot(jacobian, FreeResponse(all.BodyAt(body), jacobian));
      });
      const double damping = inverse_mass > 0 ? std::min(kRigid / inverse_mass, row.damping * all.h_ / 2) : 0;
      rows_.push_back({&row, damping, row.force * all.h_ / 2, row.lower == row.upper ? kFrozen : kHolds});
      pile_rows += is_in_pile(row) ? 1 : 0;
    }
    for (Row& row : rows_) {
      if (pile_rows > kMostPileRows && is_in_pile(*row.of)) row.state = kFrozen;
    }
    Factor();
  }

  const std::vector<uint32_t>& members() const { return members_; }

  void SetDrags(std::span<const std::pair<uint32_t, Drag>> drags) {
    std::ranges::fill(drags_, Drag());
    for (const auto& [body, drag] : drags) {
      for (int i = 0; i < 6; ++i) drags_[places_[body]][i] += drag[i];
    }
    Factor();
  }

  void Respond(std::span<const Impulse> impulses, std::span<Twist> changes) const {
    const Vector solution = system_->Solve(Gather([&](uint32_t body) { return ImpulseOn(body, impulses); }));
    Scatter(solution, changes);
  }

  // Finds the velocities with no impulse from the matter.
  void FindUnpushed(std::span<Twist> velocities) const { Scatter(system_->Solve(Sources()), velocities); }

  void Revise(std::span<const Impulse> impulses) {
    const Vector pushes = Gather([&](uint32_t body) { return ImpulseOn(body, impulses); });
    for (int attempt = 0; attempt < kMostRevisions && UpdateStates(system_->Solve(Sources() + pushes));
         ++attempt)
      Factor();
  }

  // Adds what the constraints that have let go take back.
  void AddReleases(std::span<Impulse> impulses) const {
    YieldPoint(10 * rows_.size());
    for (const Row& row : rows_) {
      if (row.state != kAtLower && row.state != kAtUpper) continue;
      ForEnds(*row.of,
              [&](uint32_t body, const Impulse& jacobian) { impulses[body] += -LeadOf(*row.of) * jacobian; });
    }
  }

 private:
  enum State { kHolds, kAtLower, kAtUpper, kFrozen };

  struct Row {
    const Constraint* of;
    double damping, impulse;  // For half a substep.
    State state;
  };

  template <typename Visit>
  static void ForEnds(const Constraint& row, const Visit& visit) {
    if (row.a != kNoBody) visit(row.a, row.on_a);
    if (row.b != kNoBody) visit(row.b, row.on_b);
  }

  // A contact or a limit has borne the matter's lead, so it may take back what it gave in that time.
  double LeadOf(const Constraint& row) const {
    return row.friction == 0 && row.lower != row.upper ? row.force * all_.h_ / 2 : 0;
  }

  Eigen::Index FirstOf(uint32_t body) const { return Eigen::Index{6} * places_[body]; }

  Twist TwistOf(const Vector& all, uint32_t body) const {
    const double* const own = &all[FirstOf(body)];
    return {{own[0], own[1], own[2]}, {own[3], own[4], own[5]}};
  }

  void Add(const Impulse& impulse, uint32_t body, Vector& all) const {
    YieldPoint(10);
    for (int i = 0; i < 6; ++i) all[FirstOf(body) + i] += Part(impulse, i);
  }

  template <typename ImpulseOf>
  Vector Gather(const ImpulseOf& impulse_of) const {
    Vector all = Vector::Zero(6 * std::ssize(members_));
    for (const uint32_t body : members_) Add(impulse_of(body), body, all);
    return all;
  }

  void Scatter(const Vector& all, std::span<Twist> twists) const {
    for (const uint32_t body : members_) {
      if (body < twists.size()) twists[body] = TwistOf(all, body);
    }
  }

  Vector Sources() const {
    Vector all = Gather([&](uint32_t body) {
      return UnpushedMomentum(all_.BodyAt(body), ImpulseOn(body, all_.leads_), all_.h_);
    });
    for (const Row& row : rows_) {
      const double impulse = row.state == kHolds ? row.damping * row.of->speed : row.impulse;
      ForEnds(*row.of, [&](uint32_t body, const Impulse& jacobian) { Add(impulse * jacobian, body, all); });
    }
    return all;
  }

  void Factor() {
    // A row that has given way adds zeros, which keep the pattern. Rows on the same bodies add up first.
    using Block = std::array<Impulse, 6>;
    std::map<std::pair<uint32_t, uint32_t>, Block> blocks;
    for (const uint32_t body : members_) {
      YieldPoint(500);
      Block& block = blocks[{body, body}] = drags_[places_[body]];
      for (int i = 0; i < 6; ++i) {
        Impulse unit;
        Part(unit, i) = 1;
        block[i] += MomentumOf(all_.BodyAt(body), {unit.linear, unit.angular});
      }
    }
    for (const Row& row : rows_) {
      YieldPoint(300);
      if (row.state == kFrozen) continue;
      const double damping = row.state == kHolds ? row.damping : 0;
      ForEnds(*row.of, [&](uint32_t body, const Impulse& jacobian) {
        ForEnds(*row.of, [&](uint32_t other, const Impulse& others) {
          Block& block = blocks[{body, other}];
          for (int i = 0; i < 6; ++i) block[i] += damping * Part(jacobian, i) * others;
        });
      });
    }
    system_->Clear(0);
    for (const auto& [bodies, block] : blocks) {
      YieldPoint(200);
      for (int i = 0; i < 36; ++i)
        system_->Add(FirstOf(bodies.first) + i / 6, FirstOf(bodies.second) + i % 6,
                     Part(block[i / 6], i % 6));
    }
    system_->Factor(6 * members_.size());
  }

  // Returns whether any row has changed its state. A row passes from one bound to the other only by holding.
  bool UpdateStates(const Vector& velocities) {
    bool has_changed = false;
    double load = 0;
    for (size_t i = 0; i < rows_.size(); ++i) {
      YieldPoint(30);
      Row& row = rows_[i];
      const Constraint& of = *row.of;
      if (i > 0 && rows_[i - 1].of->friction > 0 && of.friction == 0) load = 0;
      if (row.state == kFrozen) continue;
      double rate = 0;
      ForEnds(of, [&](uint32_t body, const Impulse& jacobian) {
        rate += Dot(jacobian, TwistOf(velocities, body));
      });
      const double wanted = row.damping * (of.speed - rate);
      const double lower = of.friction > 0 ? -of.friction * load : of.lower * all_.h_ / 2 - LeadOf(of);
      const double upper = of.friction > 0 ? of.friction * load : of.upper * all_.h_ / 2 - LeadOf(of);
      State next = wanted < lower ? kAtLower : wanted > upper ? kAtUpper : kHolds;
      if (row.state != kHolds && next != row.state) next = lower < upper ? kHolds : row.state;
      const double bound = next == kAtLower ? lower : upper;
      row.impulse = next != kHolds ? bound : row.state == kHolds ? wanted : row.impulse;
      has_changed |= (next == kHolds) != (row.state == kHolds);
      row.state = next;
      if (of.is_contact && of.friction == 0) load += (row.impulse + LeadOf(of)) / 2;
    }
    return has_changed;
  }

  const Boundaries& all_;
  const std::vector<uint32_t> members_;
  std::vector<uint32_t> places_;  // For each body, its place among the members.
  std::vector<Drag> drags_;
  MeteredVector<Row> rows_;
  const std::shared_ptr<SparseSystem<double>> system_ = std::make_shared<SparseSystem<double>>();
};

Boundaries::Boundaries(const BoundarySolver* solver) : solver_(solver) {}
Boundaries::~Boundaries() = default;

void Boundaries::SetBodies(std::span<Collider> bodies, std::span<Impulse> leads) {
  bodies_ = bodies;
  leads_ = leads;
  loads_.assign(bodies.size(), {});
  can_move_ = std::ranges::any_of(
      bodies, [](const Collider& body) { return body.is_steered || body.motion.IsMoving(); });
}

void Boundaries::Touch(std::span<const uint8_t> is_touched, double h) {
  h_ = h;
  linked_.reset();
  carried_.clear();

  unpushed_.clear();
  touched_.clear();
  for (uint32_t body = 0; body < bodies_.size(); ++body) {
    YieldPoint(20);
    unpushed_.push_back(bodies_[body].motion.twist());
    if (bodies_[body].is_dynamic() && (is_touched[body] != 0 || !IsZero(leads_[body])))
      touched_.push_back(body);
  }
  constraints_ = touched_.empty() ? Constraints() : solver_->ListConstraints(h);
  is_loose_.assign(bodies_.size(), 0);
  SetDrags({});
  for (const uint32_t body : free_) is_loose_[body] = 1;

  // The first guess is that the matter's force stays as it was.
  std::vector<Impulse> guess;
  for (const Impulse& lead : leads_) guess.push_back(2 * lead);
  Revise(guess);
}

void Boundaries::Carry(std::vector<std::pair<uint32_t, Drag>> inertias) {
  carried_ = std::move(inertias);
  if (!carried_.empty()) SetDrags({});
}

void Boundaries::Unload(std::span<Impulse> impulses) {
  if (carried_.empty()) return;
  std::vector<Twist> velocities(bodies_.size());
  FindVelocities(impulses, velocities);
  for (const auto& [body, inertia] : std::exchange(carried_, {}))
    impulses[body] += Opposing(inertia, velocities[body]);
  SetDrags({});
}

void Boundaries::SetDrags(std::span<const std::pair<uint32_t, Drag>> given) {
  std::vector drags(given.begin(), given.end());
  std::ranges::copy_if(carried_, std::back_inserter(drags),
                       [&](const auto& own) { return bodies_[own.first].is_dynamic(); });

  // The first call of a substep, and any that drags a free body, sort the bodies anew.
  const auto is_free = [&](const auto& drag) { return std::ranges::binary_search(free_, drag.first); };
  if (!linked_ || std::ranges::any_of(drags, is_free)) {
    UnionFind islands(count());
    std::vector<uint8_t> is_held(count()), is_needed(count());
    for (const Constraint& row : constraints_.rows) {
      YieldPoint(20);
      if (row.a != kNoBody && row.b != kNoBody) islands.Unite(row.a, row.b);
    }
    for (const Constraint& row : constraints_.rows)
      is_held[islands.Root(row.a != kNoBody ? row.a : row.b)] = 1;
    for (const auto& [body, drag] : drags) is_held[islands.Root(body)] = 1;
    free_.clear();
    for (const uint32_t body : touched_) {
      is_needed[islands.Root(body)] = is_held[islands.Root(body)];
      if (is_held[islands.Root(body)] == 0) free_.push_back(body);
    }
    std::vector<uint32_t> members;
    for (uint32_t body = 0; body < count(); ++body) {
      if (is_needed[islands.Root(body)] != 0) members.push_back(body);
    }
    if (!members.empty()) linked_ = std::make_unique<Linked>(*this, std::move(members));
    if (linked_ && !drags.empty()) linked_->SetDrags(drags);
  } else {
    linked_->SetDrags(drags);
  }
  for (const uint32_t body : free_)
    unpushed_[body] = FreeResponse(bodies_[body], UnpushedMomentum(bodies_[body], leads_[body], h_));
  if (linked_) linked_->FindUnpushed(unpushed_);
}

void Boundaries::Respond(std::span<const Impulse> impulses, std::span<Twist> changes) const {
  YieldPoint(30 * bodies_.size());
  std::ranges::fill(changes, Twist());
  for (const uint32_t body : free_) changes[body] = FreeResponse(bodies_[body], impulses[body]);
  if (linked_) linked_->Respond(impulses, changes);
}

void Boundaries::FindVelocities(std::span<const Impulse> impulses, std::span<Twist> velocities) const {
  Respond(impulses, velocities);
  for (size_t body = 0; body < bodies_.size(); ++body) velocities[body] = velocities[body] + unpushed_[body];
}

double Boundaries::Revise(std::span<const Impulse> impulses) {
  if (!linked_ || constraints_.rows.empty()) return 0;
  std::vector<Twist> before(bodies_.size()), after(bodies_.size());
  FindVelocities(impulses, before);
  linked_->Revise(impulses);
  linked_->FindUnpushed(unpushed_);
  FindVelocities(impulses, after);
  double most = 0;
  for (const uint32_t body : touched_)
    most = std::max(most, SurfaceSpeed(bodies_[body], after[body] + -1 * before[body]));
  return most;
}

// The force of an impact does not last. So the part that would accelerate a body faster than gravity or its
// other forces do comes at the start of the substep, and the body's speed does not overshoot.
void Boundaries::Take(std::span<const Impulse> impulses, double kick, double gravity) {
  std::vector<Impulse> pushes(count());
  std::vector<Twist> changes(count());
  for (const uint32_t body : touched_) pushes[body] = 1 / kick * impulses[body];
  for (const uint32_t body : free_) pushes[body] += MomentumOf(bodies_[body], AccelerationOf(bodies_[body]));
  for (size_t i = 0; linked_ && i < linked_->members().size(); ++i) {
    const uint32_t body = linked_->members()[i];
    pushes[body] += MomentumOf(BodyAt(body), AccelerationOf(BodyAt(body)));
  }
  Respond(pushes, changes);

  for (uint32_t index = 0; index < bodies_.size(); ++index) {
    YieldPoint(100);
    const Collider& body = bodies_[index];
    Impulse force = 1 / kick * impulses[index];
    pushes[index] = -1 * std::exchange(leads_[index], {});
    if (body.is_dynamic() && !IsZero(force)) {
      const double most = std::max(gravity, SurfaceSpeed(body, AccelerationOf(body))),
                   own = SurfaceSpeed(body, changes[index]);
      if (own > most) force += MomentumOf(body, (most / own - 1) * changes[index]);
      leads_[index] = h_ / 2 * force;
      pushes[index] += impulses[index];
      pushes[index] += -1 * leads_[index];
    }
    loads_[index].steady += h_ * force;
    loads_[index].sudden += pushes[index];
  }
  std::fill(pushes.begin() + std::ssize(bodies_), pushes.end(), Impulse());
  if (linked_) linked_->AddReleases(pushes);
  Respond(pushes, changes);
  loads_.resize(count());
  for (uint32_t body = 0; body < count(); ++body) {
    loads_[body].id = BodyAt(body).id;
    loads_[body].jump = changes[body];
  }
}

}  // namespace orrery
