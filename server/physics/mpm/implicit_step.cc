#include "server/physics/mpm/implicit_step.h"

#include <algorithm>
#include <numeric>

#include "server/physics/mpm/tuning.h"
#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/shown_bodies.h"

namespace orrery::mpm {
namespace {

constexpr Quad kXyz = {1, 1, 1, 0};

// At rest, the error of a step counts against this share of the energy that is stored.
constexpr double kStoredShare = 0.01;

// A new grid upsets the balance a little, so a first acceleration counts as a vibration only by this share.
constexpr double kAccelerationShare = 0.01;

Quad ToQuad(const Vec3& a) { return AsQuad(ToFloat4(a)); }

}  // namespace

ImplicitStep::ImplicitStep(const Matter& matter, LagrangianStep& step, double h, double explicit_substep,
                           Executor& executor)
    : matter_(matter),
      grid_(matter.grid),
      step_(step),
      rows_(step.rows()),
      h_(h),
      explicit_substep_(explicit_substep),
      executor_(executor),
      energies_(matter.particles.bins.size()) {}

double ImplicitStep::Product(const Vector& a, const Vector& b) {
  YieldPoint(3 * a.size());
  using Wide = double __attribute__((vector_size(32)));
  Wide sum = {};
  for (size_t i = 0; i < a.size(); ++i)
    sum += __builtin_convertvector(a[i], Wide) * __builtin_convertvector(b[i], Wide);
  return sum[0] + sum[1] + sum[2];
}

void ImplicitStep::ListUnknowns() {
  const Space& space = matter_.space;
  MeteredVector<float> of_nodes(kBlockNodes * grid_.topology.blocks.size());
  for (uint32_t block = 0; block < grid_.topology.blocks.size(); ++block) {
    YieldPoint(200);
    const uint32_t material = matter_.particles.bins[grid_.topology.SourcesOf(block)[0] / 8].material;
    const double rate2 =
        SurveyAtRest(matter_.materials, material).sound2 / math::Squared(space.shortest_side) + 1 / (h_ * h_);
    is_touching_.resize(
        std::max<size_t>(is_touching_.size(), PieceOf(grid_.topology.blocks[block].field) + 1));
    for (uint32_t node = kBlockNodes * block; node < kBlockNodes * (block + 1); ++node) {
      if (grid_.start[node].w == 0) continue;
      nodes_.push_back(node);
      of_nodes[node] = compliances_.emplace_back(static_cast<float>(1 / (grid_.start[node].w * rate2)));
    }
  }
  rows_.SetStiffnesses(of_nodes, 1 / explicit_substep_, /*is_loaded=*/stored_energy_ > 0);

  std::vector<double> stiffnesses(rows_.bodies_.size());
  for (const Patch& patch : rows_.patches_) {
    YieldPoint(20 * patch.rows.size());
    for (const Patch::Row& row : patch.rows) {
      if (row.body != kNone && rows_.bodies_[row.body].is_dynamic()) stiffnesses[row.body] += row.normal_mass;
    }
  }
  for (uint32_t body = 0; body < stiffnesses.size(); ++body) {
    if (stiffnesses[body] == 0) continue;
    bodies_.push_back(body);
    const double inertia = 1 / (rows_.bodies_[body].inverse_mass * space.ParticleVolume() * h_ * h_);
    compliances_.insert(compliances_.end(), 2, static_cast<float>(1 / (stiffnesses[body] + inertia)));
  }
}

// Leaves on the grid the velocities of an explicit substep from rest, at the shifts that it has.
void ImplicitStep::KickFromRest(std::span<double> energies) {
  const size_t count = kBlockNodes * grid_.topology.blocks.size();
  YieldPoint(2 * count);
  for (size_t node = 0; node < count; ++node) grid_.velocity[node] = {0, 0, 0, grid_.velocity[node].w};
  ScatterForces(matter_, {.lapse = energies.empty() ? h_ : 0, .keep = Keep::kNothing, .energies = energies},
                executor_);
  grid_.Kick(explicit_substep_, matter_.space.gravity, executor_);

  const std::span<Collider> bodies = rows_.bodies_;
  std::vector<Collider> resting(bodies.begin(), bodies.end());
  for (Collider& body : resting) {
    body.motion.velocity = body.motion.spin = {};
    // For this first guess, one that is held does not yield at all.
    if (std::exchange(body.among, nullptr) != nullptr) body.inverse_mass = 0;
  }
  rows_.bodies_ = resting;
  rows_.KickBodies(explicit_substep_);
  rows_.Solve(explicit_substep_, h_, executor_);
  rows_.Converge(kTuning.contact_tolerance / 10, executor_);
  rows_.bodies_ = bodies;
}

// Finds the accelerations at the start. The first multipliers are the contacts' forces there, or if the
// matter is under load already, where it would be if it went on as it did.
void ImplicitStep::FindFirstForces() {
  for (const Patch& patch : rows_.patches_) {
    YieldPoint(5 * patch.rows.size());
    for (const Patch::Row& row : patch.rows) {
      if (row.body != kNone) rows_.bodies_[row.body].Engage();
    }
  }
  KickFromRest(energies_);
  stored_energy_ = std::accumulate(energies_.begin(), energies_.end(), 0.0);
  const size_t count = kBlockNodes * grid_.topology.blocks.size();
  YieldPoint(3 * count);
  for (size_t node = 0; node < count; ++node) {
    if (grid_.start[node].w > 0)
      first_accelerations_.push_back(static_cast<float>(1 / explicit_substep_) * kXyz *
                                     AsQuad(grid_.velocity[node]));
  }
  for (size_t body = 0; body < rows_.bodies_.size(); ++body)
    rows_.moves_[body] = h_ * rows_.bodies_[body].motion.twist();
  if (stored_energy_ == 0) return;
  for (size_t node = 0; node < count; ++node)
    grid_.shift[node] = AsFloat4(static_cast<float>(h_) * kXyz * AsQuad(grid_.start[node]) +
                                 Quad{0, 0, 0, grid_.shift[node].w});
  grid_.CopyToFollowers(grid_.shift);
  KickFromRest({});
}

// A piece that touches nothing falls, and one that touches something goes on as it did.
void ImplicitStep::Guess() {
  const auto piece_of = [&](uint32_t node) {
    return PieceOf(grid_.topology.blocks[node / kBlockNodes].field);
  };
  const double reach = h_ * h_ * Norm(matter_.space.gravity) + 1e-3 * matter_.space.spacing;
  for (const Patch& patch : rows_.patches_) {
    YieldPoint(20 * patch.rows.size());
    for (const Patch::Row& row : patch.rows) {
      for (const uint32_t term : {row.first_term, row.end_term - 1})
        is_touching_[piece_of(patch.terms[term].node)] |= row.gap < reach ? 1 : 0;
    }
  }
  YieldPoint(10 * nodes_.size());
  for (const uint32_t node : nodes_) {
    const Quad fall = is_touching_[piece_of(node)] != 0 ? Quad{} : ToQuad(h_ * h_ * matter_.space.gravity);
    shifts_.push_back(static_cast<float>(h_) * kXyz * AsQuad(grid_.start[node]) + fall);
  }
  for (const uint32_t body : bodies_) {
    shifts_.push_back(ToQuad(rows_.moves_[body].velocity));
    shifts_.push_back(ToQuad(rows_.bodies_[body].reach * rows_.moves_[body].spin));
  }
}

Twist ImplicitStep::BodyMove(const Vector& shifts, size_t body) const {
  const size_t first = nodes_.size() + 2 * body;
  return {AsFloat4(shifts[first]).xyz(),
          AsFloat4(shifts[first + 1]).xyz() / rows_.bodies_[bodies_[body]].reach};
}

// The unknowns of a body are the move that it would make if it were free. Its constraints pass on a part of
// what that has beyond its move with no push.
void ImplicitStep::MoveBodies(const Vector& shifts) {
  if (bodies_.empty()) return;
  std::vector<Impulse> momenta(rows_.bodies_.size());
  for (size_t i = 0; i < bodies_.size(); ++i) {
    const Collider& body = rows_.bodies_[bodies_[i]];
    const Twist& unpushed = rows_.moves_[bodies_[i]] = h_ * (body.motion.twist() + h_ * body.accelerations());
    momenta[bodies_[i]] = body.MomentumOf(BodyMove(shifts, i) - unpushed);
  }
  const std::vector<Twist> changes = Responses(rows_.bodies_, momenta);
  for (const uint32_t body : bodies_) rows_.moves_[body] = rows_.moves_[body] + changes[body];
}

// Returns whether the contacts' present forces make one of the bodies' constraints give way or take hold.
bool ImplicitStep::ReviseBodies() {
  return ReviseConstraints(rows_.bodies_, h_, rows_.BodyImpulses(h_, /*dynamic_too=*/true));
}

// The first call is for no shifts.
void ImplicitStep::Evaluate(const Vector& shifts, Vector& gradient, bool updates_multipliers) {
  const FlushDenormals flush;
  ++evaluations_;
  YieldPoint(10 * nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    grid_.shift[nodes_[i]] = AsFloat4(shifts[i] + Quad{0, 0, 0, grid_.shift[nodes_[i]].w});
    grid_.velocity[nodes_[i]] = {0, 0, 0, grid_.velocity[nodes_[i]].w};
  }
  grid_.CopyToFollowers(grid_.shift);
  MoveBodies(shifts);
  survey_ = ScatterForces(matter_,
                          {.lapse = h_,
                           .keep = Keep::kNothing,
                           .energies = updates_multipliers ? energies_ : std::span<double>()},
                          executor_);
  grid_.Kick(1, matter_.space.gravity, executor_);
  const auto h = static_cast<float>(h_), rate2 = static_cast<float>(1 / (h_ * h_));
  double work = 0;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Quad acceleration = kXyz * AsQuad(grid_.velocity[nodes_[i]]);
    if (i == accelerations_at_rest_.size()) accelerations_at_rest_.push_back(acceleration);
    work += grid_.start[nodes_[i]].w *
            Dot3(shifts[i], rate2 * shifts[i] + accelerations_at_rest_[i] - acceleration);
  }
  scale_ = std::abs(work) / 2 + kStoredShare * stored_energy_;
  std::vector<Impulse> forces(bodies_.empty() ? 0 : rows_.bodies_.size());
  rows_.AddPenalties(updates_multipliers, forces, executor_);

