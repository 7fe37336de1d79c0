#include "server/physics/liquid/flip/emission.h"

#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// A particle may have crossed several cells in the last h seconds, so its path is tried at every cell.
void RemoveInSinks(size_t liquid, double time, double h, State& state, Executor& executor) {
  struct Places {
    void Add(const Places& part) { list.insert(list.end(), part.list.begin(), part.list.end()); }
    MeteredVector<size_t> list;
  };
  const Space& space = state.space;
  Particles& particles = state.particles;
  const Places gone = executor.Reduce(particles.count, 8192, Places(), [&](size_t begin, size_t end) {
    Places part;
    for (size_t i = begin; i < end; ++i) {
      const Particle& particle = particles.all[i];
      if (space.LiquidOf(particle.id) != liquid) continue;
      const Vec3 path = h * particle.velocity.xyz();
      const int tries = 1 + static_cast<int>(std::fmin(Norm(path), 2 * kTuning.fastest_cfl));
      bool is_gone = false;
      for (int k = 0; k < tries && !is_gone; ++k)
        is_gone = state.emission[liquid].IsInSink(
            time, space.ToWorld(particle.position.xyz() - 1.0 * k / tries * path));
      if (is_gone) part.list.push_back(i);
    }
    return part;
  });
  std::vector<uint32_t> ids;
  for (size_t i = gone.list.size(); i-- > 0;) {
    YieldPoint(20);
    ids.push_back(particles.all[gone.list[i]].id - space.FirstId(liquid));
    particles.all[gone.list[i]] = particles.all[--particles.count];
  }
  state.emission[liquid].Remove(std::move(ids));
}

}  // namespace

void EmitAndRemove(double h, ColliderSet& bodies, State& state, Executor& executor) {
  const Space& space = state.space;
  Particles& particles = state.particles;
  const double from = state.progress.time;
  for (size_t liquid = 0; liquid < state.def.liquids.size(); ++liquid) {
    EmittersAndSinks& emission = state.emission[liquid];
    if (emission.has_sinks()) RemoveInSinks(liquid, from + h, h, state, executor);
    if (emission.is_empty()) continue;
    bodies.Place(0);
    const auto has_room = [&](const Vec3& point) {
      return space.IsBetweenWalls(space.ToGrid(point)) && bodies.HasRoom(point);
    };
    for (const auto& [position, velocity, id] : emission.Emit(from, from + h, has_room)) {
      YieldPoint(50);
      particles.all[particles.count++] = {.position = ToFloat3(space.ToGrid(position)),
                                          .id = space.FirstId(liquid) + id,
                                          .velocity = ToFloat3(velocity / space.cell),
                                          .fill = 1};
      state.progress.fastest = std::max(state.progress.fastest, Norm(velocity) / space.cell);
    }
  }
}

}  // namespace orrery::flip
