pkg_check_modules(Httplib REQUIRED IMPORTED_TARGET cpp-httplib)

orrery_library(
  orrery_http
  SOURCES connection.cc grpc_web.cc http_server.cc origins.cc pages.cc
  PUBLIC orrery_rpc
  PRIVATE orrery_files orrery_text gRPC::grpc++ OpenSSL::SSL PkgConfig::Httplib PkgConfig::XxHash)