  gradient.resize(shifts.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Quad start = AsQuad(grid_.start[nodes_[i]]);
    gradient[i] = start[3] * kXyz * (rate2 * (shifts[i] - h * start) - AsQuad(grid_.velocity[nodes_[i]]));
  }
  if (bodies_.empty()) return;
  const double volume = matter_.space.ParticleVolume();
  std::vector<Impulse> excess(rows_.bodies_.size());
  for (size_t i = 0; i < bodies_.size(); ++i) {
    const Collider& body = rows_.bodies_[bodies_[i]];
    const Twist acceleration =
        1 / (h_ * h_) * (BodyMove(shifts, i) - h_ * body.motion.twist()) - body.accelerations();
    excess[bodies_[i]] = 1 / volume * body.MomentumOf(acceleration);
    excess[bodies_[i]] += -1 * forces[bodies_[i]];
  }
  const std::vector<Twist> answers = Responses(rows_.bodies_, excess);
  for (size_t i = 0; i < bodies_.size(); ++i) {
    const Collider& body = rows_.bodies_[bodies_[i]];
    const Impulse unbalanced = body.MomentumOf(answers[bodies_[i]]);
    gradient[nodes_.size() + 2 * i] = ToQuad(unbalanced.linear);
    gradient[nodes_.size() + 2 * i + 1] = ToQuad(unbalanced.angular / body.reach);
  }
}

