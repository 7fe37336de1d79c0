#include "server/physics/mpm/body_contacts.h"

#include <algorithm>

#include "server/physics/mpm/near_bodies.h"
#include "server/physics/mpm/tuning.h"

namespace orrery::mpm {
namespace {

// A particle and a plane of a body or a sheet.
struct Touch {
  uint32_t cell;  // The first node of its stencil in the tile.
  uint32_t index;
  double gap, radius;
  Vec3 place, normal;
  const Sheets::Facet* facet = nullptr;
  Vec3 shares{};  // Of that facet's corners.
};

// The share of a node's spline that lies behind a plane, if the node is so many cells in front of it.
float ShareBehind(double height) {
  const auto cube = [&](double knot) {
    const double rest = std::max(knot - std::abs(height), 0.0);
    return rest * rest * rest;
  };
  const double share = cube(1.5) / 6 - cube(0.5) / 2;
  return static_cast<float>(height > 0 ? share : 1 - share);
}

class BinContacts {
 public:
  BinContacts(const Matter& matter, uint32_t index, Patch& patch)
      : matter_(matter),
        space_(matter.space),
        index_(index),
        bin_(matter.particles.bins[index]),
        patch_(patch) {}

  void Add(uint32_t body, const Collider& collider, NearBody& near, const Lookahead& lookahead) {
    const double reach = ReachOf(space_, lookahead);
    touches_.clear();
    for (uint32_t index = 0; index < bin_.count; ++index) {
      Packet& packet = matter_.particles.state[bin_.first + index / kPacketSize];
      const size_t lane = index % kPacketSize;
      const SurfaceQuery::Items& items = near.ItemsAt(packet.Vector(kPosition, lane));
      if (items.empty()) continue;
      const TouchPlanes planes = near.surface().Find(items, near.InBody(packet.Position(lane)), reach);
      const Packet& motion = matter_.particles.motion[bin_.first + index / kPacketSize];
      const double radius = space_.spacing * (0.5 + motion[kSurfaceOffset][lane]);
      for (const TouchPlane& plane : planes) Eject(plane, near, radius, packet, lane);
      const Vec3 place = packet.Position(lane), point = near.InBody(place);
      const Vec3 velocity = motion.Vector(kVelocity, lane) - collider.motion.twist().At(near.ArmOf(place));
      const Vec3 move = near.DirectionInBody(
          std::min(lookahead.time, lookahead.distance / (Norm(velocity) + 1e-300)) * velocity);
      for (const TouchPlane& first : planes) {
        const TouchPlane plane = PlaneAlong(first, near.surface(), items, point, radius, move);
        touches_.push_back({CellOf(packet.Vector(kPosition, lane)), index, plane.Distance(point) - radius,
                            radius, place, near.InWorld(plane.normal)});
      }
    }
    SortTouches();
    for (size_t first = 0; first < touches_.size(); ++first) {
      if (touches_[first].index != kNone) AddRow(first, body, collider.friction, near.ArmOf({}));
    }
  }

