#include "server/physics/liquid/flip/sheet_sides.h"

#include "server/physics/particles/sheet_tree.h"

namespace orrery::flip {

Aabb SheetSides::BoxOf(std::span<const Particle> particles) const {
  Aabbf box = Aabbf::Empty();
  for (const Particle& particle : particles) box = box.Including(particle.position);
  return {space_.ToWorld(box.min.xyz()), space_.ToWorld(box.max.xyz())};
}

void SheetSides::Start(DeformableBoundary& boundary, const Particles& particles, const Aabb& wet,
                       const Grid& grid, const Leapfrog& leap, Executor& executor) {
  struct Spray {
    void Add(const Spray& part) {
      guests.insert(guests.end(), part.guests.begin(), part.guests.end());
      places.insert(places.end(), part.places.begin(), part.places.end());
    }

    MeteredVector<Guest> guests;
    MeteredVector<uint32_t> places;
  };
  const Sheets& sheets = boundary.sheets();
  const double cell = space_.cell, gap = kTuning.gap * cell, farthest = (kTuning.fastest_cfl + 1) * cell;
  wet_ = wet.Grown(farthest);
  starts_ = sheets.positions;
  double speed = 0;
  for (const Vec3& velocity : sheets.velocities) speed = std::max(speed, Square(velocity));
  const SheetTree tree(sheets, starts_, wet_, 2 * gap + leap.drift * std::sqrt(speed), /*with_lines=*/false);
  Spray spray = executor.Reduce(particles.bins.size(), 4, Spray(), [&](size_t begin, size_t end) {
    Spray part;
    std::vector<Particle> moved;
    for (size_t bin = begin; bin < end; ++bin) {
      const std::span<const Particle> own = particles.In(particles.bins[bin]);
      if (!tree.IsNear(BoxOf(own).Grown(farthest))) continue;
      moved.assign(own.begin(), own.end());
      GridToParticles(grid, space_, leap, /*measures=*/false, bin, moved);
      for (uint32_t i = 0; i < own.size(); ++i) {
        if (Grid::Has(grid.is_wet, Grid::CellOf(grid.reaches[bin].block, own[i].position))) continue;
        YieldPoint(100);
        const Vec3 from = space_.ToWorld(own[i].position.xyz()), velocity = cell * moved[i].velocity.xyz(),
                   to = from + leap.drift * velocity;
        if (!tree.IsNear({Min(from, to), Max(from, to)})) continue;
        const double mass =
            space_.unit_density * space_.densities[space_.LiquidOf(own[i].id)] * cell * cell * cell / 8;
        part.guests.push_back(
            {.position = from, .velocity = velocity, .inverse_mass = 1 / mass, .radius = 0.9 * gap});
        part.places.push_back(particles.bins[bin].begin + i);
      }
    }
    return part;
  });
  guests_ = std::move(spray.guests);
  places_ = std::move(spray.places);
  boundary.AddGuests(guests_);
}

double SheetSides::Finish(DeformableBoundary& boundary, Particles& particles, Executor& executor) {
  double fastest = 0;
  YieldPoint(20 * guests_.size());
  for (size_t i = 0; i < guests_.size(); ++i) {
    Particle& particle = particles.all[places_[i]];
    particle.velocity = ToFloat3(particle.velocity.xyz() + guests_[i].jump / space_.cell);
    particle.position = ToFloat3(particle.position.xyz() + guests_[i].shift / space_.cell);
    if (Square(guests_[i].jump) > 0) particle.acceleration = {};
    fastest = std::max(fastest, Norm(particle.velocity.xyz()));
  }
  const double gap = kTuning.gap * space_.cell;
  const SheetTree tree(boundary.sheets(), starts_, wet_, gap, /*with_lines=*/false);
  const Vec3 margin = kTuning.gap * Vec3{1, 1, 1}, low = Space::kLow * Vec3{1, 1, 1} + margin,
             high = space_.high.xyz() - margin;
  executor.ForRanges(particles.bins.size(), 4, [&](size_t begin, size_t end) {
    for (const Bin& bin : std::span(particles.bins).subspan(begin, end - begin)) {
      Aabb box = BoxOf(particles.In(bin));
      box.Include(BoxOf(particles.spare.First(bin.end).subspan(bin.begin)));
      const bool is_near = tree.IsNear(box);
      for (uint32_t i = bin.begin; i < bin.end; ++i) {
        Vec3 place = particles.all[i].position.xyz();
        if (is_near) {
          const Vec3 to = space_.ToWorld(place),
                     end_point = tree.Slide(space_.ToWorld(particles.spare[i].position.xyz()), to, gap);
          place += (end_point - to) / space_.cell;
        }
        particles.all[i].position = ToFloat3(Min(Max(place, low), high));
      }
    }
  });
  return fastest;
}

}  // namespace orrery::flip
