#include "server/physics/liquid/flip/sheet_coupling.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "server/physics/solver/sanity.h"

namespace orrery::flip {
namespace {

constexpr uint32_t kNoUnknown = UINT32_MAX;

float PressureIn(uint32_t row, std::span<const float> pressure) {
  return row == BodyLinks::kDry ? 0 : pressure[row];
}

}  // namespace

double SheetCoupling::LongestSubstep() const {
  float most = 0;
  YieldPoint(2 * memories_.size());
  for (const Memory& memory : memories_) most = std::max(most, std::abs(memory.support));
  return std::sqrt(kTuning.sheet_lag / most);
}

void SheetCoupling::Cut(DeformableBoundary* boundary, Grid& grid, Executor& executor) {
  boundary_ = boundary;
  first_twist_ = grid.twists.size();
  faces_.clear();
  grid.yields.clear();
  grid.is_enclosed.clear();
  if (boundary == nullptr) return;
  sheets_ = &boundary->sheets();
  faces_ = CutSheetFaces(space_, *sheets_, grid, executor);
}

// A sheet that is finer than the grid must not bear each face's load on one triangle. So each of its points
// takes a part of the four faces around it, by its area.
SheetCoupling::Shares SheetCoupling::SharesOfPoints(const Grid& grid) const {
  constexpr float kOwnWeight = 0.02f;
  Shares shares(faces_.size());
  absl::flat_hash_map<Index3, absl::InlinedVector<uint32_t, 2>>
      lines;  // By axis and the two other coordinates.
  Aabb box = Aabb::Empty();
  for (uint32_t index = 0; index < faces_.size(); ++index) {
    YieldPoint(100);
    const SheetFace& face = faces_[index];
    const Index3 at = grid.blocks.CoordinatesOf(face.cell);
    lines[{face.axis, at[(face.axis + 1) % 3], at[(face.axis + 2) % 3]}].push_back(index);
    box = box.Including(face.place);
    for (int i = 0; i < 3; ++i)
      shares[index].emplace_back(face.facet.points[i],
                                 kOwnWeight * static_cast<float>(std::max(face.shares[i], 0.0)));
  }
  box = box.Grown(1.5);

  MeteredVector<Float4> areas(sheets_->positions.size());  // As seen along each axis, and the part.
  for (const Sheets::Facet& facet : sheets_->facets) {
    YieldPoint(30);
    const Mat3 at = sheets_->CornersOf(facet);
    const Vec3 area = Abs(Cross(at[1] - at[0], at[2] - at[0])) / (6 * space_.cell * space_.cell);
    for (const uint32_t point : facet.points) areas[point] = ToFloat4(areas[point].xyz() + area, facet.part);
  }
  for (uint32_t point = 0; point < areas.size(); ++point) {
    YieldPoint(100);
    const Vec3 place = space_.ToGrid(sheets_->positions[point]);
    if (Norm(areas[point].xyz()) > 1.5 || !Contains(box, place)) continue;
    for (int line = 0; line < 12; ++line) {
      const int axis = line / 4, u = (axis + 1) % 3, v = (axis + 2) % 3;
      if (areas[point][axis] < 1e-6f) continue;
      const Index3 key = {axis, static_cast<int>(place[u] - 0.5) + line % 2,
                          static_cast<int>(place[v] - 0.5) + line / 2 % 2};
      const auto found = lines.find(key);
      if (found == lines.end()) continue;
      const double weight = (1 - std::abs(key[1] + 0.5 - place[u])) * (1 - std::abs(key[2] + 0.5 - place[v]));
      const auto distance = [&](uint32_t index) {
        return std::abs(Dot(place - faces_[index].place, faces_[index].normal));
      };
      const uint32_t index = std::ranges::min(found->second, {}, distance);
      if (distance(index) < 0.5 && Square(place - faces_[index].place) < 5 &&
          static_cast<float>(faces_[index].facet.part) == areas[point].w)
        shares[index].emplace_back(point, static_cast<float>(weight) * areas[point][axis]);
    }
  }
  return shares;
}

void SheetCoupling::AddWet(uint32_t index, std::span<const std::pair<uint32_t, float>> shares,
                           const Grid& grid) {
  const SheetFace& face = faces_[index];
  Wet wet = {index, BodyLinks::kDry, BodyLinks::kDry, face.share, 0, static_cast<uint32_t>(terms_.size())};
  float lining = 0, robin_mass = 0;
  uint32_t block = 0;
  for (const int side : {-1, 1}) {
    const uint32_t cell = side < 0 ? grid.blocks.Neighbor(face.cell, face.axis, 0) : face.cell;
    if (face.only_side == -side || !Grid::Has(grid.is_wet, cell)) continue;
    (side < 0 ? wet.lower : wet.upper) = grid.centers[cell].row;
    lining += face.share * grid.centers[cell].density * (side < 0 ? face.past : 1 - face.past);
    robin_mass += face.share * grid.centers[cell].density * kTuning.sheet_mass;
    block = cell / SparseBlocks::kCells;
  }
  if (robin_mass == 0) return;
  const auto speed =
      static_cast<float>((Grid::Has(grid.has_mass[face.axis], face.cell)
                              ? grid.Splatted(face.cell, face.axis)
                              : grid.twists[first_twist_ + index].velocity[face.axis] / space_.cell) +
                         leap_.kick * space_.gravity[face.axis]);
  float total = 0;
  for (const auto& [point, weight] : shares) total += weight;
  for (const auto& [point, raw] : shares) {
    const float weight = raw / total;
    if (weight < 1e-6f) continue;
    const uint32_t number = 3 * point + face.axis;
    if (places_[number] == kNoUnknown) {
      places_[number] = static_cast<uint32_t>(unknowns_.size());
      unknowns_.push_back({.number = number,
                           .block = block,
                           .speed = static_cast<float>(sheets_->velocities[point][face.axis] / space_.cell)});
    }
    Unknown& unknown = unknowns_[places_[number]];
    unknown.lining += weight * lining;
    unknown.momentum += weight * lining * speed;
    unknown.robin_mass += weight * robin_mass;
    terms_.push_back({places_[number], weight});
    if (sheets_->inverse_masses[point] > 0)
      wet.weight += weight * face.share * face.share / (lining + robin_mass);
  }
  wet.end_term = static_cast<uint32_t>(terms_.size());
  wet.lining = lining;
  wets_.push_back(wet);
}

void SheetCoupling::Link(const Leapfrog& leap, Grid& grid) {
  leap_ = leap;
  for (const Unknown& unknown : unknowns_) places_[unknown.number] = kNoUnknown;
  wets_.clear();
  terms_.clear();
  unknowns_.clear();
  if (faces_.empty()) return;
  places_.resize(3 * sheets_->positions.size(), kNoUnknown);
  const Shares shares = SharesOfPoints(grid);
  for (uint32_t face = 0; face < faces_.size(); ++face) {
    YieldPoint(200);
    AddWet(face, shares[face], grid);
  }
  YieldPoint(20 * (memories_.size() + unknowns_.size()));
  for (const auto [number, support, mean_speed] : memories_) {
    if (number >= places_.size() || places_[number] == kNoUnknown || sheets_->inverse_masses[number / 3] == 0)
      continue;
    unknowns_[places_[number]].support = support;
    unknowns_[places_[number]].speed = mean_speed;
  }
  const double unit_mass = space_.unit_energy / (space_.cell * space_.cell);
  for (Unknown& own : unknowns_) {
    const double inverse_mass = unit_mass * sheets_->inverse_masses[own.number / 3];
    own.speed_before = own.speed;
    if (inverse_mass == 0) continue;
    own.robin_mass =
        std::min(own.robin_mass, static_cast<float>(kTuning.most_sheet_mass_ratio / inverse_mass));
    own.inverse_mass = 1 / (own.lining + own.robin_mass);
    own.speed = own.inverse_mass *
                (own.momentum + own.robin_mass * (own.speed - static_cast<float>(leap.kick) * own.support));
  }
  SetTwists(grid);
}

void SheetCoupling::SetTwists(Grid& grid) const {
  YieldPoint(3 * terms_.size());
  for (const Wet& wet : wets_) {
    float speed = 0;
    for (uint32_t i = wet.first_term; i < wet.end_term; ++i)
      speed += terms_[i].weight * unknowns_[terms_[i].unknown].speed;
    grid.twists[first_twist_ + wet.face].velocity[faces_[wet.face].axis] = space_.cell * speed;
  }
}

MeteredVector<uint32_t> SheetCoupling::YieldingRows() const {
  MeteredVector<uint32_t> rows;
  for (const Wet& wet : wets_) {
    for (const uint32_t row : {wet.lower, wet.upper}) {
      if (row != BodyLinks::kDry && wet.weight > 0) rows.push_back(row);
    }
  }
  return rows;
}

bool SheetCoupling::Open(std::span<linear::SparsePoisson::Row> rows) const {
  YieldPoint(10 * wets_.size());
  for (const Wet& wet : wets_) {
    const int way = 2 * faces_[wet.face].axis;
    if (wet.lower == BodyLinks::kDry || wet.upper == BodyLinks::kDry) {
      rows[std::min(wet.lower, wet.upper)].anchor += wet.weight;
    } else {
      rows[wet.lower].weight[way + 1] = rows[wet.upper].weight[way] = wet.weight;
    }
  }
  return !wets_.empty();
}

// Leaves in `push` each unknown's change of speed.
void SheetCoupling::Gather(std::span<const float> pressure) {
  YieldPoint(3 * terms_.size());
  for (Unknown& unknown : unknowns_) unknown.push = 0;
  for (const Wet& wet : wets_) {
    const float impulse = wet.share * (PressureIn(wet.lower, pressure) - PressureIn(wet.upper, pressure));
    for (uint32_t i = wet.first_term; i < wet.end_term; ++i)
      unknowns_[terms_[i].unknown].push += terms_[i].weight * impulse;
  }
  for (Unknown& unknown : unknowns_) unknown.push *= unknown.inverse_mass;
}

void SheetCoupling::Respond(std::span<const float> pressure, std::span<float> outflow) {
  Gather(pressure);
  for (const Wet& wet : wets_) {
    float speed = 0;
    for (uint32_t i = wet.first_term; i < wet.end_term; ++i)
      speed += terms_[i].weight * unknowns_[terms_[i].unknown].push;
    const float flux =
        wet.share * speed - wet.weight * (PressureIn(wet.lower, pressure) - PressureIn(wet.upper, pressure));
    if (wet.lower != BodyLinks::kDry) outflow[wet.lower] += flux;
    if (wet.upper != BodyLinks::kDry) outflow[wet.upper] -= flux;
  }
}

void SheetCoupling::Take(std::span<const float> pressure, Grid& grid) {
  Gather(pressure);
  for (Unknown& unknown : unknowns_) unknown.speed += unknown.push;
  SetTwists(grid);
}

// The particles on a face are not just its lining, and they keep their slip along the sheet. What they have
// lost beyond what the lining has goes to the sheet too. That is nothing at rest, or in free fall.
void SheetCoupling::Load(const Grid& grid) {
  YieldPoint(10 * terms_.size());
  for (const Wet& wet : wets_) {
    const SheetFace& face = faces_[wet.face];
    if (face.only_side != 0 || !Grid::Has(grid.has_mass[face.axis], face.cell)) continue;
    const std::span<const Term> terms = std::span(terms_).first(wet.end_term).subspan(wet.first_term);
    float speed = 0, before = 0;
    for (const auto [unknown, weight] : terms) {
      speed += weight * unknowns_[unknown].speed;
      before += weight * unknowns_[unknown].speed_before;
    }
    const float rest = grid.sums[face.cell].faces[face.axis].mass *
                           (speed - before - grid.faces[face.axis][face.cell][kChange]) +
                       wet.lining * (before - grid.Splatted(face.cell, face.axis));
    for (const auto [unknown, weight] : terms) unknowns_[unknown].rest += weight * rest;
  }
  const double unit_mass = space_.unit_energy / (space_.cell * space_.cell);
  for (const Unknown& own : unknowns_) {
    if (own.inverse_mass == 0) continue;
    const auto axis = static_cast<int>(own.number % 3);
    Vec3 force;
    Mat3 damping = {{Vec3(), Vec3(), Vec3()}};
    force[axis] = unit_mass * space_.cell *
                  (own.robin_mass * (own.support + own.speed / leap_.kick) + own.rest / leap_.kick);
    damping.columns[axis][axis] = unit_mass * own.robin_mass / leap_.kick;
    boundary_->AddLoad(own.number / 3, force, damping);
  }
}

void SheetCoupling::Settle(FreeParts& parts) {
  memories_.clear();
  for (const Unknown& own : unknowns_) {
    YieldPoint(20);
    const auto axis = static_cast<int>(own.number % 3);
    if (own.inverse_mass == 0) {
      parts.Hold(own.block);
      continue;
    }
    const double mean = boundary_->MeanVelocity(own.number / 3)[axis] / space_.cell,
                 support = own.support + (own.speed - mean) / leap_.kick;
    memories_.push_back({own.number, static_cast<float>(support), static_cast<float>(mean)});
    Vec3 impulse;
    impulse[axis] = leap_.drift * (own.robin_mass * support + own.rest / leap_.kick);
    parts.Charge(own.block, impulse);
  }
  std::ranges::sort(memories_, Yielding(), &Memory::number);
}

// A snapshot numbers the points as the scene does.
void SheetCoupling::VisitState(Archive& archive, const DeformableBoundary& boundary) {
  const std::vector<uint32_t> points = boundary.PointsInOrder();
  const size_t count = archive.CountRows<uint32_t>("wet_sheet_axis", "", memories_.size(), 3 * points.size());
  if (count == 0) return;
  std::vector<uint32_t> ids(std::ranges::max(points) + 1);
  for (uint32_t id = 0; id < points.size(); ++id) ids[points[id]] = id;
  const auto renumber = [](std::span<const uint32_t> numbers, MeteredVector<Memory>& memories) {
    YieldPoint(5 * memories.size());
    for (Memory& memory : memories) memory.number = 3 * numbers[memory.number / 3] + memory.number % 3;
    std::ranges::sort(memories, Yielding(), &Memory::number);
  };
  MeteredVector<Memory> stored = memories_;
  renumber(ids, stored);
  stored.resize(count);
  archive.Rows("wet_sheet_axis", "", count, [&](size_t i) -> uint32_t& { return stored[i].number; });
  archive.Rows("wet_sheet_acceleration", Units("m/s^2", space_.cell), count,
               [&](size_t i) -> float& { return stored[i].support; });
  archive.Rows("wet_sheet_velocity", Units("m/s", space_.cell), count,
               [&](size_t i) -> float& { return stored[i].mean_speed; });
  archive.RequireEach(stored, "wet_sheet_axis", [&](const Memory& own) {
    return own.number < 3 * points.size() && AreSane(own.support, own.mean_speed);
  });
  if (!archive.is_loading()) return;
  renumber(points, stored);
  memories_ = std::move(stored);
}

}  // namespace orrery::flip
