// The particle-grid liquid's step.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "server/physics/liquid/flip/compression.h"
#include "server/physics/liquid/flip/confinement.h"
#include "server/physics/liquid/flip/emission.h"
#include "server/physics/liquid/flip/faces.h"
#include "server/physics/liquid/flip/flip.h"
#include "server/physics/liquid/flip/free_parts.h"
#include "server/physics/liquid/flip/inflows.h"
#include "server/physics/liquid/flip/mixture.h"
#include "server/physics/liquid/flip/projection.h"
#include "server/physics/liquid/flip/sheet_sides.h"
#include "server/physics/liquid/flip/solids.h"
#include "server/physics/liquid/flip/state.h"
#include "server/physics/liquid/flip/surface.h"
#include "server/physics/liquid/flip/tension.h"
#include "server/physics/liquid/flip/thin_walls.h"
#include "server/physics/liquid/flip/transfers.h"
#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/liquid/flip/two_sides.h"
#include "server/physics/parallel/flush_denormals.h"

namespace orrery::flip {
namespace {

// The largest square of the particles' speeds, and the sum of the squares.
struct SquareSpeeds {
  static SquareSpeeds Of(std::span<const Particle> particles) {
    float largest = 0, sum = 0;
    for (const Particle& particle : particles) {
      const auto& [x, y, z] = particle.velocity;
      largest = std::max(largest, x * x + y * y + z * z);
      sum += x * x + y * y + z * z;
    }
    return {std::isnan(sum) ? HUGE_VAL : largest, sum};
  }

  void Add(const SquareSpeeds& part) { *this = {std::max(largest, part.largest), sum + part.sum}; }

  double largest = 0, sum = 0;
};

class FlipSolver final : public MatterSolver, public SheetConsumer, public PorousFlow {
 public:
  FlipSolver(TankDef def, Executor& executor)
      : def_(std::move(def)),
        bodies_(def_.spacing, def_.bodies, ClearanceOf(def_)),
        state_(def_, bodies_, executor),
        room_finder_(state_.space),
        sheet_coupling_(state_.space),
        sheet_sides_(state_.space),
        immersed_(state_.space),
        projection_(state_.space, def_.tolerance, sheet_coupling_, immersed_),
        free_parts_(state_.space) {
    for (size_t liquid = 0; liquid < def_.liquids.size(); ++liquid)
      groups_.push_back(state_.Describe(liquid));
    const std::span<const Particle> all = state_.particles.all.First(state_.particles.count);
    NoteSpeeds(executor.Reduce(all.size(), 8192, SquareSpeeds(), [&](size_t begin, size_t end) {
      return SquareSpeeds::Of(all.subspan(begin, end - begin));
    }));
  }

  void SetColliders(std::span<Collider> colliders, Executor& /*executor*/) override {
    bodies_.SetColliders(colliders);
  }
  void SetBoundaries(Boundaries& boundaries) override { boundaries_ = &boundaries; }
  double ExchangeInterval() const override { return LongestWithDecay(state_.progress.last_step).seconds; }
  double Resolution() const override { return def_.spacing; }
  void StartStep(double duration, Executor& /*executor*/) override {
    state_.progress.last_step = left_of_step_ = duration;
  }

  absl::Status Proceed(double duration, Executor& executor) override {
    const SubstepDriver driver{
        state_.progress.last_step, max_substeps(),
        def_.is_of_materials ? "Lower dt, or use a larger cell_size" : "Lower dt, or use a larger spacing"};
    const auto limit = [&](const Substep& next) {
      SubstepLimit longest = LongestWithDecay(next.remaining);
      // Other matter meets it once in a coupling step, which is about as short as its own substep.
      longest.sustained = longest.seconds;
      if (sheets_ != nullptr || !grains_.empty()) longest.seconds = HUGE_VAL;
      return longest;
    };
    const auto take = [&](const Substep& substep) {
      const absl::Status status = Kick(substep.length, executor);
      owes_drift_ = substep.is_last() && (boundaries_->can_move() || sheets_ != nullptr);
      return !status.ok() || owes_drift_ ? status : Drift(executor);
    };
    return Run([&] { return driver.Run(duration, limit, take); }, executor);
  }

