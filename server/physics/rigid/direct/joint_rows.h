// What an island's joints ask of the constraint solver: the locked directions of those that close loops, and
// along the free directions of all, limits, friction, motors, springs and mimics. A tendon counts as a joint
// outside the trees, with one free direction.
#pragma once

#include "server/physics/rigid/direct/forest.h"
#include "server/physics/rigid/direct/joint_frame.h"
#include "server/physics/rigid/direct/phase.h"

namespace orrery::rigid {

class JointRows {
 public:
  // The trees' inertias must be known. Substeps will be at most `horizon` seconds.
  void Load(Forest& forest, std::span<const uint32_t> joints, double horizon);

  bool empty() const { return entries_.empty(); }

  // Takes up the forest's poses.
  void Follow();

  // The longest substep that resolves the springs, the turning of rods, and the swinging of links under load,
  // s.
  double LongestSubstep() const;

  // Starts `constraints` with the rows that a tree cannot move freely with, for a substep of h. If it
  // `is_wary`, each limit has a row, however far it is.
  void AddConstraints(Phase phase, double h, bool is_wary, std::span<const uint8_t> is_kicked,
                      articulation::Constraints& constraints);

  // Adds the other springs of the trees that are kicked.
  void AddSprings(Phase phase, double h, std::span<const uint8_t> is_kicked,
                  articulation::Constraints& constraints);

  // For each of its rows in the first kick, sets how far the coordinate has moved since, or leaves it if that
  // is to be ignored.
  void Measure(std::span<double> moves) const;

  // Keeps the forces of a kick over h / 2, for the next to start from.
  void KeepForces(double h, const articulation::Constraints& constraints);

  // How far the worst limit or loop is broken, in units of what is let pass.
  double WorstError() const;
  double WorstLimit() const;

  // Writes the coordinates, and from the last kick's rows, the forces that the trees' responses do not have.
  void Store(double h, const articulation::Constraints& constraints) const;

  void StoreCoordinates() const;

  // Takes a substep's end as the start of the next.
  void Accept();

 private:
  enum class Part : uint8_t {
    kSpring,
    kFriction,
    kMotor,
    kLower,
    kUpper,
    kLocked,
    kMimic,
    kEffort,
    kRotor,
    kDamper
  };

  struct Entry {
    Joint* joint;
    uint32_t a, b;    // Places.
    uint32_t link;    // The link that it holds in a tree, or kNone.
    uint32_t leader;  // The entry that it mimics, or kNone.
    size_t locked, driven;
    double size;        // m
    double coordinate;  // At the substep's start.
    double rotor_speed;
    double least_inertia;  // Along a joint in a tree, with its parent free to give way.
    JointFrame frame;
    std::array<double, 4> spring_impulses;  // Of each direction, in the first kick.
    std::array<double, 4> damper_impulses;  // Likewise, of a ball.
    double actuator_impulse;                // Likewise.
    uint32_t first_term, terms;             // Of a tendon.
  };

  // Where the impulse of a spring's row is kept. It is null for other rows.
  static double* FirstImpulseOf(Entry& entry, size_t direction, Part part) {
    const size_t index = (direction - entry.locked) % 4;
    return part == Part::kSpring   ? &entry.spring_impulses[index]
           : part == Part::kDamper ? &entry.damper_impulses[index]
           : part == Part::kMotor  ? &entry.actuator_impulse
                                   : nullptr;
  }

  struct TendonTerm {
    uint32_t entry;
    double coefficient;
  };

  struct Source {
    uint32_t entry;
    uint8_t direction;
    Part part;
    double value;  // At the start.
  };

  class Writer;

  uint32_t EntryOf(const Joint& joint, size_t count) const;
  void AddTendons();
  std::span<const TendonTerm> TermsOf(const Entry& entry) const {
    return std::span(tendon_terms_).subspan(entry.first_term, entry.terms);
  }
  void AddAxialForce(const Entry& entry, double force) const;
  void FindLeastInertias(double horizon);
  JointFrame FrameOf(const Entry& entry) const;
  double MassOf(const Entry& entry, size_t direction) const;
  double RateOf(const Entry& entry, size_t direction) const;
  double ScaleOf(const Entry& entry, size_t direction) const {
    return entry.frame.directions[direction].is_linear ? entry.size : 1;
  }
  double MimicError(const Entry& entry) const;
  bool HasStiffSprings(const Entry& entry, double h) const;
  double* ForceOf(const Source& source) const;

  Forest* forest_ = nullptr;
  std::span<const uint32_t> joints_;
  double total_mass_ = 0;  // Of the links that have joints, with their rotors as masses at their radii.
  MeteredVector<Entry> entries_;  // The joints in order, and then the tendons.
  MeteredVector<TendonTerm> tendon_terms_;
  MeteredVector<Source> sources_;  // For each row.
  MeteredVector<uint32_t> source_rows_;
  mutable MeteredVector<double> stiffnesses_;
};

}  // namespace orrery::rigid
