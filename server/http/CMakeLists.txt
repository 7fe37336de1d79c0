find_package(Boost 1.74 CONFIG REQUIRED)

# The port knows nothing of sessions, so its test builds quickly under a sanitizer.
orrery_library(
  orrery_http_port
  SOURCES connection.cc gateway.cc grpc_web.cc listener.cc origins.cc pages.cc port.cc
  PUBLIC absl::statusor
  PRIVATE orrery_common orrery_files absl::str_format Boost::headers OpenSSL::SSL PkgConfig::XxHash)
target_compile_definitions(orrery_http_port PRIVATE BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_DISABLE_BOOST_DATE_TIME
                                                    BOOST_BEAST_USE_STD_STRING_VIEW)

orrery_library(
  orrery_http
  SOURCES http_server.cc
  PUBLIC orrery_http_port orrery_rpc)
