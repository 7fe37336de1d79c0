// A soft body is the cells of a lattice, five tetrahedra each, with its surface drawn onto the fills'.
#include "absl/container/flat_hash_map.h"
#include "server/physics/geometry/triangle_mesh.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/soft/rest_mesh.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {
namespace {

using Cell = std::array<int64_t, 3>;
using Corners = std::array<uint32_t, 4>;

double SixVolumes(const std::vector<Vec3>& at, const Corners& t) {
  return Dot(at[t[1]] - at[t[0]], Cross(at[t[2]] - at[t[0]], at[t[3]] - at[t[0]]));
}

Vec3 OntoSurface(const Region& region, const Vec3& point) {
  if (const auto* enclosure = std::get_if<Enclosure>(&region)) return enclosure->mesh->NearestTo(point);
  if (const auto* sphere = std::get_if<Sphere>(&region)) {
    const Vec3 arm = point - sphere->center;
    return Square(arm) > 0 ? sphere->center + sphere->radius * Unit(arm) : point;
  }
  const Aabb box = BoundsOf(region);
  Vec3 nearest = Max(box.min, Min(point, box.max));
  double least = HUGE_VAL;
  Vec3 out = nearest;
  const auto consider = [&](const Vec3& on) {
    if (Norm(on - nearest) < least) std::tie(least, out) = std::pair(Norm(on - nearest), on);
  };
  const auto* const cylinder = std::get_if<Cylinder>(&region);
  if (cylinder != nullptr) {
    const Vec3 axis = {cylinder->base.x, cylinder->base.y, nearest.z},
               arm = Vec3{point.x, point.y, nearest.z} - axis;
    if (Square(arm) == 0) return nearest;
    nearest = axis + std::clamp(Norm(arm), cylinder->inner_radius, cylinder->radius) * Unit(arm);
    consider(axis + cylinder->radius * Unit(arm));
    if (cylinder->inner_radius > 0) consider(axis + cylinder->inner_radius * Unit(arm));
  }
  for (int side = cylinder != nullptr ? 4 : 0; side < 6; ++side) {
    Vec3 on = nearest;
    on[side / 2] = (side % 2 == 0 ? box.min : box.max)[side / 2];
    consider(on);
  }
  return out;
}

class Mesher {
 public:
  explicit Mesher(const BodyDef& def) : def_(def), lattice_(def) {}

  RestMesh Run(Executor& executor) {
    for (Cell cell = {}; cell[2] < static_cast<int64_t>(lattice_.cells.z); ++cell[2]) {
      nodes_[(cell[2] + 1) % 2].clear();
      for (cell[1] = 0; cell[1] < static_cast<int64_t>(lattice_.cells.y); ++cell[1]) {
        executor.Yield();
        for (cell[0] = 0; cell[0] < static_cast<int64_t>(lattice_.cells.x); ++cell[0]) {
          if (const Fill* const fill = lattice_.FillAt(cell)) AddCell(cell, *fill);
        }
      }
    }
    const double regular = Ringing(mesh_.positions);
    Smooth(executor);
    if (regular > 0) mesh_.haste = std::max(std::sqrt(Ringing(mesh_.positions) / regular), 1.0);
    Finish();
    return std::move(mesh_);
  }

 private:
  uint32_t Node(const Cell& corner, const Fill& fill) {
    const auto [entry, is_new] = nodes_[corner[2] % 2].emplace(corner, mesh_.positions.size());
    if (is_new) {
      const Vec3 index = {static_cast<double>(corner[0]), static_cast<double>(corner[1]),
                          static_cast<double>(corner[2])};
      MakeRoom(mesh_.positions);
      mesh_.positions.push_back(lattice_.bounds.min + Times(index, lattice_.side));
      fills_.push_back(&fill);
    }
    return entry->second;
  }

  // The middle one joins the corners that are even, so the faces of neighbours match.
  void AddCell(const Cell& cell, const Fill& fill) {
    std::array<uint32_t, 8> nodes = {};
    for (unsigned i = 0; i < 8; ++i)
      nodes[i] = Node({cell[0] + (i & 1U), cell[1] + (i >> 1U & 1U), cell[2] + (i >> 2U)}, fill);
    const auto flip = static_cast<unsigned>((cell[0] + cell[1] + cell[2]) % 2);
    MakeRoom(cells_);
    cells_.emplace_back();
    for (unsigned i = 0; i < 8; ++i) cells_.back()[i] = nodes[i ^ flip];
    Add({nodes[flip], nodes[3 ^ flip], nodes[5 ^ flip], nodes[6 ^ flip]});
    for (const unsigned odd : {1U, 2U, 4U, 7U}) {
      const unsigned tip = odd ^ flip;
      Add({nodes[tip], nodes[tip ^ 1U], nodes[tip ^ 2U], nodes[tip ^ 4U]});
      for (unsigned axis = 0; axis < 3; ++axis) {
        Cell beside = cell;
        const bool is_high = (tip >> axis & 1U) != 0;
        beside[axis] += is_high ? 1 : -1;
        if (lattice_.FillAt(beside) != nullptr) continue;
        Triangle face = {nodes[tip], nodes[tip ^ 1U << (axis + 1) % 3], nodes[tip ^ 1U << (axis + 2) % 3]};
        if (SixVolumes(mesh_.positions, {face[0], face[1], face[2], nodes[tip ^ 1U << axis]}) > 0)
          std::swap(face[1], face[2]);
        mesh_.triangles.push_back(face);
      }
    }
  }

