orrery_library(orrery_test_support SOURCES process.cc temp_dir.cc test_server.cc PUBLIC Threads::Threads)
