find_path(
  GRPC_PROTO_DIR grpc/health/v1/health.proto REQUIRED NO_DEFAULT_PATH
  PATHS /usr/share/grpc-proto /usr/share/gocode/src/google.golang.org/grpc/debian/missing-sources/grpc/grpc-proto/master)

# gRPC's health service brings no descriptor, and reflection can only describe those that are linked in.
set(health ${CMAKE_CURRENT_BINARY_DIR}/grpc/health/v1/health.pb.cc)
add_custom_command(
  OUTPUT ${health}
  COMMAND protobuf::protoc -I ${GRPC_PROTO_DIR} --cpp_out ${CMAKE_CURRENT_BINARY_DIR} grpc/health/v1/health.proto)
add_library(orrery_health_descriptor OBJECT ${health})
target_include_directories(orrery_health_descriptor SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(orrery_health_descriptor PRIVATE protobuf::libprotobuf)

set(reflection ${CMAKE_CURRENT_BINARY_DIR}/grpc/reflection/v1/reflection)
add_custom_command(
  OUTPUT ${reflection}.pb.cc ${reflection}.grpc.pb.cc
  COMMAND protobuf::protoc -I ${GRPC_PROTO_DIR} --cpp_out ${CMAKE_CURRENT_BINARY_DIR} --grpc_out ${CMAKE_CURRENT_BINARY_DIR}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> grpc/reflection/v1/reflection.proto)
add_library(orrery_reflection_v1 STATIC ${reflection}.pb.cc ${reflection}.grpc.pb.cc)
target_include_directories(orrery_reflection_v1 SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(orrery_reflection_v1 PUBLIC protobuf::libprotobuf gRPC::grpc++)

orrery_library(
  orrery_rpc
  SOURCES abridge.cc call.cc feed_reader.cc listen_address.cc pollers.cc reflection.cc request_parser.cc rpc_server.cc
          tls_files.cc unary_methods.cc
  PUBLIC orrery_session
  PRIVATE orrery_common orrery_files orrery_grpc orrery_reflection_v1 gRPC::grpc++_reflection absl::cleanup
          absl::flat_hash_map absl::synchronization OpenSSL::SSL)
