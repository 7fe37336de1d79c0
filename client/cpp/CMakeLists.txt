orrery_library(
  orrery_client
  SOURCES client.cc private_server.cc tether.cc
  PUBLIC orrery_frames
  PRIVATE orrery_common orrery_grpc)
