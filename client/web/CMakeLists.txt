# The pages that the server serves. It looks for them in share/orrery/web, beside its own folder.
find_program(NPM npm REQUIRED)
find_program(NODE node REQUIRED)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(pages ${PROJECT_BINARY_DIR}/share/orrery/web)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/* public/* ${PROJECT_SOURCE_DIR}/proto/*.proto ${PROJECT_SOURCE_DIR}/examples/*.json
     ${PROJECT_SOURCE_DIR}/examples/*.yaml)

add_custom_command(
  OUTPUT ${here}/node_modules/.package-lock.json
  COMMAND ${NPM} ci --ignore-scripts --loglevel=error
  DEPENDS package-lock.json
  WORKING_DIRECTORY ${here})
add_custom_command(
  OUTPUT ${here}/gen/orrery/v1/service_pb.ts
  COMMAND ${NODE} tools/generate.js $<TARGET_FILE:protobuf::protoc>
  DEPENDS ${here}/node_modules/.package-lock.json ${sources}
  WORKING_DIRECTORY ${here})
add_custom_target(web_sources DEPENDS ${here}/gen/orrery/v1/service_pb.ts)

add_custom_command(
  OUTPUT ${pages}/app.js
  COMMAND ${NODE} tools/build.js ${pages} $<TARGET_FILE:orrery>
  DEPENDS ${here}/gen/orrery/v1/service_pb.ts tools/build.js tools/gallery.js orrery
  WORKING_DIRECTORY ${here})
add_custom_target(web ALL DEPENDS ${pages}/app.js)
add_dependencies(web web_sources)
install(DIRECTORY ${pages} DESTINATION share/orrery)
