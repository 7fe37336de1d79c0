#include "server/physics/mpm/body_contacts.h"

#include <algorithm>

#include "server/physics/mpm/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::mpm {
namespace {

constexpr int kPasses = 2;

unsigned ColorOf(Key tile) {
  return BlockAlong(tile, 0) % 2 + BlockAlong(tile, 1) % 2 * 2 + BlockAlong(tile, 2) % 2 * 4;
}

Vec3 PlaceOf(const Particles& particles, const Bin& bin, size_t slot) {
  return particles.state[bin.first + slot / kPacketSize].Vector(kPosition, slot % kPacketSize);
}

// Water slips, and honey sticks wherever it is pressed.
double FrictionOf(const Material& material, const Collider& body) {
  if (material.mu > 0) return body.friction;
  return material.viscosity > 0 ? 100 : 0;
}

}  // namespace

void BodyContacts::FindInBin(const Particles& particles, uint32_t index, Patch& patch) const {
  const Bin& bin = particles.bins[index];
  const double reach = space_.spacing / 2 + room_;
  const Vec3 center = space_.Center(bin.tile), half = kTileReach * space_.cell;
  std::vector<uint32_t> bodies;
  collider_set_.FindNear(Aabb{center - half, center + half}.Grown(reach), bodies);
  for (const uint32_t body : bodies) {
    YieldPoint(100 + 20 * bin.count);
    const SurfaceQuery& surface = collider_set_.SurfaceOf(body);
    const auto& [position, axes] = frames_[body];
    const Vec3 cell = BoxReach(axes.Transposed(), space_.cell);
    if (!surface.MayBeNear(axes.Into(center - position), kTileReach * cell, reach)) continue;

    // Particles in one cube of a cell and a half share a search.
    constexpr int kCubes = 4;
    constexpr double kSide = 2 * kTileReach / kCubes;
    std::array<std::optional<SurfaceQuery::Items>, size_t{kCubes} * kCubes * kCubes> cubes;
    for (uint32_t slot = 0; slot < bin.count; ++slot) {
      const Vec3 place = PlaceOf(particles, bin, slot);
      Vec3 middle;
      int cube = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const int along = std::min(static_cast<int>((place[axis] + kTileReach) * (1 / kSide)), kCubes - 1);
        middle[axis] = kSide * (along + 0.5) - kTileReach;
        cube = kCubes * cube + along;
      }
      const auto in_body = [&](const Vec3& at) {
        return frames_[body].second.Into(center + Times(space_.cell, at) - frames_[body].first);
      };
      std::optional<SurfaceQuery::Items>& items = cubes[cube];
      if (!items) items = surface.Gather(in_body(middle), kSide / 2 * cell, reach);
      if (items->empty()) continue;
      for (const TouchPlane& plane : surface.Find(*items, in_body(place), reach)) {
        patch.contacts.push_back({plane, index, slot, body});
        patch.has_dynamic |= collider_set_.colliders()[body].is_dynamic();
      }
    }
  }
}

void BodyContacts::Find(const Particles& particles, Executor& executor) {
  const std::vector<Bin>& bins = particles.bins;
  collider_set_.Place(0);
  std::vector<Patch> found(bins.size());
  executor.ForRanges(bins.size(), 2 * kBinChunk, [&](size_t begin, size_t end) {
    for (size_t first = begin; first < end; ++first) {
      if (first > 0 && bins[first - 1].tile == bins[first].tile) continue;
      found[first].tile = bins[first].tile;
      for (size_t bin = first; bin < bins.size() && bins[bin].tile == bins[first].tile; ++bin)
        FindInBin(particles, static_cast<uint32_t>(bin), found[first]);
    }
  });

  std::vector<Patch> old = std::exchange(patches_, {});
  for (unsigned color = 0; color < 8; ++color) {
    for (Patch& patch : found) {
      if (ColorOf(patch.tile) != color || patch.contacts.empty()) continue;
      if (patches_.size() < old.size())
        patch.rows = std::move(old[patches_.size()].rows);  // for their memory
      patches_.push_back(std::exchange(patch, {}));
    }
    color_starts_[color + 1] = patches_.size();
  }
}