  absl::Status FollowBodies(Executor& executor) override {
    return std::exchange(owes_drift_, false) ? Run([&] { return Drift(executor); }, executor)
                                             : absl::OkStatus();
  }

  MatterBounds Bounds(Executor& executor) const override { return state_.Bounds(executor); }

  void ListGrains(const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains,
                  Executor& /*executor*/) const override {
    if ((kinds & Grain::kDrop) != 0) state_.ListGrains(box, grains);
  }

  void LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, double h,
                  Executor& /*executor*/) override {
    state_.LoadGrains(grains, loads, h);
  }

  double KickOf(double h) const override { return (state_.progress.last_substep + h) / 2; }

  void Immerse(std::span<Immersed> grains) override { grains_ = grains; }
  void SetSheets(DeformableBoundary* sheets) override { sheets_ = sheets; }

  // Before the first substep, the load is at most that of the whole domain's depth.
  double LongestAmongSheets() const override {
    const Space& space = state_.space;
    const double head = Dot(Abs(space.gravity), (def_.domain.max - def_.domain.min) / space.cell);
    return std::min(ExchangeInterval(), state_.progress.substeps == 0
                                            ? std::sqrt(kTuning.sheet_lag * kTuning.sheet_mass / head)
                                            : sheet_coupling_.LongestSubstep());
  }

  double LargestStableSubstep() const override { return ExchangeInterval(); }
  size_t Rows(size_t group, size_t /*array*/) const override { return state_.emission[group].count(); }
  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    state_.ReadArray(group, array, stride, out, executor);
  }
  std::vector<double> Diagnostics(size_t group, Executor& executor) const override {
    return state_.Diagnostics(group, executor);
  }
  absl::Status Check(const Assignment& assignment) const override {
    return state_.emission[assignment.group].Check(assignment);
  }
  void Assign(const Assignment& assignment, Executor& /*executor*/) override {
    state_.emission[assignment.group].Assign(assignment);
  }
  void HashState(StateHasher& hasher) const override {
    state_.Hash(hasher);
    sheet_coupling_.HashState(hasher);
  }
  void VisitState(Archive& archive, const StepTime& now) override { state_.Visit(archive, now); }
  void VisitSheetState(Archive& archive, const DeformableBoundary& sheets) override {
    sheet_coupling_.VisitState(archive, sheets);
  }

 private:
  void NoteSpeeds(const SquareSpeeds& speeds) {
    state_.progress.fastest = std::sqrt(speeds.largest);
    state_.progress.rms_speed =
        std::sqrt(speeds.sum / static_cast<double>(std::max<size_t>(state_.particles.count, 1)));
  }

  // Emitters and the bodies that are in the domain within `time` count among the speeds.
  SubstepLimit Longest(double time) const {
    const double cfl = state_.progress.meets_fixed_body != 0 ? kTuning.body_cfl : kTuning.fastest_cfl;
    double speed = state_.space.cell *
                   std::max(state_.progress.fastest / cfl, state_.progress.rms_speed / kTuning.bulk_cfl);
    // Straight paths crowd the particles by the square of the substep, so that shrinks until they are within
    // the tolerance.
    speed *= std::clamp(state_.progress.compression / def_.tolerance, 1.0, 2 * kTuning.fastest_cfl);
    for (const EmittersAndSinks& emission : state_.emission)
      speed = std::max(speed, emission.Fastest(state_.progress.time, state_.progress.time + time));
    time = std::min(time, LongestSubstep(def_, speed).seconds);
    return LongestSubstep(def_, std::max(speed, bodies_.FastestNear(def_.domain, time) / cfl));
  }