// Each iteration tries one point along its direction, and goes to the root of the secant. It takes the
// gradient there from the secant too, but for every few. Rounding leaves a large residual in a slender piece,
// so the error is told by how much the last iterations have lowered the potential (Hestenes and Stiefel
// 1952).
bool ImplicitStep::Minimize(int most_evaluations) {
  constexpr int kWindow = 6, kExactPeriod = 6;
  const FlushDenormals flush;
  const size_t count = shifts_.size();
  Vector direction(count), scaled(count), trial(count), trial_gradient, last_gradient = gradient_;
  std::array<double, kWindow> gains;
  gains.fill(HUGE_VAL);
  double last_square = HUGE_VAL, length = 1;
  for (int iteration = 0; evaluations_ < most_evaluations; ++iteration) {
    for (size_t i = 0; i < count; ++i) scaled[i] = compliances_[i] * gradient_[i];
    const double square = Product(gradient_, scaled);
    if (!(square > 0)) return square == 0;
    const auto beta =
        static_cast<float>(std::max((square - Product(last_gradient, scaled)) / last_square, 0.0));
    for (size_t i = 0; i < count; ++i) direction[i] = beta * direction[i] - scaled[i];
    const double slope = Product(gradient_, direction);
    last_square = slope < 0 ? square : HUGE_VAL;
    if (slope >= 0) continue;

    double share = 0;
    for (bool is_first = true; evaluations_ < most_evaluations; is_first = false) {
      for (size_t i = 0; i < count; ++i) trial[i] = shifts_[i] + static_cast<float>(length) * direction[i];
      Evaluate(trial, trial_gradient);
      const double rise = Product(trial_gradient, direction) - slope;
      if (!std::isfinite(rise)) return false;
      share = rise > 0 ? std::min(-slope / rise, 10.0) : 10;
      if (share < 3 && (share > 0.1 || !is_first)) break;
      length *= share;
    }
    last_gradient = gradient_;
    for (size_t i = 0; i < count; ++i) {
      shifts_[i] += static_cast<float>(share * length) * direction[i];
      gradient_[i] += static_cast<float>(share) * (trial_gradient[i] - gradient_[i]);
    }
    if (iteration % kExactPeriod == kExactPeriod - 1) Evaluate(shifts_, gradient_);
    gains[iteration % kWindow] = -slope * share * length / 2;
    if (std::accumulate(gains.begin(), gains.end(), 0.0) < math::Squared(kTuning.implicit_tolerance) * scale_)
      return true;
    length *= 1.3 * share;
  }
  return false;
}

