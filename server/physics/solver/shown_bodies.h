// The bodies as one solver of matter sees them in a coupling step.
//
// They start it with their true velocities, and answer each push as their joints and contacts let them. What
// the solver has given them in all then acts on the bodies themselves, so momentum is conserved exactly. The
// two motions differ only by what was not foreseen, such as a bounce. The solver's view makes up that
// distance in the next coupling steps. It never jumps, so no particle finds itself behind a wall.
//
// A push is answered with the constraints that held before it. So a solver calls ReviseConstraints after each
// round of pushes, and takes back what was too much if one has given way.
#pragma once

#include <deque>
#include <optional>

#include "server/physics/solver/body_islands.h"

namespace orrery {

class ShownBodies {
 public:
  // Starts a coupling step. `shown` has the bodies where the solver last left them. `others` is what other
  // matter gives each in this coupling step, and may grow until the solver's turn. All must outlive it. A
  // coupling step that is cut shorter than `usual_step` seconds does not make the view catch up faster.
  ShownBodies(BodyIslands& islands, std::span<Collider> shown, std::span<const Impulse> others,
              double usual_step);
  ShownBodies(const ShownBodies&) = delete;
  ~ShownBodies();

 private:
  friend struct Collider;
  friend bool ReviseConstraints(std::span<Collider>, double, std::span<const Impulse>);
  friend std::vector<Twist> Responses(std::span<const Collider>, std::span<const Impulse>);
  friend std::span<const uint32_t> IslandOf(std::span<const Collider>, uint32_t);

  // An island that the solver pushes.
  struct Engaged {
    std::span<const uint32_t> members;
    size_t shown;  // How many of them are not hidden.
    Linkage linkage;
    std::vector<Impulse> momenta, forces;  // The members' at the start, and all but the solver's on them.
    // For each member that has been pushed, how the shown ones answer the six unit impulses on it.
    std::vector<std::vector<std::array<Twist, 6>>> columns;
  };
  struct Place {
    Engaged* island = nullptr;
    uint32_t member = 0;
    Twist catching_up;  // What its velocities have beyond the body's.
  };

  Twist UnheldAccelerations(uint32_t body) const;
  double TimeOf(const Collider& body) const;
  Place& Engage(Collider& body);
  std::span<const std::array<Twist, 6>> ColumnsOf(const Place& place) const;
  std::vector<Impulse> Momenta(const Engaged& island, double time, std::span<const Impulse> coming) const;
  bool Revise(Engaged& island, double ahead, std::span<const Impulse> coming);

  BodyIslands& islands_;
  std::span<Collider> shown_;
  std::span<const Impulse> others_;
  std::vector<Place> places_;
  std::deque<Engaged> engaged_;
};

// Finds anew which constraints hold the bodies that have been pushed, and gives those their velocities by
// that. Returns whether any has given way or taken hold. With `ahead`, it is for so many seconds later, when
// the bodies will also have had the impulses that are `coming`. It then sets only their accelerations until
// then.
bool ReviseConstraints(std::span<Collider> bodies, double ahead = 0, std::span<const Impulse> coming = {});

// Returns what the bodies' velocities would gain from these impulses. Those that get one must be engaged.
std::vector<Twist> Responses(std::span<const Collider> bodies, std::span<const Impulse> impulses);

// Returns the bodies that a push on a held and engaged one moves, in order.
std::span<const uint32_t> IslandOf(std::span<const Collider> bodies, uint32_t body);

}  // namespace orrery
