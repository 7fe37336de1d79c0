#include "server/physics/liquid/flip/sheet_faces.h"

#include <algorithm>

#include "server/physics/liquid/flip/nearby_bodies.h"

namespace orrery::flip {
namespace {

// The lines between centres are moved by this, so that a sheet which lies along the grid meets none edge on.
constexpr Vec3 kNudge = {1.37e-4, 2.11e-4, 0.83e-4};

// The centre of a cell that an upper wall cuts is that of its open part.
double CenterAlong(const Space& space, int axis, int index) {
  return std::min(index + 0.5, (index + double{space.high[axis]}) / 2) + kNudge[axis];
}

void CutWithFacet(const Space& space, const Sheets& sheets, const Sheets::Facet& facet, const Grid& grid,
                  MeteredVector<SheetFace>& faces) {
  const Mat3 world = sheets.CornersOf(facet);
  const Mat3 at = {{space.ToGrid(world[0]), space.ToGrid(world[1]), space.ToGrid(world[2])}};
  const Vec3 low = Min(at[0], Min(at[1], at[2])), high = Max(at[0], Max(at[1], at[2])),
             area = Cross(at[1] - at[0], at[2] - at[0]);
  Index3 first, end, cells;
  for (int axis = 0; axis < 3; ++axis) {
    cells[axis] = static_cast<int>(std::ceil(space.high[axis]));
    if (!(high[axis] > Space::kLow && low[axis] < cells[axis])) return;
    first[axis] = static_cast<int>(std::max<double>(low[axis], Space::kLow));
    end[axis] = static_cast<int>(std::min<double>(high[axis] + 1, cells[axis]));
    first[axis] += CenterAlong(space, axis, first[axis]) < low[axis] ? 1 : 0;
    end[axis] -= CenterAlong(space, axis, end[axis] - 1) > high[axis] ? 1 : 0;
  }
  for (int axis = 0; axis < 3; ++axis) {
    const int u = (axis + 1) % 3, v = (axis + 2) % 3;
    Index3 upper;
    for (upper[v] = first[v]; upper[v] < end[v] && area[axis] != 0; ++upper[v]) {
      for (upper[u] = first[u]; upper[u] < end[u]; ++upper[u]) {
        YieldPoint(40);
        Vec3 line, shares;
        line[u] = CenterAlong(space, u, upper[u]);
        line[v] = CenterAlong(space, v, upper[v]);
        for (int i = 0; i < 3; ++i)
          shares[i] = Cross(at[(i + 1) % 3] - line, at[(i + 2) % 3] - line)[axis] / area[axis];
        const Vec3 place = at * shares;
        if (std::min({shares.x, shares.y, shares.z}) < -1e-9 ||
            !(place[axis] > Space::kLow && place[axis] < cells[axis]))
          continue;
        upper[axis] = static_cast<int>(place[axis]);
        upper[axis] += place[axis] >= CenterAlong(space, axis, upper[axis]) ? 1 : 0;
        const uint32_t cell = grid.blocks.FindCell(upper);
        if (cell / SparseBlocks::kCells == grid.blocks.size() || grid.room[cell].open[axis] == 0) continue;
        const auto past = static_cast<float>(place[axis] - CenterAlong(space, axis, upper[axis] - 1));
        faces.push_back({cell, axis, 0, grid.room[cell].open[axis], past, facet, shares, place, Unit(area)});
      }
    }
  }
}

// Keeps the first and the last on each face.
MeteredVector<SheetFace> Outermost(MeteredVector<SheetFace> all) {
  std::ranges::stable_sort(all, Yielding(),
                           [](const SheetFace& a) { return std::tuple(a.cell, a.axis, a.past); });
  MeteredVector<SheetFace> kept;
  for (size_t first = 0, last = 0; first < all.size(); first = ++last) {
    YieldPoint(30);
    while (last + 1 < all.size() && all[last + 1].cell == all[first].cell &&
           all[last + 1].axis == all[first].axis)
      ++last;
    kept.push_back(all[first]);
    if (all[last].past - all[first].past < 1e-5f) continue;
    kept.back().only_side = -1;
    kept.emplace_back(all[last]).only_side = 1;
  }
  return kept;
}

void Close(uint32_t cell, int axis, Grid& grid) {
  grid.room[cell].open[axis] = 0;
  grid.is_open[axis][cell / SparseBlocks::kCells] &= ~SparseBlocks::BitOf(cell);
}

// Each cell beside a sheet loses the part of its kernel that is behind the nearest.
void TakeRoom(const Sheets& sheets, std::span<const SheetFace> faces, Grid& grid) {
  struct Side {
    auto operator<=>(const Side&) const = default;

    uint32_t cell;
    float distance;
    bool is_closed, is_inside;
  };
  MeteredVector<Side> sides;
  for (const SheetFace& face : faces) {
    YieldPoint(30);
    const bool is_closed = sheets.parts[face.facet.part].is_closed;
    const auto slope = static_cast<float>(face.normal[face.axis]);
    if (face.only_side <= 0)
      sides.push_back(
          {grid.blocks.Neighbor(face.cell, face.axis, 0), face.past * std::abs(slope), is_closed, slope > 0});
    if (face.only_side >= 0)
      sides.push_back({face.cell, (1 - face.past) * std::abs(slope), is_closed, slope < 0});
  }
  std::ranges::sort(sides, Yielding());
  uint32_t last = UINT32_MAX;
  for (const auto [cell, distance, is_closed, is_inside] : sides) {
    YieldPoint(30);
    if (std::exchange(last, cell) == cell || cell / SparseBlocks::kCells == grid.blocks.size()) continue;
    Grid::Room& room = grid.room[cell];
    room.clearance = std::min(room.clearance, distance);
    if (!is_closed) {
      room.own_side = std::min(room.own_side, KernelShareBelow(distance));
      continue;
    }
    room.volume *= KernelShareBelow(is_inside ? -distance : distance);
    if (!is_inside) continue;
    grid.is_enclosed[cell / SparseBlocks::kCells] |= SparseBlocks::BitOf(cell);
    for (int axis = 0; axis < 3; ++axis) {
      Close(cell, axis, grid);
      Close(grid.blocks.Neighbor(cell, axis, 1), axis, grid);
    }
  }
}

}  // namespace

MeteredVector<SheetFace> CutSheetFaces(const Space& space, const Sheets& sheets, Grid& grid,
                                       Executor& executor) {
  struct Found {
    void Add(const Found& part) { faces.insert(faces.end(), part.faces.begin(), part.faces.end()); }

    MeteredVector<SheetFace> faces;
  };
  Found all = executor.Reduce(sheets.facets.size(), 1024, Found(), [&](size_t begin, size_t end) {
    Found part;
    for (const Sheets::Facet& facet : std::span(sheets.facets).subspan(begin, end - begin)) {
      if (!facet.is_line()) CutWithFacet(space, sheets, facet, grid, part.faces);
    }
    return part;
  });
  MeteredVector<SheetFace> faces = Outermost(std::move(all.faces));
  grid.is_enclosed.assign(grid.blocks.size() + 1, 0);
  TakeRoom(sheets, faces, grid);

  grid.yields.assign(grid.twists.size(), 0);
  for (const SheetFace& face : faces) {
    YieldPoint(100);
    const uint32_t block = face.cell / SparseBlocks::kCells;
    Close(face.cell, face.axis, grid);
    grid.is_thin_wall[face.axis][block] |= SparseBlocks::BitOf(face.cell);
    MeteredVector<BodyFace>& own = grid.body_faces[block];
    own.insert(std::ranges::upper_bound(own, face.cell, {}, &BodyFace::cell),
               {.cell = face.cell,
                .axis = static_cast<int16_t>(face.axis),
                .only_side = static_cast<int16_t>(face.only_side),
                .body = static_cast<uint32_t>(grid.twists.size()),
                .share = face.share,
                .wall_normal = ToFloat3(face.normal)});
    Vec3 velocity;
    for (int i = 0; i < 3; ++i) velocity += face.shares[i] * sheets.velocities[face.facet.points[i]];
    grid.twists.push_back({velocity});
    grid.yields.push_back(std::ranges::all_of(
        face.facet.points, [&](uint32_t point) { return sheets.inverse_masses[point] > 0; }));
  }
  return faces;
}

}  // namespace orrery::flip