  void Add(Corners corners) {
    if (SixVolumes(mesh_.positions, corners) < 0) std::swap(corners[2], corners[3]);
    MakeRoom(corners_);
    corners_.push_back(corners);
  }

  // Where the domain cuts a fill, its side is the surface.
  Vec3 OntoClipped(const Region& region, const Vec3& point) const {
    if (!def_.domain) return OntoSurface(region, point);
    const auto& [low, high] = *def_.domain;
    const Vec3 room = Min(point - low, high - point);
    if (std::min({room.x, room.y, room.z}) < 1e-6 * def_.spacing && Contains(region, point)) return point;
    return Max(low, Min(OntoSurface(region, point), high));
  }

  // Points of the surface go to the nearest fill's, as far as leaves every tetrahedron a good share of its
  // volume.
  void Smooth(Executor& executor) {
    const std::vector<Vec3> lattice = mesh_.positions;
    std::vector<Vec3> moves(lattice.size());
    std::vector<bool> is_done(lattice.size());
    for (const Triangle& triangle : mesh_.triangles) {
      for (const uint32_t node : triangle) {
        if (is_done[node]) continue;
        is_done[node] = true;
        double least = Norm(lattice_.side);
        for (const Fill& fill : def_.fills) {
          YieldPoint(100);
          const Vec3 move = OntoClipped(fill.region, lattice[node]) - lattice[node];
          if (Norm(move) < least) std::tie(least, moves[node]) = std::pair(Norm(move), move);
        }
      }
    }
    for (bool is_crushed = true; is_crushed;) {
      executor.Yield();
      is_crushed = false;
      for (size_t node = 0; node < lattice.size(); ++node)
        mesh_.positions[node] = lattice[node] + moves[node];
      std::vector<bool> retreats(lattice.size());
      for (const Corners& corners : corners_) {
        YieldPoint(30);
        if (SixVolumes(mesh_.positions, corners) >= kTuning.min_volume_share * SixVolumes(lattice, corners))
          continue;
        for (const uint32_t node : corners) retreats[node] = is_crushed = true;
      }
      for (size_t node = 0; node < lattice.size(); ++node)
        moves[node] = (retreats[node] ? 0.85 : 1) * moves[node];
    }
  }

  // The square of the rate at which the stiffest point rings, for a speed of sound of 1.
  double Ringing(const std::vector<Vec3>& at) const {
    std::vector<double> stiffnesses(at.size()), masses(at.size());
    for (const Corners& t : corners_) {
      YieldPoint(100);
      const double six = SixVolumes(at, t);
      for (size_t i = 0; i < 4; ++i) {
        const Vec3& base = at[t[(i + 1) % 4]];
        stiffnesses[t[i]] += Square(Cross(at[t[(i + 2) % 4]] - base, at[t[(i + 3) % 4]] - base)) / six;
        masses[t[i]] += six / 4;
      }
    }
    double most = 0;
    for (size_t node = 0; node < at.size(); ++node) most = std::max(most, stiffnesses[node] / masses[node]);
    return most;
  }

  // A cell's volume is that of its five tetrahedra. Every other cell is a mirror image, with a negative one.
  void AddHexahedra(double shear, double bulk) {
    mesh_.hexahedra.reserve(cells_.size());
    for (const std::array<uint32_t, 8>& nodes : cells_) {
      YieldPoint(200);
      const auto at = [&](unsigned i) { return mesh_.positions[nodes[i]] - mesh_.positions[nodes[0]]; };
      Vec3 a, b, c;
      for (unsigned i = 0; i < 8; ++i) {
        a += ((i & 1U) - 0.5) / 2 * at(i);
        b += ((i >> 1U & 1U) - 0.5) / 2 * at(i);
        c += ((i >> 2U) - 0.5) / 2 * at(i);
      }
      double six = 0;
      for (const unsigned odd : {1U, 2U, 4U, 7U})
        six += Dot(at(odd), Cross(at(odd ^ 2U) - at(odd ^ 1U), at(odd ^ 4U) - at(odd ^ 1U)));
      const double straight = Dot(a, Cross(b, c)), volume = std::abs(six) / 6;
      if (six * straight <= 0) continue;
      Hexahedron& out = mesh_.hexahedra.emplace_back(Hexahedron{nodes,
                                                                {},
                                                                static_cast<float>(shear * volume),
                                                                static_cast<float>(bulk * volume),
                                                                static_cast<float>(1 / six)});
      const std::array duals = {Cross(b, c), Cross(c, a), Cross(a, b)};
      for (int i = 0; i < 9; ++i) out.slopes[i] = static_cast<float>(duals[i / 3][i % 3] / straight);
    }
  }

