// What all sessions share.
#pragma once

#include "server/session/heap_trimmer.h"
#include "server/session/journal/journal.h"
#include "server/session/options.h"
#include "server/session/scheduler.h"
#include "server/session/thread_cache.h"
#include "server/telemetry/metrics.h"

namespace orrery {

struct ServerContext {
  const ServiceOptions& options;
  Scheduler& scheduler;
  ThreadCache& threads;
  Metrics& metrics;
  journal::Journal& journal;
  HeapTrimmer& heap_trimmer;
};

}  // namespace orrery
