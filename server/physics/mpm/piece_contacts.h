// What happens at a node that has mass in several fields.
//
// Two pieces get a contact there (Bardenhagen and others 2001). Its normal and its gap are those of the plane
// that best separates their particles around the node (after Nairn, Hammerquist and Smith 2020), so nothing
// acts before they touch. Fields that are one continuum are bonded instead: the sides of one piece where no
// wall parts them, and two sands or two liquids that touch.
#pragma once

#include "server/physics/mpm/contact_rows.h"
#include "server/physics/mpm/transfer.h"

namespace orrery::mpm {

// The grid must have its masses. This sets its bonds.
std::vector<Patch> FindPieceContacts(const Matter& matter, const ColliderSet& bodies, Executor& executor);

}  // namespace orrery::mpm
