# Messages and service are separate targets, so that code which only reads scenes and frames needs no gRPC.
set(MESSAGE_FILES
    orrery/v1/articulation.proto
    orrery/v1/emitter.proto
    orrery/v1/equations.proto
    orrery/v1/fill.proto
    orrery/v1/frame.proto
    orrery/v1/grid_fluid.proto
    orrery/v1/layout.proto
    orrery/v1/liquid.proto
    orrery/v1/mpm.proto
    orrery/v1/point_masses.proto
    orrery/v1/probe.proto
    orrery/v1/rigid.proto
    orrery/v1/rigid_commands.proto
    orrery/v1/robot.proto
    orrery/v1/scene.proto
    orrery/v1/sensor.proto
    orrery/v1/service.proto
    orrery/v1/snapshot.proto
    orrery/v1/soft.proto
    orrery/v1/status_details.proto)

add_library(orrery_proto STATIC)
protobuf_generate(TARGET orrery_proto PROTOS ${MESSAGE_FILES})
set_target_properties(orrery_proto PROPERTIES UNITY_BUILD ${ORRERY_UNITY} UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_UNIQUE_ID FILE_ID)
target_compile_options(orrery_proto PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/unity.h)
target_include_directories(orrery_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(orrery_proto PUBLIC protobuf::libprotobuf)

add_library(orrery_grpc STATIC)
protobuf_generate(
  TARGET orrery_grpc PROTOS orrery/v1/service.proto LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
target_link_libraries(orrery_grpc PUBLIC orrery_proto gRPC::grpc++)
