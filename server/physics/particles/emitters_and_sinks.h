// The particles that come to a group through its emitters and leave through its sinks, and their ids.
#pragma once

#include <algorithm>

#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/region.h"
#include "server/physics/solver/solver.h"

namespace orrery {

// It has no padding, so it can be hashed as bytes.
struct EmitterDef {
  double Area() const;

  Vec3 position, direction = {0, 0, -1};  // of unit length
  double radius = 0;                      // of a disc
  double width = 0, height = 0;           // of a rectangle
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
  double most = 0;  // particles at a time, beyond which emitters wait
};

// The particles in each of the layers that an emitter sends out.
double LayerSize(const EmitterDef& emitter, double spacing);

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
  size_t count() const { return static_cast<size_t>(tally_.filled + tally_.emitted - tally_.removed); }
  size_t Capacity() const { return static_cast<size_t>(std::max(most_, static_cast<double>(tally_.filled))); }
  // Of a particle that exists: how many have a lower id.
  size_t RowOf(uint32_t id) const {
    return tally_.removed == 0 ? id : std::lower_bound(ids_.begin(), ids_.end(), id) - ids_.begin();
  }

  uint32_t IdOf(size_t row) const { return tally_.removed == 0 ? static_cast<uint32_t>(row) : ids_[row]; }

  // The speed of the fastest emitter that is open at some time in a span.
  double Fastest(double from, double to) const;

  // The layers that come out during a span, where they are at its end. `has_room` may refuse places.
  std::vector<NewParticle> Emit(double from, double to, absl::FunctionRef<bool(const Vec3&)> has_room);

  // The velocity of a particle that is in the mouth of an emitter, which clears the way for the next layer.
  std::optional<Vec3> Steer(const Vec3& position, const Vec3& velocity) const;

  // The speed of the fastest emitter that is giving particles within `reach` of a place, or 0.
  double SpeedNear(const Vec3& position, double reach) const;

  bool IsInSink(double time, const Vec3& position) const;
  void Remove(std::vector<uint32_t> ids);

  // As a Solver's.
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

  // Adds its diagnostics, and marks the rows as varying, unless it is still.
  void Describe(GroupInfo& info) const;
  void AddDiagnostics(std::vector<double>& values) const;

 private:
  struct Emitter {
    EmitterDef def;
    double travel = 0;       // of the next layer, from the opening
    int64_t is_flowing = 0;  // it is open, and its last layer was not held back
  };
  struct Tally {
    int64_t filled = 0, emitted = 0, removed = 0, withheld = 0;
  };

  double Pitch(size_t emitter) const;

  double spacing_, most_;
  Aabb domain_;
  uint32_t id_limit_;
  std::vector<Emitter> emitters_;
  std::vector<MeteredVector<std::array<double, 2>>> layers_;  // the places in each emitter's
  std::vector<SinkDef> sinks_;
  Tally tally_;
  std::vector<uint32_t> ids_;  // in order; kept only if there are sinks
};

}  // namespace orrery