  // Before the first substep, nothing tells how fast the liquid will slow down.
  SubstepLimit LongestWithDecay(double time) const {
    const Progress& progress = state_.progress;
    SubstepLimit limit = Longest(time);
    if (state_.space.diffusivity * progress.last_step <= kTuning.thick_diffusion) return limit;
    const double wanted = progress.substeps == 0 ? 0 : kTuning.decay_share / (progress.decay_rate + 1e-300);
    const double seconds = std::max(
        wanted, 1.001 * progress.last_step / std::min<double>(kTuning.most_decay_substeps, max_substeps()));
    return seconds < limit.seconds ? SubstepLimit{seconds, "its viscosity"} : limit;
  }

  absl::Status Run(absl::FunctionRef<absl::Status()> work, Executor& executor) {
    absl::Status status;
    executor.WithWorkerPool(pool_size_, [&] { status = CatchNoRoom("its grid needs ", work); });
    if (status.ok()) return status;
    const auto name = [](std::string* out, const GroupInfo& group) {
      absl::StrAppend(out, "\"", group.name, "\"");
    };
    return Prefixed(absl::StrCat("liquid ", absl::StrJoin(groups_, " or ", name), ": "), status);
  }

  Projection::Viscosity ViscosityFor(double kick) const {
    const Space& space = state_.space;
    if (space.diffusivity * kick > kTuning.thick_diffusion) return Projection::Viscosity::kThick;
    const bool matters =
        space.wall_friction > 0 ||
        space.diffusivity * Longest(state_.progress.last_step).seconds > kTuning.least_diffusion;
    return matters ? Projection::Viscosity::kThin : Projection::Viscosity::kNone;
  }

  // A substep is that of Zhu and Bridson 2005, section 4.2, as a leapfrog scheme. Its first half finds the
  // grid's flow, and pushes the bodies.
  absl::Status Kick(double h, Executor& executor) {
    Progress& progress = state_.progress;
    const Space& space = state_.space;
    leap_ = {.drift = h, .kick = (progress.last_substep + h) / 2};
    const std::span<const Collider> colliders = bodies_.colliders();
    const Projection::Viscosity viscosity = ViscosityFor(leap_.kick);
    leap_.is_thick = viscosity == Projection::Viscosity::kThick;
    const bool needs_margin = !colliders.empty() || viscosity != Projection::Viscosity::kNone ||
                              space.most.tension > 0 || sheets_ != nullptr || !grains_.empty();
    inflows_.emplace(space, state_.emission, bodies_);

    state_.particles.Sort(executor);
    ParticlesToGrid(state_.particles, space, needs_margin, immersed_.Start(std::exchange(grains_, {}), leap_),
                    grid_, executor);
    if (!space.compliances.empty()) FindSqueezes(space, state_.particles, grid_, executor);
    room_finder_.Find(bodies_, grid_, executor);
    sheet_coupling_.Cut(sheets_, grid_, executor);
    immersed_.Displace(grid_, executor);
    FindSurface(space, leap_.is_thick, grid_, executor);
    two_sides_.Part(state_.particles, space, grid_, executor);
    inflows_->CloseFaces(grid_);
    if (viscosity != Projection::Viscosity::kNone || space.most.tension + space.most.confinement > 0)
      MixMaterials(space, state_.particles, grid_, executor);
    StartFaces(space, leap_, grid_, executor);
    sheet_coupling_.Link(leap_, grid_);
    immersed_.Mix(leap_, grid_, executor);
    std::vector<Impulse> impulses(grid_.twists.size());
    if (space.most.confinement > 0) ConfineVorticity(space, leap_.kick, grid_, executor);
    if (space.most.tension > 0) AddSurfaceTension(space, colliders, leap_.kick, grid_, impulses, executor);
    const Projection::Result result = projection_.Run(viscosity, progress.rms_speed, leap_, colliders,
                                                      *boundaries_, impulses, grid_, executor);
    boundaries_->Unload(impulses);
    boundaries_->Take(impulses, leap_.kick, Norm(def_.gravity));
    immersed_.Separate(grid_, executor);
    FinishFaces(space, colliders, leap_.is_thick, grid_, executor);
    sheet_coupling_.Load(grid_);
    ReceiveOnThinWalls(space, grid_, *boundaries_, bodies_.colliders());
    free_parts_.Find(state_.particles, grid_, colliders, *boundaries_, impulses, leap_, executor);
    immersed_.Charge(free_parts_);
    if (sheets_ != nullptr)
      sheet_sides_.Start(*sheets_, state_.particles, state_.Bounds(executor).box, grid_, leap_, executor);
    progress.compression = result.compression;
    progress.meets_fixed_body = MeetsFixedBody() ? 1 : 0;

    progress.iterations += result.iterations;
    if (result.closed.is_crushed) return CrushedBy(result.closed.crusher);
    if (!result.has_converged)
      return absl::AbortedError(
          "its pressure has no solution that could be found. Look for bodies that trap it, and use a finer "
          "resolution there");
    return absl::OkStatus();
  }

