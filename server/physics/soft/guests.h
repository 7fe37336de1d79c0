// Particles of other solvers that touch the objects. They are carried through the substeps with their true
// masses, so even one that is far heavier than a cloth is stopped by nothing but the cloth's own tension.
#pragma once

#include "server/physics/soft/load_substepping.h"
#include "server/physics/solver/sheets.h"

namespace orrery::soft {

class Guests {
 public:
  explicit Guests(Model& model) : model_(model) {}

  void Add(std::span<Guest> guests);
  bool empty() const { return visits_.empty(); }

  // That of the fastest which may touch, m/s.
  double speed() const { return speed_; }

  // Finds the facets that are within `reach` of touching each.
  void Find(const Sheets& sheets, double reach, Executor& executor);

  // Moves them through a substep of h seconds, and corrects the shifts.
  void Solve(double h, double sheet_speed);

  // At the end of the coupling step, adds their weights to each object's load, and lets them go.
  void Finish(std::span<Load> loads);

 private:
  struct Contact {
    Triangle points;
    Vec3 normal;  // Towards the guest.
    double gap, friction;
    double clear_until = 0;  // A value of travelled_.
  };

  struct Visit {
    Guest* guest;
    MeteredVector<Contact> contacts;
    double clear_until = 0;  // The least of theirs.
  };

  Vec3 PlaceOf(const Guest& guest) const;
  void Resolve(Guest& guest, Contact& contact, double h);

  Model& model_;
  MeteredVector<Visit> visits_;
  MeteredVector<uint32_t> watched_;  // Those that have contacts, or whose velocity is not their first.
  double time_ = 0;                  // Since the coupling step began, s.
  double speed_ = 0;
  double travelled_ = 0;  // The most that any guest and any sheet can have closed in, m.
};

}  // namespace orrery::soft
