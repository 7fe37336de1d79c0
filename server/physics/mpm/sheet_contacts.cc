#include "server/physics/mpm/sheet_contacts.h"

#include <algorithm>

#include "server/physics/mpm/tuning.h"
#include "server/physics/solver/sanity.h"

namespace orrery::mpm {

void SheetContacts::SetSheets(DeformableBoundary* boundary) {
  boundary_ = boundary;
  owed_ = 0;
  points_.clear();
  watched_.clear();
  if (boundary == nullptr) loads_.clear();
}

double SheetContacts::CatchUp(const Aabb& box, Executor& executor) {
  if (boundary_ == nullptr) return 0;
  if (owed_ > 0) boundary_->AdvancePart(std::exchange(owed_, 0), executor);
  box_ = box;
  const Sheets& sheets = boundary_->sheets();
  double square = 0;
  YieldPoint(5 * sheets.positions.size());
  for (size_t point = 0; point < sheets.positions.size(); ++point) {
    if (Contains(box, sheets.positions[point])) square = std::max(square, Square(sheets.velocities[point]));
  }
  return std::sqrt(square);
}

void SheetContacts::Lay(const Lookahead& lookahead, Executor& executor) {
  if (boundary_ == nullptr) return;
  const Sheets& sheets = boundary_->sheets();
  starts_ = sheets.positions;
  const SheetTree tree(sheets, starts_, box_, ReachOf(matter_.space, lookahead), /*with_lines=*/true);
  std::vector<Patch> patches = FindSheetContacts(matter_, sheets, tree, lookahead, executor);

  constexpr uint32_t kUnused = UINT32_MAX;
  MeteredVector<uint32_t> nodes(starts_.size(), kUnused);
  watched_.clear();
  for (uint32_t index = 0; index < patches.size(); ++index) {
    YieldPoint(10 + 5 * patches[index].points.size());
    if (patches[index].points.empty()) continue;
    for (const Patch::Term& term : patches[index].points) nodes[term.node] = 0;
    const Bin& bin = matter_.particles.bins[index];
    MeteredVector<Float3>& places = watched_.emplace_back(Watched{index}).places;
    for (size_t i = 0; i < bin.count; ++i) places.push_back(ToFloat3(matter_.particles.PlaceOf(bin, i)));
  }
  points_.clear();
  SheetNodes& own = rows_.sheet_nodes() = {};
  const MeteredVector<PointLoad> before = std::exchange(loads_, {});
  for (uint32_t point = 0; point < nodes.size(); ++point) {
    YieldPoint(5);
    if (nodes[point] == kUnused) continue;
    nodes[point] = static_cast<uint32_t>(points_.size());
    points_.push_back(point);
    loads_.push_back({point, {}});
    own.velocity.push_back(ToFloat4({}, matter_.space.ParticleVolume() * sheets.inverse_masses[point]));
  }
  own.shift.resize(points_.size());
  for (const auto& [point, force] : before) {
    if (point >= nodes.size()) continue;
    if (nodes[point] == kUnused) boundary_->Press(point, {}, {});
    if (nodes[point] != kUnused) loads_[nodes[point]].force = force;
  }
  for (Patch& patch : patches) {
    for (Patch::Term& term : patch.points) term.node = nodes[term.node];
  }
  rows_.Add(std::move(patches));
}

void SheetContacts::Prepare(double kick) {
  SheetNodes& nodes = rows_.sheet_nodes();
  YieldPoint(30 * points_.size());
  for (size_t i = 0; i < points_.size(); ++i) {
    const double inverse_mass = nodes.velocity[i].w / matter_.space.ParticleVolume();
    nodes.velocity[i] = ToFloat4(
        boundary_->VelocityOf(points_[i]) - kick * inverse_mass * loads_[i].force.xyz(), nodes.velocity[i].w);
    nodes.shift[i] = ToFloat4(boundary_->PositionOf(points_[i]) - starts_[points_[i]]);
  }
  if (has_rows()) unloaded_ = nodes.velocity;
}

void SheetContacts::Follow(double kick, double drift, Executor& executor) {
  if (!has_rows()) return Pass(drift);
  const SheetNodes& nodes = rows_.sheet_nodes();
  YieldPoint(30 * points_.size());
  for (size_t i = 0; i < points_.size(); ++i) {
    if (nodes.velocity[i].w == 0) continue;
    const Vec3 impulse =
        matter_.space.ParticleVolume() / nodes.velocity[i].w * (nodes.velocity[i].xyz() - unloaded_[i].xyz());
    Float3& force = loads_[i].force;
    if (kick > 0) force = ToFloat3(force.xyz() + kTuning.sheet_load_gain * (impulse / kick - force.xyz()));
    if (Square(force.xyz()) < 1e-40) force = {};
    if (Square(impulse) + Square(force.xyz()) > 0)
      boundary_->Press(points_[i], impulse - kick * force.xyz(), force.xyz());
  }
  boundary_->AdvancePart(drift, executor);
}

float SheetContacts::KeepSides(Executor& executor) {
  if (watched_.empty()) return 0;
  const Space& space = matter_.space;
  const double gap = kTuning.min_body_distance * space.spacing;
  const SheetTree tree(boundary_->sheets(), starts_, box_, gap, /*with_lines=*/false);
  std::vector<float> reaches(watched_.size());
  executor.ForEach(watched_.size(), [&](size_t index) {
    const Bin& bin = matter_.particles.bins[watched_[index].bin];
    const Vec3 center = space.Center(bin.tile);
    for (size_t i = 0; i < bin.count; ++i) {
      Packet& packet = matter_.particles.state[bin.first + i / kPacketSize];
      Vec3 place = packet.Position(i % kPacketSize);
      const Vec3 to = center + Times(space.cell, place),
                 move = tree.Slide(center + Times(space.cell, watched_[index].places[i].xyz()), to, gap) - to;
      if (Square(move) == 0) continue;
      for (int axis = 0; axis < 3; ++axis) {
        place[axis] = std::clamp<double>(place[axis] + move[axis] / space.cell[axis],
                                         std::max(space.WallIn(bin.tile, 2 * axis), -kFarthestReach),
                                         std::min(space.WallIn(bin.tile, 2 * axis + 1), kFarthestReach));
        reaches[index] = std::max(reaches[index], static_cast<float>(std::abs(place[axis])));
      }
      packet.SetPosition(i % kPacketSize, place);
    }
  });
  return std::ranges::max(reaches);
}

void SheetContacts::VisitCaches(Archive& archive) {
  archive.List("sheet_loads", kCache, loads_, size_t{1} << 30U);
  archive.RequireEach(loads_, "~sheet_loads", [](const PointLoad& load) { return IsSane(load.force); });
}

}  // namespace orrery::mpm
