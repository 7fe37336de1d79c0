// The points of all objects, in patches that threads can work on alone.
#pragma once

#include <atomic>
#include <span>

#include "server/physics/soft/rest_mesh.h"
#include "server/physics/solver/archive.h"
#include "server/physics/solver/state_hasher.h"

namespace orrery::soft {

// Points from `begin` to `end`. The one at `end` is spare, and fills the empty lanes of batches.
struct Patch {
  uint32_t object, begin, end;
};

struct Object {
  bool is_driven() const { return std::holds_alternative<SurfaceDef>(def.kind); }

  ObjectDef def;
  RestMesh rest_mesh;            // with the solver's numbers of points in its elements, lines and triangles
  std::vector<uint32_t> places;  // the solver's number of each of its points
  double mass = 0;               // kg
  // While bodies weigh on it: the substep whose stiffness its elements keep in shorter ones, or else 0; and
  // the share of their force with which its springs pull.
  double pace = 0, firmness = 1;
  double size = 0;  // of a thing that it can tell from the next, m
};

struct Pin {
  Vec3 target;  // at the end of the step, from the origin
  uint64_t point;
};

// A substep moves a point by far less than a float at 1 m can tell. So its position is `place` plus `shift`,
// and what of a shift does not fit into the place stays as the `remainder`.
struct Model {
  Model(const SoftDef& def, Executor& executor);

  Vec3 Position(uint32_t point) const { return place[point].xyz() + shift[point].xyz(); }
  Vec3 Move(uint32_t point) const { return shift[point].xyz() - remainder[point].xyz(); }  // in this substep
  float InverseMass(uint32_t point) const { return place[point].w; }
  void Put(uint32_t point, const Vec3& position);

  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive, bool has_caches);

  void Touch(uint32_t point) {
    std::atomic_ref(was_touched[patch_of[point]]).store(1, std::memory_order_relaxed);
  }

  void Nudge(uint32_t point, const Vec3& by) { shift[point] = ToFloat4(shift[point].xyz() + by); }

  Vec3 origin, gravity;
  std::vector<Wall> walls;
  std::vector<Object> objects;
  std::vector<Patch> patches;
  std::vector<uint32_t> patch_of;
  std::vector<uint8_t> was_touched;  // each patch, in this step, by anything but its own object
  std::vector<Float4> place;         // and the inverse mass, which is 0 while it is pinned
  std::vector<Float4> shift, remainder;
  std::vector<Float4> velocity;  // over the last substep
  std::vector<Float4> rest;      // where it started, and its mass

  // The normal of a wall or a body that it lies on, or 0; and how far other points would have pushed it into
  // that in this substep.
  std::vector<Float4> support;
  std::vector<Float4> grip;  // The acceleration that friction on those gave it in the last substep.
  std::vector<Pin> pins;     // in order of point
  double size = HUGE_VAL;    // the least of the objects'
};

}  // namespace orrery::soft