// In units of what is allowed, for the piece that loses most. A vibration that is lost has had a speed, or
// else a first acceleration along the displacement. One may be lost that gravity would outrun in a small part
// of the step.
double ImplicitStep::LargestLoss() const {
  struct Sums {
    double loss = 0, energy = 0, mass = 0;
  };
  std::vector<Sums> pieces(is_touching_.size());
  std::vector<double> works(pieces.size());
  const Quad fall = ToQuad(h_ * matter_.space.gravity);
  YieldPoint(20 * nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const uint32_t piece = PieceOf(grid_.topology.blocks[nodes_[i] / kBlockNodes].field);
    const Quad start = AsQuad(grid_.start[nodes_[i]]), own_fall = is_touching_[piece] != 0 ? Quad{} : fall,
               velocity = shifts_[i] / static_cast<float>(h_), change = velocity - start - own_fall;
    pieces[piece].loss += start[3] * Dot3(change, change) / 2.0;
    pieces[piece].energy += start[3] * Dot3(velocity, velocity) / 2.0;
    pieces[piece].mass += start[3];
    if (is_touching_[piece] != 0)
      works[piece] += start[3] * Dot3(first_accelerations_[i], static_cast<float>(h_) * change) / 2.0;
  }
  for (size_t bin = 0; bin < energies_.size(); ++bin)
    pieces[PieceOf(matter_.particles.bins[bin].field)].energy += energies_[bin];
  Sums all;
  for (size_t piece = 0; piece < pieces.size(); ++piece) {
    pieces[piece].loss += kAccelerationShare * std::abs(works[piece]);
    all.energy += pieces[piece].energy;
  }
  for (size_t i = 0; i < bodies_.size(); ++i) {
    const Collider& body = rows_.bodies_[bodies_[i]];
    const Twist velocity = 1 / h_ * rows_.moves_[bodies_[i]], change = velocity - body.motion.twist();
    const double volume = matter_.space.ParticleVolume(), mass = 1 / (body.inverse_mass * volume);
    all.loss += Dot(body.MomentumOf(change), change) / volume / 2;
    all.energy += mass * Square(velocity.velocity) / 2;
    all.mass += mass;
  }
  pieces.push_back(all);
  double largest = 0;
  for (const auto& [loss, energy, mass] : pieces) {
    const double allowed =
        kTuning.implicit_loss * energy + mass * math::Squared(kTuning.unseen_fall) * Dot3(fall, fall) / 2;
    if (!(loss <= largest * allowed)) largest = loss / allowed;
  }
  return largest;
}

