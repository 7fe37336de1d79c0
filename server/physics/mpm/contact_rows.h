// Contacts of every kind as rows of one problem: with walls, bodies and sheets, and between pieces.
//
// A row's velocity is a weighted sum of nodes' velocities, less that of a body's or a sheet's point. Along
// its normal it may close no more than its gap, and across it there is Coulomb's friction. A row's impulse
// goes to its nodes with the same weights, so contact keeps momentum, and never adds energy.
//
// The rows are made when the grid is laid. Explicit substeps solve them by projected Gauss-Seidel, from the
// impulses of the substep before. An implicit step takes them as an augmented Lagrangian (Alart and Curnier
// 1991).
#pragma once

#include <array>
#include <span>

#include "server/physics/base/memory_meter.h"
#include "server/physics/mpm/grid.h"
#include "server/physics/solver/collider.h"

namespace orrery::mpm {

struct Contact {
  Vec3 normal;
  double gap = 0;         // m
  float friction = 0;     // If it is infinite, a contact that touches can also pull.
  bool is_solid = false;  // Whether the grid must be laid anew before it closes from afar.
  uint32_t body = kNone;
  Vec3 arm{};  // From the body's centre, m.
};

// Rows whose nodes all lie in the 2 x 2 x 2 blocks from `key` on.
struct Patch {
  struct Term {
    uint32_t node;
    float weight;
  };

  struct Row {
    Quad normal, arm;
    Quad friction_impulse;
    float normal_impulse;
    float gap, friction;
    float load;                       // The normal force that bounds its friction in an implicit step.
    float allowed;                    // The speed at which it may close in this substep.
    float normal_mass, tangent_mass;  // Effective masses, or in an implicit step stiffnesses.
    uint32_t first_term, end_term, body;
    uint32_t first_point, end_point;
    bool is_far, adheres, is_idle;
  };

  void Add(const Contact& contact, const Space& space, std::span<const Term> own_terms,
           std::span<const Term> own_points = {});

  Key key = 0;
  MeteredVector<Row> rows;
  MeteredVector<Term> terms;
  MeteredVector<Term> points;  // Of sheets, with negative weights.
  MeteredVector<Term> covers;  // The shares of nodes that lie in bodies, where a liquid touches those.
};

// The points of sheets that rows name, as further nodes of the grid.
struct SheetNodes {
  MeteredVector<Float4> velocity;  // And the inverse mass.
  MeteredVector<Float4> shift;
};

class ContactRows {
 public:
  ContactRows(const Space& space, Grid& grid) : space_(space), grid_(grid) {}

  void Clear(std::span<Collider> bodies);
  void Add(std::vector<Patch> patches);

  // Counts the bodies in the grid's crowding. A liquid would otherwise pack against them unnoticed.
  void AddCovers();

  // Orders the rows, once the grid has its velocities.
  void Prepare(Executor& executor);

  // Ends a kick that lasted `kick` seconds, so that the contacts hold through a drift of `drift` seconds.
  void Solve(double kick, double drift, Executor& executor);

  // Whether a contact of a solid that was far when it was made has nearly closed. Its nodes then no longer
  // hold the particles that touch.
  bool is_stale() const { return is_stale_; }

  SheetNodes& sheet_nodes() { return sheet_nodes_; }

  void KickBodies(double h);
  void DriftBodies(double h);

 private:
  friend class ImplicitStep;

  struct Progress {
    void Add(const Progress& part) {
      *this = {change + part.change, size + part.size, is_stale || part.is_stale};
    }

    double change = 0, size = 0;  // The energies of the last change of the impulses, and of the impulses.
    bool is_stale = false;
  };

  // Calls visit(patch) for all, where no two at a time share a node or a dynamic body. Returns their sum.
  template <typename Visit>
  Progress Sweep(Executor& executor, const Visit& visit);

  void PrepareRow(Patch& patch, Patch::Row& row) const;
  Quad Sum(const Patch& patch, const Patch::Row& row, const Float4* values, const Float4* of_points) const;
  Quad Displacement(const Patch& patch, const Patch::Row& row) const;
  void Spread(const Patch& patch, const Patch::Row& row, Quad impulse);
  void Push(const Patch& patch, const Patch::Row& row, Quad impulse);
  Progress Start(Patch& patch, float ratio, float drift);
  Progress Relax(Patch& patch);
  void Converge(double tolerance, Executor& executor);
  std::vector<Impulse> BodyImpulses(double scale, bool dynamic_too) const;
  void PushBodies(double scale, bool dynamic_too);

  // For an implicit step. The rows' impulses are then multipliers, in units of force.
  void SetStiffnesses(std::span<const float> compliances, double per_second, bool is_loaded);
  void AddPenalties(bool updates, std::span<Impulse> on_bodies, Executor& executor);

  const Space& space_;
  Grid& grid_;
  std::span<Collider> bodies_;
  SheetNodes sheet_nodes_;
  std::vector<Twist> moves_;  // How far each body has moved and turned since the grid was laid.
  std::vector<Patch> patches_;

  // Patches with dynamic bodies or sheets come first. The others are by colour, in groups that have one key.
  size_t dynamic_patches_ = 0, rows_ = 0;
  std::vector<uint32_t> first_patches_;  // For each group, and one more.
  std::array<uint32_t, 9> first_groups_ = {};

  double last_kick_ = 0;
  bool has_bodies_ = false, is_stale_ = false;
};

}  // namespace orrery::mpm