  bool MeetsFixedBody() const {
    const std::span<const Collider> colliders = bodies_.colliders();
    return std::ranges::any_of(grid_.body_faces, [&](const MeteredVector<BodyFace>& faces) {
      YieldPoint(5 + faces.size());
      return std::ranges::any_of(faces, [&](const BodyFace& face) {
        return face.body < colliders.size() && !colliders[face.body].is_dynamic();
      });
    });
  }

  absl::Status CrushedBy(std::optional<uint32_t> crusher) const {
    const std::span<const Collider> colliders = bodies_.colliders();
    std::string name = "the body or the emitter that presses on it";
    if (crusher && *crusher < colliders.size()) {
      name = DescribeBody(def_, colliders[*crusher].id);
    } else if (const size_t first = colliders.size() + sheet_coupling_.face_count();
               crusher && *crusher >= first) {
      const auto [liquid, emitter] = inflows_->EmitterOf(*crusher - first);
      name = absl::StrCat("liquids[", liquid, "].emitters[", emitter, "]");
    }
    return absl::AbortedError(absl::StrCat(
        "it is closed in with no free surface, and is being crushed. Give it an opening, or stop ", name));
  }

  // The second half of a substep moves the particles.
  absl::Status Drift(Executor& executor) {
    Progress& progress = state_.progress;
    left_of_step_ -= leap_.drift;
    bodies_.Place(leap_.drift);
    const bool measures = left_of_step_ < 1e-3 * leap_.drift || !state_.space.compliances.empty();
    const Hits hits = MoveParticles(measures, executor);
    const std::span<Collider> colliders = bodies_.colliders();
    for (Collider& body : colliders) body.Drift(leap_.drift);
    sheet_coupling_.Settle(free_parts_);
    progress.fastest = std::max(progress.fastest, free_parts_.Restore(state_.particles, colliders, executor));
    ResolveHits(state_.space, hits, leap_.drift, colliders);
    for (const Hit& hit : hits)
      progress.fastest = std::max(progress.fastest, Norm(hit.particle->velocity.xyz()));
    if (sheets_ != nullptr)
      progress.fastest =
          std::max(progress.fastest, sheet_sides_.Finish(*sheets_, state_.particles, executor));
    std::vector<Impulse> pushes;
    for (Collider& body : colliders) pushes.push_back(std::exchange(body.received, {}));
    boundaries_->PushLater(pushes);
    EmitAndRemove(leap_.drift, bodies_, state_, executor);

    progress.time += leap_.drift;
    progress.last_substep = leap_.drift;
    ++progress.substeps;
    if (std::isfinite(progress.fastest)) return absl::OkStatus();
    return absl::AbortedError("a particle's speed is no longer finite. Check the scene's units");
  }

