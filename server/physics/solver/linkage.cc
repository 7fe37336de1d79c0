#include "server/physics/solver/linkage.h"

#include <algorithm>
#include <map>

namespace orrery {
namespace {

// The damping of a rigid constraint, over the mass that it moves. Doubles keep eight more digits.
constexpr double kRigid = 1e8;

// The active set method may cycle. What it has after this many tries is as good as any of the cycle.
constexpr int kMostRevisions = 8;

// With more rows than this between dynamic bodies, a pile's factors would fill in. Its contacts then keep
// their last forces.
constexpr size_t kMostPileRows = 3000;

double& Part(Impulse& impulse, int i) { return i < 3 ? impulse.linear[i] : impulse.angular[i - 3]; }
double Part(const Impulse& impulse, int i) { return i < 3 ? impulse.linear[i] : impulse.angular[i - 3]; }

double RateOf(const Constraint& row, std::span<const Twist> twists) {
  double rate = 0;
  row.ForEnds([&](uint32_t body, const Impulse& jacobian) { rate += Dot(jacobian, twists[body]); });
  return rate;
}

}  // namespace

Linkage::Linkage(std::vector<const Collider*> bodies, std::span<const Constraint> rows, double time,
                 double lead)
    : bodies_(std::move(bodies)),
      time_(time),
      lead_(lead),
      drags_(bodies_.size()),
      system_(std::make_shared<linear::SparseSystem<double>>(/*is_symmetric=*/false)) {
  const bool is_crowded =
      std::cmp_greater(std::ranges::count_if(rows, &Constraint::is_in_pile), kMostPileRows);
  for (const Constraint& row : rows) {
    YieldPoint(50);
    double inverse_mass = 0;
    row.ForEnds([&](uint32_t body, const Impulse& jacobian) {
      inverse_mass += Dot(jacobian, bodies_[body]->FreeResponse(jacobian));
    });
    const bool is_frozen = row.lower == row.upper || (is_crowded && row.is_in_pile());
    rows_.push_back({.of = row,
                     .most_damping = inverse_mass > 0 ? kRigid / inverse_mass : 0,
                     .damping = 0,
                     .impulse = row.force * time,
                     .kept = 0,
                     .state = is_frozen ? kFrozen : kHolds});
    is_rigid_ &= !row.is_contact && !row.is_damper() && std::isinf(row.lower) && std::isinf(row.upper);
  }
  FindDampings();
  Factor();
}

// Returns whether any has changed by more than rounding.
bool Linkage::FindDampings() {
  bool has_changed = false;
  YieldPoint(5 * rows_.size());
  for (Row& row : rows_) {
    const double damping =
        std::min(row.most_damping, row.of.damping * (row.of.has_inertia ? 1 : time_ - start_));
    if (std::abs(damping - row.damping) <= 1e-6 * damping) continue;
    row.damping = damping;
    has_changed = true;
  }
  return has_changed;
}

bool Linkage::SetTime(double time) {
  if (std::abs(time - time_) < 1e-9 * time) return false;
  const bool is_forwards = time > time_;
  YieldPoint(5 * rows_.size());
  for (Row& row : rows_) {
    if (is_forwards && row.of.is_damper()) row.kept = row.impulse;
    row.impulse *= time / time_;
  }
  if (is_forwards) start_ = time_;
  time_ = time;
  start_ = std::min(start_, 0.999 * time);
  if (!FindDampings()) return false;
  Factor();
  return true;
}

void Linkage::SetDrags(std::vector<Drag> drags) {
  drags_ = std::move(drags);
  Factor();
}

// A contact or a limit has borne the matter's lead, so it may take back what it gave in that time.
double Linkage::LeadOf(const Constraint& row) const {
  return row.friction == 0 && row.lower != row.upper ? row.force * lead_ : 0;
}

std::vector<Twist> Linkage::Respond(std::span<const Impulse> impulses) const {
  YieldPoint(20 * bodies_.size());
  std::vector<double> all(6 * bodies_.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = Part(impulses[i / 6], static_cast<int>(i % 6));
  system_->Solve(all.data());
  std::vector<Twist> twists;
  twists.reserve(bodies_.size());
  for (size_t i = 0; i < all.size(); i += 6)
    twists.push_back({{all[i], all[i + 1], all[i + 2]}, {all[i + 3], all[i + 4], all[i + 5]}});
  return twists;
}

std::vector<Twist> Linkage::Velocities(std::span<const Impulse> momenta) const {
  std::vector sources(momenta.begin(), momenta.end());
  YieldPoint(20 * rows_.size());
  for (const Row& row : rows_) {
    const double impulse = row.state == kHolds ? row.kept + row.damping * row.of.speed : row.impulse;
    row.of.ForEnds([&](uint32_t body, const Impulse& jacobian) { sources[body] += impulse * jacobian; });
  }
  return Respond(sources);
}

bool Linkage::Revise(std::span<const Impulse> momenta) {
  int attempts = 0;
  for (; !is_rigid_ && attempts < kMostRevisions && UpdateStates(Velocities(momenta)); ++attempts) Factor();
  return attempts > 0;
}

void Linkage::AddDamped(std::span<const Twist> changes, std::span<Impulse> impulses) const {
  YieldPoint(20 * rows_.size());
  for (const Row& row : rows_) {
    if (row.state != kHolds || !row.of.is_damper()) continue;
    const double taken = row.damping * RateOf(row.of, changes);
    row.of.ForEnds([&](uint32_t body, const Impulse& jacobian) { impulses[body] += taken * jacobian; });
  }
}

void Linkage::AddReleases(std::span<Impulse> impulses) const {
  YieldPoint(10 * rows_.size());
  for (const Row& row : rows_) {
    if (row.state != kAtLower && row.state != kAtUpper) continue;
    row.of.ForEnds(
        [&](uint32_t body, const Impulse& jacobian) { impulses[body] += -LeadOf(row.of) * jacobian; });
  }
}

void Linkage::Factor() {
  // A row that has given way adds zeros, which keep the pattern. Rows on the same bodies add up first.
  std::map<std::pair<uint32_t, uint32_t>, Drag> blocks;
  for (uint32_t body = 0; body < bodies_.size(); ++body) {
    YieldPoint(500);
    Drag& block = blocks[{body, body}] = drags_[body];
    for (int i = 0; i < 6; ++i) {
      Impulse unit;
      Part(unit, i) = 1;
      block[i] += bodies_[body]->MomentumOf({unit.linear, unit.angular});
    }
  }
  for (const Row& row : rows_) {
    YieldPoint(300);
    if (row.state == kFrozen) continue;
    const double damping = row.state == kHolds ? row.damping : 0;
    row.of.ForEnds([&](uint32_t body, const Impulse& jacobian) {
      row.of.ForEnds([&](uint32_t other, const Impulse& others) {
        Drag& block = blocks[{body, other}];
        for (int i = 0; i < 6; ++i) block[i] += damping * Part(jacobian, i) * others;
      });
    });
  }
  system_->Clear(0);
  for (const auto& [bodies, block] : blocks) {
    YieldPoint(200);
    for (int i = 0; i < 36; ++i)
      system_->Add(size_t{6} * bodies.first + i / 6, size_t{6} * bodies.second + i % 6,
                   Part(block[i / 6], i % 6));
  }
  system_->Factor(6 * bodies_.size());
}

// Returns whether any row has changed its state. A row passes from one bound to the other only by holding.
bool Linkage::UpdateStates(std::span<const Twist> velocities) {
  bool has_changed = false;
  double load = 0;
  for (size_t i = 0; i < rows_.size(); ++i) {
    YieldPoint(30);
    Row& row = rows_[i];
    const Constraint& of = row.of;
    if (i > 0 && rows_[i - 1].of.friction > 0 && of.friction == 0) load = 0;
    if (row.state == kFrozen) continue;
    const double wanted = row.kept + row.damping * (of.speed - RateOf(of, velocities));
    if (of.friction > 0) load = std::max(load, 0.0);
    const double lower = of.friction > 0 ? -of.friction * load : of.lower * time_ - LeadOf(of);
    const double upper = of.friction > 0 ? of.friction * load : of.upper * time_ - LeadOf(of);
    State next = wanted < lower ? kAtLower : wanted > upper ? kAtUpper : kHolds;
    if (row.state != kHolds && next != row.state) next = lower < upper ? kHolds : row.state;
    const double bound = next == kAtLower ? lower : upper;
    row.impulse = next != kHolds ? bound : row.state == kHolds ? wanted : row.impulse;
    has_changed |= (next == kHolds) != (row.state == kHolds);
    row.state = next;
    if (of.is_contact && of.friction == 0) load += (row.impulse + LeadOf(of)) * time_ / (time_ + lead_);
  }
  return has_changed;
}

}  // namespace orrery
