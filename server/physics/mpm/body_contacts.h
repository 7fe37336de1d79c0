// Contact with bodies.
//
// Where a particle touches one, matter may not move into it. That is a limit on the grid's velocity at the
// surface, as the particle's affine field extends it there. It is met by an impulse on the particle's 27
// nodes and the opposite one on the body, with Coulomb's friction. So the surface lies where it should
// between the nodes, however thin the wall, and contact never adds energy.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/mpm/grid.h"
#include "server/physics/particles/collider_set.h"

namespace orrery::mpm {

class BodyContacts {
 public:
  // A twentieth of the particles may touch a body.
  static constexpr double kBytesPerParticle = 32;

  BodyContacts(const Space& space, const std::vector<Material>& materials, ColliderSet& collider_set)
      : space_(space), materials_(materials), collider_set_(collider_set) {}

  // After particles have changed their places in memory, or bodies have jumped.
  void Forget() { room_ = -1; }

  // Takes the bodies through a substep of h seconds, in which nothing nears them faster than `speed`.
  void Apply(double h, double speed, Particles& particles, Grid& grid, Executor& executor);

 private:
  struct Contact {
    TouchPlane plane;  // in the body's frame
    uint32_t bin, slot, body;
  };
  // A contact that may close in this substep.
  struct Row {
    std::array<Float4*, 27> nodes;
    std::array<float, 27> weights, gives;  // the velocity that each gains for a unit of impulse
    Vec3 normal, arm, grip;                // and the friction's impulse so far
    double give, allowed, friction, push;
    uint32_t body;
  };
  // The contacts of the bins of one tile.
  struct Patch {
    Key tile = 0;
    MeteredVector<Contact> contacts;
    MeteredVector<Row> rows;
    bool has_dynamic = false;
  };

  void Find(const Particles& particles, Executor& executor);
  void FindInBin(const Particles& particles, uint32_t index, Patch& patch) const;
  void Prepare(double h, double speed, const Particles& particles, Grid& grid, Patch& patch) const;
  void Solve(Row& row) const;
  void Eject(const Patch& patch, Particles& particles) const;

  const Space& space_;
  const std::vector<Material>& materials_;
  ColliderSet& collider_set_;
  double room_ = -1;            // that things may yet travel before contacts are found anew, m
  std::vector<Patch> patches_;  // by colour; the tiles of one colour share no node
  std::array<size_t, 9> color_starts_ = {};
  std::vector<std::pair<Vec3, Mat3>> frames_;  // of each body
};

}  // namespace orrery::mpm
