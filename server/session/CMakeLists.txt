find_package(OpenSSL REQUIRED GLOBAL)

orrery_library(
  orrery_session
  SOURCES model_cache.cc batch.cc between_steps.cc broadcast.cc budget.cc checkpointer.cc cohort.cc heap_trimmer.cc journal/folder.cc
          journal/journal.cc journal/segment.cc persistence.cc receipts.cc recovery.cc replay.cc scheduler.cc secrets.cc
          service.cc service_scenes.cc service_snapshots.cc service_steps.cc service_tasks.cc session.cc
          session_changes.cc session_factory.cc session_table.cc session_work.cc simulation.cc store.cc tenants.cc
          thread_cache.cc trash.cc varied_commands.cc
  PUBLIC orrery_telemetry orrery_world Threads::Threads
  PRIVATE orrery_files orrery_scene_file orrery_text absl::cleanup absl::flat_hash_set absl::hash OpenSSL::Crypto
          PkgConfig::XxHash)