  // A particle meets the nearest facet, and in a fold also the nearest of those that stand out in front of
  // that.
  void Add(const Sheets& sheets, const SheetTree& tree, const Lookahead& lookahead) {
    const double reach = ReachOf(space_, lookahead);
    const Vec3 center = space_.Center(bin_.tile);
    touches_.clear();
    std::vector<Touch> near;
    for (uint32_t index = 0; index < bin_.count; ++index) {
      const Vec3 place = matter_.particles.PlaceOf(bin_, index), point = center + Times(space_.cell, place);
      const Packet& motion = matter_.particles.motion[bin_.first + index / kPacketSize];
      const double radius = space_.spacing * (0.5 + motion[kSurfaceOffset][index % kPacketSize]);
      near.clear();
      tree.ForNear({point, point}, [&](const Sheets::Facet& facet) {
        YieldPoint(50);
        const Mat3 corners = sheets.CornersOf(facet);
        const Vec3 shares = SharesOfNearest(corners, facet.is_line(), point), away = point - corners * shares;
        const double distance = Norm(away), gap = distance - sheets.parts[facet.part].radius - radius;
        if (distance > 0 && gap + radius < reach)
          near.push_back({CellOf(place), index, gap, radius, place, away / distance, &facet, shares});
      });
      for (int plane = 0; plane < 2 && !near.empty(); ++plane) {
        const Touch nearest = touches_.emplace_back(std::ranges::min(near, {}, &Touch::gap));
        std::erase_if(near, [&](const Touch& other) {
          return nearest.gap + radius - (other.gap + radius) * Dot(other.normal, nearest.normal) <
                 space_.spacing / 4;
        });
      }
    }
    SortTouches();
    for (size_t first = 0; first < touches_.size(); ++first) {
      if (touches_[first].index != kNone)
        AddRow(first, kNone, sheets.parts[touches_[first].facet->part].friction, {});
    }
  }

 private:
  void SortTouches() {
    std::ranges::sort(touches_, Yielding(),
                      [](const Touch& touch) { return std::tuple(touch.cell, touch.gap, touch.index); });
  }

  static void AddPoints(const Touch& touch, std::vector<Patch::Term>& points) {
    for (int i = 0; i < 3; ++i) {
      if (touch.shares[i] == 0) continue;
      auto term = std::ranges::find(points, touch.facet->points[i], &Patch::Term::node);
      if (term == points.end()) term = points.insert(term, {touch.facet->points[i], 0});
      term->weight -= static_cast<float>(touch.shares[i]);
    }
  }

  // The tangent plane at an edge would stop a particle that is about to pass the edge. Such a one gets the
  // plane of its closest approach. If it grazes, that is tilted into a ramp which lets it by.
  static TouchPlane PlaneAlong(const TouchPlane& first, const SurfaceQuery& surface,
                               const SurfaceQuery::Items& items, const Vec3& point, double radius,
                               const Vec3& move) {
    const double distance = first.Distance(point), length = Norm(move);
    // It may share a row with one that touches, so it looks as far ahead as such a row reaches.
    const double stretch = length > radius / 20 ? std::max(2 * radius / length, 1.0) : 1;
    if (first.Distance(point + stretch * move) > std::min(radius, distance) - 1e-3 * radius) return first;
    const Vec3 foot = point - distance * first.normal, way = move / length;
    if (Dot(first.normal, way) < -0.99) return first;
    // Just past the foot, the surface faces across the path, unless it is flat or hollow.
    const TouchPlanes planes =
        surface.Find(items, point + std::max(Dot(foot - point, way), 0.0) * way, 2 * radius + distance);
    if (planes.empty() || Dot(planes[0].normal, first.normal) > 0.9999 ||
        planes[0].Distance(foot) > 1e-3 * radius)
      return first;
    const double depth = std::min(radius, distance) - planes[0].Distance(point);
    if (depth <= 0) return planes[0];
    if (depth > radius / 2) return first;
    const Vec3 normal = Unit(planes[0].normal - depth / std::max(length, 2 * radius) * way);
    return {normal, Dot(normal, point) - radius};
  }

  void Eject(const TouchPlane& plane, const NearBody& near, double radius, Packet& packet,
             size_t lane) const {
    Vec3 place = packet.Position(lane);
    const double depth =
        kTuning.min_body_distance * std::min(2 * radius, space_.spacing) - plane.Distance(near.InBody(place));
    if (depth <= 0) return;
    const Vec3 move = std::min(depth, space_.spacing / 2) * near.InWorld(plane.normal);
    for (int axis = 0; axis < 3; ++axis) {
      const double low = std::max(space_.WallIn(bin_.tile, 2 * axis), -kTileReach),
                   high = std::min(space_.WallIn(bin_.tile, 2 * axis + 1), kTileReach - 1e-5f);
      place[axis] = std::min(std::max(place[axis] + move[axis] / space_.cell[axis], low), high);
    }
    packet.SetPosition(lane, place);
  }