  void Finish() {
    const std::vector<Vec3>& at = mesh_.positions;
    const double whole_shear = def_.youngs_modulus / (2 + 2 * def_.poisson_ratio),
                 whole_bulk = def_.youngs_modulus / (3 - 6 * def_.poisson_ratio);
    // A cell's points cannot keep five volumes at once, so a nearly incompressible one would lock. Most of
    // its bulk modulus is therefore for the cell as a whole (the mean dilatation of Nagtegaal, Parks and Rice
    // 1974). So is most of its shear modulus: the tetrahedra store three times the true energy of a cell's
    // own bending.
    const bool would_lock = def_.poisson_ratio > kTuning.locking_poisson_ratio;
    const double shear = would_lock ? whole_shear / 3 : whole_shear,
                 bulk = would_lock ? whole_shear : whole_bulk;
    if (would_lock) AddHexahedra(whole_shear - shear, whole_bulk - bulk);
    mesh_.spacing = std::min({lattice_.side.x, lattice_.side.y, lattice_.side.z});
    mesh_.masses.resize(at.size());
    mesh_.tetrahedra.reserve(corners_.size());
    mesh_.velocities.reserve(at.size());
    for (const Corners& t : corners_) {
      YieldPoint(100);
      const double six = SixVolumes(at, t);
      Tetrahedron& out = mesh_.tetrahedra.emplace_back(
          Tetrahedron{t, {}, static_cast<float>(shear * six / 6), static_cast<float>(bulk * six / 6)});
      for (size_t i = 0; i < 3; ++i) {
        const Vec3 slope = Cross(at[t[1 + (i + 1) % 3]] - at[t[0]], at[t[1 + (i + 2) % 3]] - at[t[0]]) / six;
        for (int axis = 0; axis < 3; ++axis) out.slopes[3 * i + axis] = static_cast<float>(slope[axis]);
      }
      for (const uint32_t node : t) mesh_.masses[node] += def_.density * six / 24;
    }
    const Vec3 slack = 1e-6 * lattice_.side;
    for (uint32_t node = 0; node < at.size(); ++node) {
      YieldPoint(50 + 20 * def_.pinned.size());
      const Fill& fill = *fills_[node];
      mesh_.velocities.push_back(fill.velocity + fill.FieldAt(at[node]) +
                                 Cross(fill.angular_velocity, at[node] - CenterOf(fill.region)));
      const auto holds = [&](const Aabb& box) {
        return Contains(Aabb{box.min - slack, box.max + slack}, at[node]);
      };
      if (std::any_of(def_.pinned.begin(), def_.pinned.end(), holds)) mesh_.pins.push_back(node);
    }
  }

  const BodyDef& def_;
  const BodyLattice lattice_;
  RestMesh mesh_;
  // The corners below and above the layer of cells that is being made, by whether their level is odd.
  std::array<absl::flat_hash_map<Cell, uint32_t>, 2> nodes_;
  std::vector<const Fill*> fills_;  // of each point
  std::vector<Corners> corners_;    // Five for each cell.
  std::vector<std::array<uint32_t, 8>> cells_;
};

}  // namespace

BodyLattice::BodyLattice(const BodyDef& def) : def(def), bounds(BoundsOf(def.fills[0].region)) {
  for (const Fill& fill : def.fills)
    bounds = {Min(bounds.min, BoundsOf(fill.region).min), Max(bounds.max, BoundsOf(fill.region).max)};
  if (def.domain) bounds = {Max(bounds.min, def.domain->min), Min(bounds.max, def.domain->max)};
  for (int axis = 0; axis < 3; ++axis) {
    cells[axis] = std::max(std::round((bounds.max - bounds.min)[axis] / def.spacing), 1.0);
    side[axis] = (bounds.max - bounds.min)[axis] / cells[axis];
  }
}

const Fill* BodyLattice::FillAt(const Cell& cell) const {
  const Vec3 index = {static_cast<double>(cell[0]), static_cast<double>(cell[1]),
                      static_cast<double>(cell[2])};
  const Vec3 center = bounds.min + Times(index + Vec3{0.5, 0.5, 0.5}, side);
  YieldPoint(30 * def.fills.size());
  if (!Contains(bounds, center)) return nullptr;
  const auto found = std::find_if(def.fills.begin(), def.fills.end(),
                                  [&](const Fill& fill) { return Contains(fill.region, center); });
  return found == def.fills.end() ? nullptr : &*found;
}

RestMesh MakeBody(const BodyDef& def, Executor& executor) { return Mesher(def).Run(executor); }

}  // namespace orrery::soft
