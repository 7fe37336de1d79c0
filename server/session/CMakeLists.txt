find_package(OpenSSL REQUIRED GLOBAL)

orrery_library(
  orrery_session
  SOURCES batch.cc budget.cc keeper.cc scheduler.cc secrets.cc service.cc service_scenes.cc service_snapshots.cc
          service_steps.cc service_tasks.cc session.cc session_table.cc session_work.cc store.cc tenants.cc
          thread_cache.cc varied_commands.cc workshop.cc
  PUBLIC orrery_telemetry orrery_world Threads::Threads
  PRIVATE orrery_files orrery_scene_file orrery_text absl::cleanup absl::flat_hash_set absl::hash OpenSSL::Crypto)