  Hits MoveParticles(bool measures, Executor& executor) {
    struct Outcome {
      void Add(const Outcome& part) {
        speeds.Add(part.speeds);
        hits.insert(hits.end(), part.hits.begin(), part.hits.end());
      }

      SquareSpeeds speeds;
      Hits hits;
    };
    Particles& particles = state_.particles;
    const Space& space = state_.space;
    const bool has_drops = std::ranges::min(space.densities) < 1;
    const bool looks_back = !bodies_.colliders().empty() || !inflows_->empty() || has_drops ||
                            space.HasRoughWalls() || sheets_ != nullptr || !immersed_.empty();
    Outcome outcome = executor.Reduce(particles.bins.size(), 4, Outcome(), [&](size_t begin, size_t end) {
      const FlushDenormals flush;
      Outcome part;
      for (size_t index = begin; index < end; ++index) {
        const Bin& bin = particles.bins[index];
        const uint32_t block = grid_.reaches[index].block;
        const std::span<Particle> own = particles.all.First(bin.end).subspan(bin.begin);
        const std::span<Particle> before = particles.spare.First(bin.end).subspan(bin.begin);
        if (looks_back) std::ranges::copy(own, before.begin());
        free_parts_.SumBefore(index, own);
        GridToParticles(grid_, space, leap_, measures, index, own);
        two_sides_.Correct(grid_, leap_, block, before, own);

        if (has_drops) SeparateDrops(space, grid_, leap_, block, before, own);
        immersed_.Expel(grid_, block, before, own);
        if (!inflows_->empty()) inflows_->Carry(grid_.blocks.CornerOf(block), leap_.drift, before, own);
        const bool has_met_wall = Collide(space, bodies_, leap_.drift, grid_, block, before, own, part.hits);
        free_parts_.SumAfter(index, own, has_met_wall);
        part.speeds.Add(SquareSpeeds::Of(own));
      }
      return part;
    });
    const double before = state_.progress.rms_speed;
    NoteSpeeds(outcome.speeds);
    state_.progress.decay_rate =
        before > 0 ? std::max(1 - state_.progress.rms_speed / before, 0.0) / leap_.kick : 0;
    return std::move(outcome.hits);
  }

  TankDef def_;
  ColliderSet bodies_;
  State state_;
  Boundaries no_boundaries_;
  Boundaries* boundaries_ = &no_boundaries_;

  // These belong to the present step or substep.
  double left_of_step_ = 0;  // s
  Leapfrog leap_{};
  DeformableBoundary* sheets_ = nullptr;
  std::span<Immersed> grains_;
  bool owes_drift_ = false;
  std::optional<Inflows> inflows_;
  Grid grid_;
  RoomFinder room_finder_;
  TwoSides two_sides_;
  SheetCoupling sheet_coupling_;
  SheetSides sheet_sides_;
  ImmersedGrains immersed_;
  Projection projection_;
  FreeParts free_parts_;
  std::vector<GroupInfo> groups_;
  int pool_size_ = 1;
};

}  // namespace

SubstepLimit LongestSubstep(const TankDef& tank, double speed) {
  // The waves are those of gravity and of surface tension, with a wavenumber of one to a cell.
  const double cell = 2 * tank.spacing;
  const double tension = std::ranges::max(tank.liquids, {}, &LiquidDef::surface_tension).surface_tension;
  const double density = std::ranges::min(tank.liquids, {}, &LiquidDef::density).density;
  const double wave_speed = std::sqrt(Norm(tank.gravity) * cell + tension / (density * cell));
  return {cell / (speed + wave_speed), speed > wave_speed ? "its speed" : "its waves"};
}

std::unique_ptr<MatterSolver> MakeSolver(const TankDef& tank, Executor& executor) {
  return std::make_unique<FlipSolver>(tank, executor);
}

}  // namespace orrery::flip
