// Makes each pair's contact for the next step.
#pragma once

#include "server/physics/parallel/executor.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

// A pair that is apart but may meet within `dt` gets the contact that it will have then, so the solver stops
// it there. Pairs of which neither body moves keep theirs.
void UpdateContacts(Model& model, double dt, Executor& executor);

// The same for a copy of one pair and its contact.
void UpdateCopy(const Model& model, double dt, Pair& pair, Contact& contact);

// The same again for the pairs with no contact, of the bodies that are marked.
void UpdateContactsOf(Model& model, std::span<const uint8_t> is_changed, double dt, Executor& executor);

// Gives those of some pairs that lie on inner edges the contact of the flush surface, which may have no
// points.
void DropInnerEdges(Model& model, std::span<const uint32_t> pairs, double dt);

// How far a pair's points would go in within `dt` if nothing stopped them, m.
double DepthOfHit(const Model& model, const Pair& pair, const Contact& contact, double dt);

}  // namespace orrery::rigid