  static uint32_t CellOf(const Vec3& place) {
    uint32_t cell = 0;
    for (int axis = 3; axis-- > 0;)
      cell = kTileSide * cell + static_cast<int>(std::floor(place[axis])) + kBlockSide - 1;
    return cell;
  }

  // The share of a uniform stress that a half-space of particles puts on a node outside it, whose distance
  // from the nearest layer is given in cells.
  static float OuterShare(float distance, float spacing) {
    float share = 0;
    for (float own = distance; own < 1.5f; own += spacing)
      share += 2 * spacing * own * (1.5f - own) * (1.5f - own);
    return share;
  }

  // Adds the weights with which a particle's affine field gives the velocity at `foot` from it. A curvature
  // is added to them, so that a uniform pressure is in balance with a uniform stress (the patch test).
  void AddWeights(const Touch& touch, const Vec3& foot, std::array<Patch::Term, 27>& terms) const {
    std::array<std::array<float, 3>, 3> weights, changes;
    for (int axis = 0, cell = static_cast<int>(touch.cell); axis < 3; ++axis, cell /= kTileSide) {
      const auto past = static_cast<float>(touch.place[axis] + (kBlockSide - 1) - cell % kTileSide);
      const auto lean = static_cast<float>(4 * foot[axis] / space_.cell[axis]),
                 spacing = static_cast<float>(space_.spacing / space_.cell[axis]);
      const float outer = touch.normal[axis] > 0 ? 0.5f + past : 1.5f - past;
      const float curvature =
          static_cast<float>(math::Squared(touch.normal[axis])) *
          (OuterShare(outer, spacing) - (1.5f - outer) * (1.5f - outer) / 2 * (1 + 2 * spacing * outer));
      const std::array<float, 3> own = {(1 - past) * (1 - past) / 2, 0.5f + past * (1 - past),
                                        past * past / 2};
      weights[axis] = own;
      changes[axis] = {own[0] * lean * (-0.5f - past) + curvature,
                       own[1] * lean * (0.5f - past) - 2 * curvature,
                       own[2] * lean * (1.5f - past) + curvature};
    }
    for (size_t k = 0; k < 3; ++k) {
      for (size_t j = 0; j < 3; ++j) {
        const float across = weights[1][j] * weights[2][k],
                    changed = across + changes[1][j] * weights[2][k] + weights[1][j] * changes[2][k];
        for (size_t i = 0; i < 3; ++i)
          terms[9 * k + 3 * j + i].weight += weights[0][i] * changed + changes[0][i] * across;
      }
    }
  }

