orrery_library(
  orrery_session
  SOURCES scheduler.cc service.cc session.cc thread_cache.cc
  PUBLIC orrery_world Threads::Threads
  PRIVATE orrery_text)
