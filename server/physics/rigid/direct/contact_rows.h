// What an island's contacts ask of the constraint solver. With the gap x at a point, and its rate v:
//
//   first kick:   x + h v >= 0, so a point that arrives slowly just closes its gap, and an overlap gets no
//   deeper second kick:  v >= 0 where it touches impact:       v >= -e v0 where it touches, for the
//   restitution e and the rate v0 before projection:   x + v >= 0, but an overlap shrinks no faster than it
//   may
//
// Each point has a disc of Coulomb friction, which holds its slip at 0. Rolling resistance is a disc of
// torque, and a torque about the normal, that hold the relative spin at 0.
#pragma once

#include "server/physics/rigid/direct/contacts.h"
#include "server/physics/rigid/direct/phase.h"

namespace orrery::rigid {

// If it `is_wary`, each slow point has a row in the first kick, however far it is.
void AddContactRows(const Forest& forest, Phase phase, double h, bool is_wary, IslandContact& contact,
                    articulation::Constraints& constraints);

// Sets how far each of a contact's rows of the first kick has moved between two states of the places.
void MeasureContactRows(const IslandContact& contact, std::span<const LinkState> from,
                        std::span<const LinkState> to, std::span<double> moves);

// Keeps the forces of a kick over h / 2, for the next to start from.
void KeepContactForces(double h, const articulation::Constraints& constraints, IslandContact& contact);

// Adds the rows' impulses to the contact's total and its report, for the poses in `states`. It returns
// whether there are any.
bool CountContactImpulses(const articulation::Constraints& constraints, std::span<const LinkState> states,
                          IslandContact& contact);

}  // namespace orrery::rigid