  // The row of a touch and of the later ones in its cell that face the same way. Those are then marked as
  // used. `arm` leads from the body's centre to the tile's.
  void AddRow(size_t first, uint32_t body, double friction, const Vec3& arm) {
    const Touch nearest = touches_[first];
    const Material& material = matter_.materials[bin_.material];
    Contact contact = {.gap = nearest.gap, .friction = material.FrictionOnBody(friction), .body = body};
    std::array<Patch::Term, 27> terms = {};
    std::vector<Patch::Term> points;
    double count = 0;
    for (size_t i = first; i < touches_.size() && touches_[i].cell == nearest.cell; ++i) {
      YieldPoint(100);
      Touch& touch = touches_[i];
      if (touch.index == kNone || Dot(touch.normal, nearest.normal) < kTuning.least_normal_cosine) continue;
      // The particles of a solid that is round or tilted touch one after another, each with a row of its own.
      const double lag = (touch.gap - std::max(nearest.gap, 0.0)) / space_.spacing;
      if (material.phase == Phase::kSolid && lag > 0.02 && lag < 0.5) continue;
      touch.index = kNone;
      if (lag > 0.25) continue;
      const double farthest = std::isinf(contact.friction) ? 1.5 * space_.spacing : touch.radius;
      const Vec3 foot = -std::clamp(touch.gap + touch.radius, 0.0, farthest) * touch.normal;
      AddWeights(touch, foot, terms);
      contact.normal += touch.normal;
      contact.arm += arm + Times(space_.cell, touch.place) + foot;
      if (touch.facet != nullptr) AddPoints(touch, points);
      ++count;
    }
    contact.normal = Unit(contact.normal);
    contact.arm = contact.arm / count;
    const std::array<uint32_t, 8>& blocks = matter_.grid.topology.blocks_of_bin[index_];
    for (uint32_t i = 0; i < terms.size(); ++i) {
      const uint32_t x = nearest.cell % kTileSide + i % 3,
                     y = nearest.cell / kTileSide % kTileSide + i / 3 % 3,
                     z = nearest.cell / (kTileSide * kTileSide) + i / 9;
      terms[i].node = kBlockNodes * blocks[x / kBlockSide + y / kBlockSide * 2 + z / kBlockSide * 4] +
                      x % kBlockSide + kBlockSide * (y % kBlockSide + kBlockSide * (z % kBlockSide));
      terms[i].weight /= static_cast<float>(count);
      if (material.phase != Phase::kLiquid || nearest.gap > space_.spacing) continue;
      const Vec3 node = Vec3{1.0 * x, 1.0 * y, 1.0 * z} - Vec3{kTileCenter, kTileCenter, kTileCenter};
      const double height =
          nearest.gap + space_.spacing / 2 + Dot(nearest.normal, Times(space_.cell, node - nearest.place));
      patch_.covers.push_back({terms[i].node, ShareBehind(height / space_.shortest_side)});
    }
    for (Patch::Term& point : points) point.weight /= static_cast<float>(count);
    patch_.Add(contact, space_, terms, points);
  }

  const Matter& matter_;
  const Space& space_;
  const uint32_t index_;
  const Bin& bin_;
  Patch& patch_;
  std::vector<Touch> touches_;
};

}  // namespace

double ReachOf(const Space& space, const Lookahead& lookahead) {
  return std::max(0.75 * space.spacing + lookahead.distance, 1.5 * space.spacing);
}

std::vector<Patch> FindSheetContacts(const Matter& matter, const Sheets& sheets, const SheetTree& tree,
                                     const Lookahead& lookahead, Executor& executor) {
  std::vector<Patch> patches(matter.particles.bins.size());
  executor.ForRanges(patches.size(), kBinChunk, [&](size_t begin, size_t end) {
    for (auto bin = static_cast<uint32_t>(begin); bin < end; ++bin) {
      patches[bin].key = matter.particles.bins[bin].tile;
      const Vec3 center = matter.space.Center(patches[bin].key), half = kTileReach * matter.space.cell;
      if (tree.IsNear({center - half, center + half}))
        BinContacts(matter, bin, patches[bin]).Add(sheets, tree, lookahead);
    }
  });
  return patches;
}

std::vector<Patch> FindBodyContacts(const Matter& matter, const ColliderSet& bodies,
                                    const Lookahead& lookahead, Executor& executor) {
  if (bodies.colliders().empty()) return {};
  const double reach = ReachOf(matter.space, lookahead);
  std::vector<Patch> patches(matter.particles.bins.size());
  executor.ForRanges(patches.size(), 2 * kBinChunk, [&](size_t begin, size_t end) {
    for (auto bin = static_cast<uint32_t>(begin); bin < end; ++bin) {
      patches[bin].key = matter.particles.bins[bin].tile;
      BinContacts contacts(matter, bin, patches[bin]);
      NearBody::ForEach(matter.space, bodies, patches[bin].key, kTileReach, reach,
                        [&](uint32_t body, NearBody& near) {
                          contacts.Add(body, bodies.colliders()[body], near, lookahead);
                        });
    }
  });
  return patches;
}

}  // namespace orrery::mpm
