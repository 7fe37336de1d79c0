# gRPC's health service brings no descriptor, and reflection can only describe those that are linked in.
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)
set(health ${CMAKE_CURRENT_BINARY_DIR}/grpc/health/v1/health.pb.cc)
add_custom_command(
  OUTPUT ${health}
  COMMAND protobuf::protoc -I ${GRPC_PROTO_DIR} --cpp_out ${CMAKE_CURRENT_BINARY_DIR} grpc/health/v1/health.proto)
add_library(orrery_health_descriptor OBJECT ${health})
target_include_directories(orrery_health_descriptor SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(orrery_health_descriptor PRIVATE protobuf::libprotobuf)

orrery_library(
  orrery_rpc
  SOURCES call.cc  listen_address.cc rpc_server.cc tls_files.cc
  PUBLIC orrery_session
  PRIVATE orrery_common orrery_files orrery_grpc gRPC::grpc++_reflection absl::cleanup absl::synchronization
          OpenSSL::SSL)
