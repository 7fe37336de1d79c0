// Brings the sessions of a data directory back, each from its checkpoint and with its part of the journal.
#pragma once

#include "server/session/session_factory.h"
#include "server/session/session_table.h"
#include "server/session/store.h"

namespace orrery {

// Opens the journal, and fills the table. The replays are left to the sessions' own threads. A session that
// cannot be read is logged, and its files and entries stay.
absl::Status RecoverSessions(Store& store, const ServerContext& context, SessionFactory& factory,
                             Tenants& tenants, SessionTable& table);

}  // namespace orrery