// Rounding can hide from the iterations a load that would move a piece as a whole, since inertia is so weak
// beside its stiffness. So the forces on each must add up, but for a small share of its contacts' own.
bool ImplicitStep::IsInBalance(const Vector& gradient) const {
  struct Sums {
    Vec3 force, moment, center, doubt;
    double mass = 0;
    Aabb box = Aabb::Empty();
  };
  std::vector<Sums> pieces(is_touching_.size());
  const Space& space = matter_.space;
  YieldPoint(40 * nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const auto [key, field] = grid_.topology.blocks[nodes_[i] / kBlockNodes];
    const Vec3 place =
                   space.Center(key) + Times(space.cell, PlaceOfNode(nodes_[i])) + AsFloat4(shifts_[i]).xyz(),
               force = AsFloat4(gradient[i]).xyz();
    const Float4& start = grid_.start[nodes_[i]];
    const double doubt =
        start.w * kTuning.implicit_tolerance * (Norm(space.gravity) + Norm(start.xyz()) / (10 * h_)) +
        1e-5 * Norm(force);
    Sums& sums = pieces[PieceOf(field)];
    sums = {sums.force + force,
            sums.moment + Cross(place, force),
            sums.center + start.w * place,
            sums.doubt + Vec3{doubt, doubt, doubt},
            sums.mass + start.w,
            sums.box.Including(place)};
  }
  for (const Patch& patch : rows_.patches_) {
    YieldPoint(30 * patch.rows.size());
    for (const Patch::Row& row : patch.rows) {
      const double grip = std::clamp(row.friction, 0.01f, 1.0f);
      const Vec3 size = row.normal_impulse * (Abs(AsFloat4(row.normal).xyz()) + Vec3{grip, grip, grip});
      for (const uint32_t term : {row.first_term, row.end_term - 1})
        pieces[PieceOf(grid_.topology.blocks[patch.terms[term].node / kBlockNodes].field)].doubt +=
            kTuning.implicit_imbalance / 2 * Abs(size);
    }
  }
  return std::ranges::all_of(pieces, [](const Sums& sums) {
    if (sums.mass == 0) return true;
    const Vec3 excess = Abs(sums.force) - sums.doubt,
               moment = sums.moment - Cross(sums.center / sums.mass, sums.force);
    return std::max({excess.x, excess.y, excess.z}) <= 0 &&
           Norm(moment) <= Norm(sums.doubt) * Norm(sums.box.max - sums.box.min) / 4;
  });
}

// Backward Euler would let a free piece fall twice too far.
void ImplicitStep::Take() {
  const Quad excess = ToQuad(h_ * h_ / 2 * matter_.space.gravity);
  YieldPoint(10 * nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    Float4 &velocity = grid_.velocity[nodes_[i]], &shift = grid_.shift[nodes_[i]];
    velocity = AsFloat4(shifts_[i] / static_cast<float>(h_) + Quad{0, 0, 0, velocity.w});
    if (is_touching_[PieceOf(grid_.topology.blocks[nodes_[i] / kBlockNodes].field)] == 0)
      shift = AsFloat4(AsQuad(shift) - excess);
  }
  grid_.CopyToFollowers(grid_.shift);
  rows_.KickBodies(h_);
  rows_.PushBodies(h_, /*dynamic_too=*/true);
  for (size_t i = 0; i < bodies_.size(); ++i) {
    const Twist velocity = 1 / h_ * rows_.moves_[bodies_[i]];
    rows_.bodies_[bodies_[i]].motion.velocity = velocity.velocity;
    rows_.bodies_[bodies_[i]].motion.spin = velocity.spin;
  }
  rows_.DriftBodies(h_);
  step_.NoteImplicitStep(h_, survey_);
}

ImplicitStep::Outcome ImplicitStep::Try(int most_evaluations) {
  constexpr int kMostRounds = 6;
  FindFirstForces();
  ListUnknowns();
  Guess();
  ReviseBodies();

  Evaluate(Vector(shifts_.size()), gradient_);
  Evaluate(shifts_, gradient_);
  double loss = 0;
  bool is_in_balance = false;
  for (int round = 0; round < kMostRounds; ++round) {
    if (!Minimize(most_evaluations)) return {false, 0.25, evaluations_};
    Vector before;
    Evaluate(shifts_, before, /*updates_multipliers=*/true);
    loss = LargestLoss();
    if (!(loss < 100)) break;
    is_in_balance = !ReviseBodies() && IsInBalance(gradient_);
    Evaluate(shifts_, gradient_);
    double change = 0;
    for (size_t i = 0; i < before.size(); ++i)
      change += compliances_[i] * Dot3(gradient_[i] - before[i], gradient_[i] - before[i]);
    if (is_in_balance && change < 10 * math::Squared(kTuning.implicit_tolerance) * scale_) break;
  }
  const double wear =
      std::max(survey_.travel / step_.most_travel(), survey_.distortion / kTuning.max_implicit_distortion);
  const double excess = std::max(std::sqrt(loss), wear);
  if (excess <= 1 && !is_in_balance) return {false, 0, evaluations_};
  if (excess <= 1) Take();
  return {excess <= 1, excess < 0.2 ? 4 : excess < 1e6 ? 0.8 / excess : 0, evaluations_};
}

}  // namespace orrery::mpm
