// The particle-grid liquid's step.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "server/physics/liquid/flip/flip.h"
#include "server/physics/liquid/flip/projection.h"
#include "server/physics/liquid/flip/solids.h"
#include "server/physics/liquid/flip/state.h"
#include "server/physics/liquid/flip/surface.h"
#include "server/physics/liquid/flip/transfers.h"
#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/parallel/flush_denormals.h"

namespace orrery::flip {
namespace {

// The square of the largest speed. It is infinite if any is NaN.
double LargestSquareSpeed(std::span<const Particle> particles) {
  float largest = 0, sum = 0;
  for (const Particle& particle : particles) {
    const auto& [x, y, z] = particle.velocity;
    largest = std::max(largest, x * x + y * y + z * z);
    sum += x + y + z;
  }
  return std::isnan(sum) ? HUGE_VAL : largest;
}

class FlipSolver final : public MatterSolver {
 public:
  FlipSolver(TankDef def, Executor& executor)
      : def_(std::move(def)),
        bodies_(def_.spacing, def_.bodies, ClearanceOf(def_)),
        state_(def_, bodies_, executor),
        projection_(state_.space, def_.tolerance) {
    for (size_t liquid = 0; liquid < def_.liquids.size(); ++liquid)
      groups_.push_back(state_.Describe(liquid));
    const std::span<const Particle> all = state_.particles.all.First(state_.particles.count);
    for (size_t first = 0; first < all.size(); first += 65'536) {
      executor.Yield();
      const double square =
          LargestSquareSpeed(all.subspan(first, std::min<size_t>(65'536, all.size() - first)));
      state_.progress.fastest = std::max(state_.progress.fastest, std::sqrt(square));
    }
  }

  void SetColliders(std::span<Collider> colliders, Executor& /*executor*/) override {
    bodies_.SetColliders(colliders);
  }
  double ExchangeInterval() const override { return Longest(state_.progress.last_step).seconds; }
  double Resolution() const override { return def_.spacing; }
  void StartStep(double duration, Executor& /*executor*/) override { state_.progress.last_step = duration; }

  absl::Status Proceed(double duration, Executor& executor) override {
    const SubstepDriver driver{state_.progress.last_step, max_substeps(),
                               "Lower dt, or use a larger spacing"};
    const auto limit = [&](const Substep& next) { return Longest(next.remaining); };
    const auto take = [&](const Substep& substep) {
      return TakeSubstep(substep.length, substep.is_last(), executor);
    };
    absl::Status status;
    executor.WithWorkerPool(pool_size_, [&] {
      status = CatchNoRoom("its grid needs ", [&] { return driver.Run(duration, limit, take); });
    });
    if (status.ok()) return status;
    const auto name = [](std::string* out, const GroupInfo& group) {
      absl::StrAppend(out, "\"", group.name, "\"");
    };
    return Prefixed(absl::StrCat("liquid ", absl::StrJoin(groups_, " or ", name), ": "), status);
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
  void HashState(StateHasher& hasher) const override { state_.Hash(hasher); }
  void VisitState(Archive& archive, const StepTime& now) override { state_.Visit(archive, now); }

 private:
  // Emitters and the bodies that are in the domain within `time` count among the speeds.
  SubstepLimit Longest(double time) const {
    double speed = state_.space.cell * state_.progress.fastest;
    for (const EmittersAndSinks& emission : state_.emission)
      speed = std::max(speed, emission.Fastest(state_.progress.time, state_.progress.time + time));
    time = std::min(time, LongestSubstep(def_, speed).seconds);
    return LongestSubstep(def_, std::max(speed, bodies_.FastestNear(def_.domain, time)));
  }

  // Zhu and Bridson 2005, section 4.2, as a leapfrog scheme.
  absl::Status TakeSubstep(double h, bool is_last, Executor& executor) {
    Progress& progress = state_.progress;
    const Leapfrog leap = {.drift = h, .kick = (progress.last_substep + h) / 2};
    const std::span<Collider> colliders = bodies_.colliders();
    for (Collider& body : colliders) body.Kick(leap.kick);
    bodies_.Place(h);

    SteerAtEmitters(executor);
    state_.particles.Sort(executor);
    ParticlesToGrid(state_.particles, state_.space, !colliders.empty(), grid_, executor);
    FindRoom(state_.space, bodies_, grid_, executor);
    const size_t wet_cells = FindSurface(grid_, executor);
    const Projection::Result result = projection_.Run(wet_cells, leap, colliders, grid_, executor);
    MoveParticlesAndBodies(leap, is_last, executor);
    EmitAndRemove(h, executor);

    progress.time += h;
    progress.last_substep = h;
    progress.iterations += result.iterations;
    ++progress.substeps;
    if (result.is_crushed)
      return absl::AbortedError(
          "it is closed in with no free surface, and is being crushed. Give it an opening, or stop the body "
          "or the emitter that presses on it");
    if (!result.has_converged)
      return absl::AbortedError(
          "its pressure has no solution that could be found. Look for bodies that trap it, and use a finer "
          "spacing there");
    if (!std::isfinite(progress.fastest))
      return absl::AbortedError("a particle's speed is no longer finite. Check the scene's units");
    return absl::OkStatus();
  }

  void MoveParticlesAndBodies(const Leapfrog& leap, bool measures, Executor& executor) {
    struct Outcome {
      void Add(const Outcome& part) {
        square_speed = std::max(square_speed, part.square_speed);
        hits.insert(hits.end(), part.hits.begin(), part.hits.end());
      }

      double square_speed = 0;
      Hits hits;
    };
    Particles& particles = state_.particles;
    const Outcome outcome =
        executor.Reduce(particles.bins.size(), 4, Outcome(), [&](size_t begin, size_t end) {
          const FlushDenormals flush;
          Outcome part;
          for (size_t index = begin; index < end; ++index) {
            const Bin& bin = particles.bins[index];
            const std::span<Particle> own = particles.all.First(bin.end).subspan(bin.begin);
            const std::span<Particle> before = particles.spare.First(bin.end).subspan(bin.begin);
            if (!bodies_.colliders().empty()) std::ranges::copy(own, before.begin());
            GridToParticles(grid_, state_.space, leap, measures, index, own);
            Collide(state_.space, bodies_, leap.drift, grid_.is_wet[grid_.reaches[index].block], before, own,
                    part.hits);
            part.square_speed = std::max(part.square_speed, LargestSquareSpeed(own));
          }
          return part;
        });
    state_.progress.fastest = std::sqrt(outcome.square_speed);
    for (Collider& body : bodies_.colliders()) body.Drift(leap.drift);
    for (const auto& [body, impulse] : outcome.hits) bodies_.colliders()[body].Push(impulse);
  }

  void SteerAtEmitters(Executor& executor) {
    const Space& space = state_.space;
    for (size_t liquid = 0; liquid < def_.liquids.size(); ++liquid) {
      if (def_.liquids[liquid].emission.emitters.empty()) continue;
      executor.ForRanges(state_.particles.count, 8192, [&](size_t begin, size_t end) {
        for (Particle& particle : state_.particles.all.First(end).subspan(begin)) {
          const std::optional<Vec3> steered = state_.emission[liquid].Steer(
              space.ToWorld(particle.position.xyz()), space.cell * particle.velocity.xyz());
          if (steered) particle.velocity = ToFloat3(*steered / space.cell);
        }
      });
    }
  }

  void EmitAndRemove(double h, Executor& executor) {
    const Space& space = state_.space;
    Particles& particles = state_.particles;
    const double from = state_.progress.time;
    for (size_t liquid = 0; liquid < def_.liquids.size(); ++liquid) {
      EmittersAndSinks& emission = state_.emission[liquid];
      if (emission.has_sinks()) RemoveInSinks(liquid, from + h, executor);
      if (emission.is_empty()) continue;
      bodies_.Place(0);
      const auto has_room = [&](const Vec3& point) {
        return space.IsBetweenWalls(space.ToGrid(point)) && bodies_.HasRoom(point);
      };
      for (const auto& [position, velocity, id] : emission.Emit(from, from + h, has_room)) {
        YieldPoint(50);
        particles.all[particles.count++] = {.position = ToFloat3(space.ToGrid(position)),
                                            .id = space.FirstId(liquid) + id,
                                            .velocity = ToFloat3(velocity / space.cell),
                                            .fill = 1};
        state_.progress.fastest = std::max(state_.progress.fastest, Norm(velocity) / space.cell);
      }
    }
  }

  void RemoveInSinks(size_t liquid, double time, Executor& executor) {
    struct Places {
      void Add(const Places& part) { list.insert(list.end(), part.list.begin(), part.list.end()); }
      MeteredVector<size_t> list;
    };
    const Space& space = state_.space;
    Particles& particles = state_.particles;
    const Places gone = executor.Reduce(particles.count, 8192, Places(), [&](size_t begin, size_t end) {
      Places part;
      for (size_t i = begin; i < end; ++i) {
        const Particle& particle = particles.all[i];
        if (space.LiquidOf(particle.id) == liquid &&
            state_.emission[liquid].IsInSink(time, space.ToWorld(particle.position.xyz())))
          part.list.push_back(i);
      }
      return part;
    });
    std::vector<uint32_t> ids;
    for (size_t i = gone.list.size(); i-- > 0;) {
      YieldPoint(20);
      ids.push_back(particles.all[gone.list[i]].id - space.FirstId(liquid));
      particles.all[gone.list[i]] = particles.all[--particles.count];
    }
    state_.emission[liquid].Remove(std::move(ids));
  }

  TankDef def_;
  ColliderSet bodies_;
  State state_;
  Grid grid_;
  Projection projection_;
  std::vector<GroupInfo> groups_;
  int pool_size_ = 1;
};

}  // namespace

SubstepLimit LongestSubstep(const TankDef& tank, double speed) {
  const double cell = 2 * tank.spacing, wave_speed = std::sqrt(Norm(tank.gravity) * cell);
  return {kTuning.cfl * cell / (speed + wave_speed), speed > wave_speed ? "its speed" : "its waves"};
}

std::unique_ptr<MatterSolver> MakeSolver(const TankDef& tank, Executor& executor) {
  return std::make_unique<FlipSolver>(tank, executor);
}

}  // namespace orrery::flip