void BodyContacts::Prepare(double h, double speed, const Particles& particles, Grid& grid,
                           Patch& patch) const {
  const Vec3 center = space_.Center(patch.tile);
  const auto per_volume = static_cast<float>(1 / (space_.spacing * space_.spacing * space_.spacing));
  patch.rows.clear();
  for (const Contact& contact : patch.contacts) {
    YieldPoint(100);
    const Bin& bin = particles.bins[contact.bin];
    const auto& [position, axes] = frames_[contact.body];
    const Vec3 place = PlaceOf(particles, bin, contact.slot),
               arm = center + Times(space_.cell, place) - position;
    const double gap = contact.plane.Distance(axes.Into(arm)) - space_.spacing / 2;
    if (gap > h * speed) continue;

    const Vec3 normal = axes * contact.plane.normal,
               foot = -std::clamp(gap / space_.spacing + 0.5, 0.0, 0.5) * space_.spacing * normal;
    std::array<std::array<float, 3>, 3> weights, leans;
    std::array<int, 3> first;
    for (int axis = 0; axis < 3; ++axis) {
      const double cell = std::floor(place[axis]);
      const auto past = static_cast<float>(place[axis] - cell);
      weights[axis] = {(1 - past) * (1 - past) / 2, 0.5f + past * (1 - past), past * past / 2};
      const auto lean = static_cast<float>(4 * foot[axis] / space_.cell[axis]);
      leans[axis] = {lean * (-0.5f - past), lean * (0.5f - past), lean * (1.5f - past)};
      first[axis] = static_cast<int>(cell) + kBlockSide - 1;
    }

    if (patch.rows.size() == patch.rows.capacity())
      Reserve(patch.rows, std::min(patch.contacts.size(), 8 + patch.rows.size() * 3 / 2));
    Row& row = patch.rows.emplace_back();
    std::array<float, 27> factors;
    const std::array<uint32_t, 8>& blocks = grid.topology.blocks_of_bin[contact.bin];
    for (unsigned i = 0; i < 27; ++i) {
      const unsigned x = first[0] + i % 3, y = first[1] + i / 3 % 3, z = first[2] + i / 9;
      Block& block = grid.blocks[blocks[x / kBlockSide + y / kBlockSide * 2 + z / kBlockSide * 4]];
      const unsigned node = x % kBlockSide + kBlockSide * (y % kBlockSide + kBlockSide * (z % kBlockSide));
      row.nodes[i] = &block.node[node];
      row.weights[i] = weights[0][i % 3] * weights[1][i / 3 % 3] * weights[2][i / 9];

      row.gives[i] = block.mass[node];
      factors[i] = 1 + leans[0][i % 3] + leans[1][i / 3 % 3] + leans[2][i / 9];
    }
    // A node weighs at least its share of this particle, but for rounding.
    const auto density = static_cast<float>(materials_[bin.material].density);
    float give = 0;
    for (size_t i = 0; i < 27; ++i) {
      const float mass = std::max(row.gives[i], density * row.weights[i]) + 1e-24f;
      row.weights[i] *= factors[i];
      row.gives[i] = per_volume * row.weights[i] / mass;
      give += row.gives[i] * row.weights[i];
    }
    row.normal = normal;
    row.arm = arm + foot;
    row.give = give;
    row.allowed = std::max(gap, 0.0) / h;
    row.friction = FrictionOf(materials_[bin.material], collider_set_.colliders()[contact.body]);
    row.body = contact.body;
  }
}

void BodyContacts::Solve(Row& row) const {
  YieldPoint(100);
  Collider& body = collider_set_.colliders()[row.body];
  Float4 sum = {};
  for (size_t i = 0; i < 27; ++i) {
    const Float4& node = *row.nodes[i];
    const float weight = row.weights[i];
    sum = {sum.x + weight * node.x, sum.y + weight * node.y, sum.z + weight * node.z,
           sum.w + weight * node.w};
  }
  const Vec3 velocity = sum.xyz() - body.motion.velocity - Cross(body.motion.spin, row.arm);
  const double parting = Dot(row.normal, velocity);
  if (row.push == 0 && parting + row.allowed >= 0) return;

  const double push = std::max(
      row.push - (parting + row.allowed) / (row.give + body.InverseEffectiveMass(row.arm, row.normal)), 0.0);
  Vec3 impulse = (push - std::exchange(row.push, push)) * row.normal;
  if (const Vec3 slip = velocity - parting * row.normal; row.friction > 0 && Square(slip) > 0) {
    Vec3 grip =
        row.grip -
        1 / (row.give + (body.is_dynamic() ? body.InverseEffectiveMass(row.arm, Unit(slip)) : 0)) * slip;
    if (const double most = row.friction * push; Square(grip) > most * most) grip = most / Norm(grip) * grip;
    impulse += grip - std::exchange(row.grip, grip);
  }

  const Float4 change = ToFloat4(impulse);
  for (size_t i = 0; i < 27; ++i) {
    Float4& node = *row.nodes[i];
    const float give = row.gives[i];
    node = {node.x + give * change.x, node.y + give * change.y, node.z + give * change.z,
            node.w + give * change.w};
  }
  if (body.is_dynamic()) body.Push(Impulse::At(row.arm, -impulse));
}

