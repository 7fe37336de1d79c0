#include "server/physics/liquid/flip/inflows.h"

#include <algorithm>
#include <map>

#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// No closed face is further ahead of its opening than this.
constexpr double kNozzleLength = 1;

// Whether a jet's cell behind a face has air behind it. Liquid then arrives there as fast as it leaves.
bool IsFedFromAir(const Grid& grid, uint32_t cell, int axis, int side) {
  const uint32_t behind = grid.blocks.Neighbor(cell, axis, side);
  return !Grid::Has(grid.is_wet, behind) && grid.room[side == 0 ? cell : behind].open[axis] > 0.5f;
}

// Whether a wet cell has air beside it. There the grid's jet is not as wide as the true one, so it has to get
// the opening's speed and not its flow.
bool IsAtSurface(const Grid& grid, uint32_t cell) {
  for (int way = 0; way < 6; ++way) {
    const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
    if (!Grid::Has(grid.is_wet, other) && Grid::Has(grid.is_open[way / 2], way % 2 == 0 ? cell : other))
      return true;
  }
  return false;
}

}  // namespace

Inflows::Inflows(const Space& space, std::span<const EmittersAndSinks> emission, const ColliderSet& bodies)
    : space_(space), bodies_(bodies) {
  for (size_t liquid = 0; liquid < emission.size(); ++liquid) {
    for (const Opening& opening : emission[liquid].FlowingOpenings()) {
      const EmitterDef& def = *opening.def;
      nozzles_.push_back({{liquid, opening.number},
                          opening,
                          space.ToGrid(def.position),
                          def.direction,
                          def.speed / space.cell,
                          (def.radius + def.width + def.height) / space.cell + 2 * kNozzleLength});
    }
  }
}

void Inflows::CloseFaces(Grid& grid) const {
  for (const Nozzle& nozzle : nozzles_) {
    const auto body = static_cast<uint32_t>(grid.twists.size());
    grid.twists.push_back({space_.cell * nozzle.speed * nozzle.direction});

    // Each of the opening's sites gives its area, as seen along each axis, to the next face ahead.
    const double area = nozzle.opening.def->Area() /
                        (space_.cell * space_.cell * static_cast<double>(nozzle.opening.sites.size()));
    std::map<std::pair<uint32_t, int>, double> shares;
    for (size_t site = 0; site < nozzle.opening.sites.size(); ++site) {
      YieldPoint(300);
      const Vec3 point = nozzle.opening.PointOf(site), place = space_.ToGrid(point);
      if (!space_.IsBetweenWalls(place) || !bodies_.HasRoom(point)) continue;
      for (int axis = 0; axis < 3; ++axis) {
        if (std::abs(nozzle.direction[axis]) < 1e-6) continue;
        Index3 at = {static_cast<int>(place.x), static_cast<int>(place.y), static_cast<int>(place.z)};
        at[axis] =
            static_cast<int>(nozzle.direction[axis] > 0 ? std::ceil(place[axis] - 0.1) : place[axis] + 0.1);
        // With a wall just ahead, the flow enters the cell of the opening itself.
        Index3 fed = at;
        fed[axis] -= nozzle.direction[axis] > 0 ? 0 : 1;
        if (const uint32_t next = grid.blocks.FindCell(fed);
            next / SparseBlocks::kCells < grid.blocks.size() &&
            (grid.WithOpenFace(next / SparseBlocks::kCells) & SparseBlocks::BitOf(next)) == 0)
          at[axis] -= nozzle.direction[axis] > 0 ? 1 : -1;
        const uint32_t cell = grid.blocks.FindCell(at);
        if (cell / SparseBlocks::kCells < grid.blocks.size())
          shares[{cell, axis}] += area * std::abs(nozzle.direction[axis]);
      }
    }

    for (auto& [face, share] : shares) {
      YieldPoint(100);
      const auto [cell, axis] = face;
      const uint32_t ahead = nozzle.direction[axis] > 0 ? cell : grid.blocks.Neighbor(cell, axis, 0);
      if (Grid::Has(grid.is_wet, ahead) && IsAtSurface(grid, ahead)) share = std::min(2 * share, 1.0);
    }

    for (const auto& [face, share] : shares) {
      YieldPoint(300);
      const auto [cell, axis] = face;
      const uint32_t block = cell / SparseBlocks::kCells;
      const int ahead = nozzle.direction[axis] > 0 ? 1 : -1;
      const bool is_in_air =
          IsFedFromAir(grid, ahead > 0 ? grid.blocks.Neighbor(cell, axis, 0) : cell, axis, ahead > 0 ? 0 : 1);
      float& open = grid.room[cell].open[axis];
      const bool is_through = is_in_air && open > 0;
      open = share > open / 2 ? 0 : open - static_cast<float>(share);
      if (open == 0) {
        grid.is_open[axis][block] &= ~SparseBlocks::BitOf(cell);
        grid.is_thin_wall[axis][block] |= SparseBlocks::BitOf(cell);
      }
      MeteredVector<BodyFace>& faces = grid.body_faces[block];
      faces.insert(std::ranges::upper_bound(faces, cell, {}, &BodyFace::cell),
                   {.cell = cell,
                    .axis = static_cast<int16_t>(axis),
                    .only_side = static_cast<int16_t>(is_through ? 0 : ahead),
                    .body = body,
                    .share = static_cast<float>(share)});
    }
  }
}

void Inflows::Carry(const Index3& corner, double h, std::span<const Particle> before,
                    std::span<Particle> particles) const {
  constexpr double kBlockRadius = 3.5;
  const Vec3 middle = {corner[0] + 2.0, corner[1] + 2.0, corner[2] + 2.0};
  for (const Nozzle& nozzle : nozzles_) {
    YieldPoint(10);
    if (Norm(middle - nozzle.center) > nozzle.radius + kBlockRadius ||
        std::abs(Dot(middle - nozzle.center, nozzle.direction)) > kBlockRadius + 2)
      continue;
    for (size_t i = 0; i < particles.size(); ++i) {
      YieldPoint(20);
      const Vec3 from = before[i].position.xyz(), to = particles[i].position.xyz(),
                 velocity = particles[i].velocity.xyz();
      const double ahead = Dot(from - nozzle.center, nozzle.direction),
                   ends_ahead = Dot(to - nozzle.center, nozzle.direction);
      if (ahead >= kNozzleLength || (ahead < 0 && ends_ahead < 0) ||
          !nozzle.opening.Covers(space_.ToWorld(from)))
        continue;
      if (ahead < 0) {
        // Liquid from behind does not enter.
        particles[i].position = ToFloat3(to - (ends_ahead - ahead) * nozzle.direction);
        particles[i].velocity =
            ToFloat3(velocity - std::max(Dot(velocity, nozzle.direction), 0.0) * nozzle.direction);
        continue;
      }
      const Vec3 own = nozzle.speed * nozzle.direction;

      const auto across = [&](const Vec3& v) { return v - Dot(v, nozzle.direction) * nozzle.direction; };
      particles[i].position = ToFloat3(from + h * own + across(to - from));
      particles[i].velocity = ToFloat3(own + across(velocity - before[i].velocity.xyz()));
      particles[i].acceleration = ToFloat3(across(particles[i].acceleration.xyz()));
    }
  }
}

}  // namespace orrery::flip
