// Gives contacts and joints the forces with which their next solve starts, from the loads that frames report.
#pragma once

#include <span>

#include "server/physics/rigid/readout.h"

namespace orrery::rigid {

// Each report's impulse, which acted over `duration` seconds, goes to the nearest point between its two
// bodies.
void WarmStartContacts(std::span<const ContactReport> reports, double duration, Model& model);

// Splits each joint's force and torque into those of its locked rows.
void WarmStartJoints(Model& model);

}  // namespace orrery::rigid
