orrery_library(
  orrery_rpc
  SOURCES listen_address.cc rpc_server.cc
  PUBLIC orrery_session
  PRIVATE orrery_common orrery_grpc gRPC::grpc++_reflection absl::cleanup)