// It changes no velocity.
void BodyContacts::Eject(const Patch& patch, Particles& particles) const {
  const Vec3 center = space_.Center(patch.tile);
  for (const Contact& contact : patch.contacts) {
    YieldPoint(100);
    const Bin& bin = particles.bins[contact.bin];
    const auto& [position, axes] = frames_[contact.body];
    Vec3 place = PlaceOf(particles, bin, contact.slot);
    const Vec3 arm = center + Times(space_.cell, place) - position;
    const double depth = kTuning.min_body_distance * space_.spacing - contact.plane.Distance(axes.Into(arm));
    if (depth <= 0) continue;

    const Vec3 normal = axes * contact.plane.normal;
    // Returns how much of the move the walls refuse.
    const auto go = [&](const Vec3& move) {
      Vec3 refused;
      for (int axis = 0; axis < 3; ++axis) {
        const double low = std::max(space_.WallIn(bin.tile, 2 * axis), -kTileReach),
                     high = std::min(space_.WallIn(bin.tile, 2 * axis + 1), kTileReach - 1e-5f),
                     wanted = place[axis] + move[axis] / space_.cell[axis];
        place[axis] = std::min(std::max(wanted, low), high);
        refused[axis] = (wanted - place[axis]) * space_.cell[axis];
      }
      return Norm(refused);
    };
    // Between a flat body and a wall nothing else would squeeze a liquid out.
    const double pinch = go(std::min(depth, 0.1 * space_.shortest_side) * normal);
    const Vec3 outward = arm - Dot(arm, normal) * normal;
    if (pinch > 0 && materials_[bin.material].mu == 0) go(0.1 * pinch / (Norm(outward) + 1e-30) * outward);
    particles.state[bin.first + contact.slot / kPacketSize].SetVector(kPosition, contact.slot % kPacketSize,
                                                                      place);
  }
}

// Each push on a dynamic body counts for the next at once, so those are made in order.
void BodyContacts::Apply(double h, double speed, Particles& particles, Grid& grid, Executor& executor) {
  if (collider_set_.colliders().empty()) return;
  frames_.clear();
  for (Collider& body : collider_set_.colliders()) {
    YieldPoint(50);
    body.Kick(h);
    frames_.emplace_back(body.motion.pose.position, body.motion.pose.rotation.Matrix());
  }
  if (room_ < h * speed) {
    room_ = std::max(kTuning.contact_margin * space_.spacing, h * speed);
    Find(particles, executor);
  }
  room_ -= h * speed;

  const auto in_parallel = [&](size_t first, size_t last, const auto& visit) {
    executor.ForRanges(last - first, 4, [&](size_t begin, size_t end) {
      for (size_t i = first + begin; i < first + end; ++i) visit(patches_[i]);
    });
  };
  const auto solve = [&](Patch& patch, bool if_dynamic) {
    for (size_t i = 0; i < patch.rows.size() && patch.has_dynamic == if_dynamic; ++i) Solve(patch.rows[i]);
  };
  in_parallel(0, patches_.size(), [&](Patch& patch) {
    Prepare(h, speed, particles, grid, patch);
    Eject(patch, particles);
  });
  for (int pass = 0; pass < kPasses; ++pass) {
    for (Patch& patch : patches_) solve(patch, true);
    for (size_t color = 0; color < 8; ++color)
      in_parallel(color_starts_[color], color_starts_[color + 1], [&](Patch& patch) { solve(patch, false); });
  }

  for (const Patch& patch : patches_) {
    YieldPoint(20 * patch.rows.size());
    for (const Row& row : patch.rows) {
      Collider& body = collider_set_.colliders()[row.body];
      if (row.push > 0 && !body.is_dynamic())
        body.Push(Impulse::At(row.arm, -(row.push * row.normal + row.grip)));
    }
  }
  for (Collider& body : collider_set_.colliders()) {
    YieldPoint(50);
    body.Drift(h);
  }
}

}  // namespace orrery::mpm
