// Where the liquid touches bodies.
//
// A surface is a mirror for the layer of particles next to it, as a wall is. So it adds B(d) = 8 b (1 - d)^3
// to the density of a particle that is d < 1 away, where b is what one layer of the lattice adds to the next.
// The particle's multiplier then pushes both it and the body, in the same passes that move the liquid. Beside
// that, no particle gets nearer than kWallGap, on the side that it came from.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/liquid/particles.h"
#include "server/physics/particles/collider_set.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery::liquid {

// What bodies add to the constraints of one chunk of particles.
struct BodyTerms {
  static constexpr size_t kSize = NeighborLists::kChunk;

  std::array<float, kSize> density;
  std::array<Float4, kSize> gradient;  // negated, and their share of the stiffness
};

class BodyContacts {
 public:
  // A tenth of the particles may touch a body.
  static constexpr size_t kBytesPerParticle = 8;

  BodyContacts(const TankDef& def, const Tank& tank, ColliderSet& collider_set);

  // For the predicted positions, in their sorted order. It starts the bodies' substep.
  void Find(const Particles& particles, double h, Executor& executor);

  // Moves particles and bodies until they keep the gap. That changes velocities too, unless the caller will
  // find those from the `predicted` positions.
  void Separate(Particles& particles, Float4* predicted, Executor& executor);

  // The density solve calls these, in this order: once; then in each pass, for the chunk at `first`, twice;
  // and after each pass.
  void StartSolve(const Particles& particles, Executor& executor);
  bool FindTerms(const Particles& particles, size_t first, bool with_gradient, BodyTerms& terms) const;
  void Push(const Particles& particles, size_t first, float share, Float4* positions);
  // It returns whether one of their constraints has given way or taken hold.
  bool MoveBodies(Particles& particles, Float4* positions, Executor& executor);

  // Adds the bodies' share to Particles::start_density, for the chunk at `first`.
  void AddStartDensity(Particles& particles, size_t first) const;

  // The bodies that press on some of the particles, by their places among the colliders.
  struct Pressers {
    std::optional<uint32_t> fastest;   // The one that takes their room fastest.
    bool fastest_yields = false;       // Whether that is dynamic, and nothing holds it against them.
    std::optional<uint32_t> heaviest;  // The dynamic one that needs the most pressure to hold it.
    double load = 0;                   // That pressure, in the tank's units.
  };
  Pressers FindPressers(const Particles& particles, absl::FunctionRef<bool(uint32_t)> is_member) const;

  // Gives the bodies what they were pushed by, and ends their substep.
  void Finish();

  // After that: the liquid sticks to them, for `duration` seconds of its viscosity.
  void Drag(Particles& particles, double duration);

 private:
  struct Contact {
    Vec3 normal;
    Float4 lever;   // about the body's centre; w: the body's give along the normal
    double offset;  // of the plane, if the body is not pushed
    uint32_t particle;
    uint32_t body, sum;  // its place among the colliders, and among the chunk's pushes
    float gap;           // that it must keep
    float weight;        // the share of B that nearer surfaces leave it
    float start_cover;   // B times that, before the substep
    float slope = 0;     // -B' times that, at the start of the solve
    float pushed = 0;    // since its body's constraints were last revised
  };
  struct Chunk {
    MeteredVector<Contact> contacts;  // in order of particle
    bool has_dynamic = false;
    MeteredVector<std::pair<uint32_t, Impulse>> pushes;  // on each of its bodies, in mass times distance
    MeteredVector<double> traces;                        // likewise, of their stiffness
    MeteredVector<uint32_t> tight;                       // the contacts that are within a hair of their gap
  };
  // A body in this substep, in the tank's units.
  struct Mover {
    Mat3 old_axes;  // at the start
    Vec3 old_center;
    Mat3 axes, inverse_axes;  // at the end
    Vec3 center;
    double reach = 0;
    double speed = 0;  // of its surface, at most
    double inverse_mass = 0;
    Mat3 inverse_inertia;
    Vec3 shift, turn;      // by the liquid
    double stiffness = 0;  // that it adds to each of its contacts
    Twist first_twist;     // its velocities when the contacts were found, in SI units
    Impulse given;         // the pushes that its collider has had
  };

  // Consecutive particles.
  struct Span {
    size_t begin, end;
    Aabb box;
    double speed;  // at most
  };

  static Span SpanOf(const Particles& particles, size_t begin, size_t end);
  double Sight(const Span& span, const Mover& mover) const;
  void FindInRun(const Particles& particles, size_t begin, size_t end, std::vector<uint32_t>& bodies,
                 Chunk& chunk) const;
  void FindInBlock(const Particles& particles, const Span& span, std::span<const uint32_t> bodies,
                   Chunk& chunk) const;
  void AddContacts(const Particles& particles, uint32_t particle, uint32_t body,
                   const SurfaceQuery::Items& items, Chunk& chunk) const;
  double Distance(const Contact& contact, const Float4& position) const;
  std::vector<Impulse> Pushes() const;
  Impulse InSiUnits(const Impulse& push) const;
  void Yield(const Contact& contact, double push);
  void GivePushes();
  void FollowColliders(std::span<const uint32_t> bodies);
  void WeighHeldBodies();
  bool Revise(const Particles& particles, Float4* positions, Float4* velocities);
  void FindStiffnesses(Executor& executor);
  void ForBusy(Executor& executor, absl::FunctionRef<void(Chunk&)> visit);
  void Survey(Chunk& chunk, const Particles& particles) const;
  bool SeparateChunk(Chunk& chunk, Particles& particles, Float4* predicted);
  Float4 Inside(const Vec3& position, float weight) const;

  const Tank& tank_;
  ColliderSet& collider_set_;
  const Vec3 origin_;
  const double spacing_, unit_mass_;
  double h_ = 0;
  std::vector<Chunk> chunks_;
  std::vector<uint32_t> busy_;  // the chunks that have contacts
  std::vector<Mover> movers_;
  // The bodies that have contacts: the dynamic ones, and of those the ones that joints or other bodies hold.
  std::vector<uint32_t> dynamic_, held_;
};

}  // namespace orrery::liquid
