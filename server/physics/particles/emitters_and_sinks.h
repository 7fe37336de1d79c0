// The particles that come to a group through its emitters and leave through its sinks, and their ids.
#pragma once

#include <algorithm>

#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/region.h"
#include "server/physics/solver/matter_solver.h"
#include "server/physics/solver/solver.h"

namespace orrery {

// An emitter's definition. It has no padding, so it can be hashed as bytes.
struct EmitterDef {
  double Area() const;

  Vec3 position, direction = {0, 0, -1};  // The position is in m, and the direction has unit length.
  double radius = 0;                      // The radius of a round opening, m, or 0 for a rectangle.
  double width = 0, height = 0;           // The sides of a rectangular opening, m.
  double speed = 1;
  double start = 0, stop = HUGE_VAL;
};

struct SinkDef {
  Region region;
  double start = 0, stop = HUGE_VAL;
};

struct EmittersAndSinksDef {
  bool empty() const { return emitters.empty() && sinks.empty(); }

  std::vector<EmitterDef> emitters;
  std::vector<SinkDef> sinks;
  Aabb domain;
  double most = 0;  // The most particles at a time. Emitters wait while the group is that full.

  // Whether the sites of an opening take turns, so that even a slow stream is continuous. Otherwise whole
  // layers come out.
  bool is_staggered = false;
};

// Returns the number of particles in each layer that an emitter sends out.
double LayerSize(const EmitterDef& emitter, double spacing);

// An emitter that is flowing. It is valid until its group changes.
struct Opening {
  // Where a staggered emitter's site gives its particles.
  Vec3 PointOf(size_t site) const;

  // Whether a point is straight ahead of the opening or behind it.
  bool Covers(const Vec3& point) const;

  const EmitterDef* def;
  size_t number;
  std::span<const std::array<double, 2>> sites;
  std::array<Vec3, 2> sides;
  double lead;  // The distance of those points from the opening, m.
  double rim;   // The size of what the sites cover, over the opening's.
};

class EmittersAndSinks {
 public:
  struct NewParticle {
    Vec3 position, velocity;
    uint32_t id;
  };

  // The group starts with the ids below `filled`, and may use those below `id_limit`.
  EmittersAndSinks(const EmittersAndSinksDef& def, double spacing, uint32_t filled, uint32_t id_limit);

  bool is_empty() const { return emitters_.empty() && sinks_.empty(); }
  bool has_sinks() const { return !sinks_.empty(); }
  size_t count() const { return static_cast<size_t>(counts_.filled + counts_.emitted - counts_.removed); }
  size_t Capacity() const {
    return static_cast<size_t>(std::max(most_, static_cast<double>(counts_.filled + left_out_)));
  }
  // Returns the row of an existing particle in frames: the number of particles with a lower id.
  size_t RowOf(uint32_t id) const {
    return counts_.removed == 0 ? id : std::lower_bound(ids_.begin(), ids_.end(), id) - ids_.begin();
  }

  uint32_t IdOf(size_t row) const { return counts_.removed == 0 ? static_cast<uint32_t>(row) : ids_[row]; }

  // The speed of the fastest emitter that is open at some time in a span.
  double Fastest(double from, double to) const;

  // Emits the layers that come out between the times `from` and `to`, and returns their particles as they are
  // at `to`. `has_room` may refuse a position.
  std::vector<NewParticle> Emit(double from, double to, absl::FunctionRef<bool(const Vec3&)> has_room);

  std::vector<Opening> FlowingOpenings() const;

  // Holds the openings of the emitters that have not stopped by this time, and has their speed.
  MatterBounds Bounds(double time) const;

  // Says that other matter has taken the places of so many more. A snapshot that does not give the number of
  // filled particles has those too.
  void LeaveOut(uint32_t count) { left_out_ = count; }

  // Returns the velocity to impose on a particle in an emitter's opening, so that it clears the way for the
  // next layer. Returns nothing for other particles.
  std::optional<Vec3> Steer(const Vec3& position, const Vec3& velocity) const;

  // The speed of the fastest emitter that is giving particles within `reach` of a place, or 0.
  double SpeedNear(const Vec3& position, double reach) const;

  bool IsInSink(double time, const Vec3& position) const;
  void Remove(std::vector<uint32_t> ids);

  // These have the contracts of the Solver methods with the same names.
  absl::Status Check(const Assignment& assignment) const;
  void Assign(const Assignment& assignment);
  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive);

  // Checks that a state's particles exist, and that none comes twice.
  class IdCheck {
   public:
    explicit IdCheck(const EmittersAndSinks& emission) : emission_(emission), is_seen_(emission.count()) {}

    // False if there is no such particle, or it has come before.
    bool Add(uint32_t id) {
      const size_t row = emission_.RowOf(id);
      if (row >= is_seen_.size() || emission_.IdOf(row) != id || is_seen_[row] != 0) return false;
      is_seen_[row] = 1;
      return true;
    }

   private:
    const EmittersAndSinks& emission_;
    std::vector<uint8_t> is_seen_;
  };

  // Adds its diagnostics to the group, and marks the rows as varying, unless there are no emitters or sinks.
  void Describe(GroupInfo& info) const;
  void AddDiagnostics(std::vector<double>& values) const;

 private:
  struct Emitter {
    EmitterDef def;
    double travel = 0;       // How far the next layer has moved from the opening, m.
    int64_t is_flowing = 0;  // It is 1 if the emitter is open and its last layer was not held back.
  };
  struct Counts {
    int64_t filled = 0, emitted = 0, removed = 0, withheld = 0;
  };

  double LayerDistance(size_t emitter) const;
  void EmitSites(size_t emitter, size_t first, size_t stride, double ahead,
                 absl::FunctionRef<bool(const Vec3&)> has_room, std::vector<NewParticle>& new_particles);

  double spacing_, most_;
  bool is_staggered_;
  Aabb domain_;
  uint32_t id_limit_, left_out_ = 0;
  std::vector<Emitter> emitters_;
  // For each emitter, the positions of a layer's particles in the plane of the opening, m.
  std::vector<MeteredVector<std::array<double, 2>>> layers_;
  std::vector<SinkDef> sinks_;
  Counts counts_;
  std::vector<uint32_t> ids_;  // The ids of the existing particles, sorted. Kept only if there are sinks.
};

}  // namespace orrery
